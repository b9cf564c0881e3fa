"""The pretrained language model: its vocabulary, and its training on the dataset's utterances."""

import math
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from refgame_agents.language_model import LanguageModel
from refgame_agents.models.captioner import CaptionDecoder, CaptionerNet, CaptionPlan
from refgame_agents.models.layers import trim
from refgame_agents.models.speaker import with_end
from refgame_agents.pretrained import everyday
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.hub import ModelName
from refgame_agents.training.fit import Examples, fit
from refgame_agents.training.stages import Curve, load_or_train, stage_key
from refgame_env.game.rounds import Rounds
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import PAD, SPECIALS, UNK, Vocabulary, count_words

if TYPE_CHECKING:
    from refgame_agents.kit import Kit

COMMON_WORDS = 1536
"""It speaks with this many of the dataset's tokens, and the everyday words."""

_ENOUGH_CAPTIONS, _SHARE_SAID_ONCE_IF_FEW = 3000, 0.15
_SCENES_IF_WIDESPREAD = 3
_PRIOR_FIT, _PRIOR_CONCRETENESS, _USES_TO_MATCH_A_PRIOR = 3.0, 0.8, 4
_FEWEST_UPDATES, _MOST_ROUNDS_TO_VALIDATE = 500, 1024
_BATCH = 1024


class PretrainedLanguageModel(LanguageModel):
    """Describes any picture, among any number of others, through a pretrained image-text model.

    `counts_by_domain` [D, V] is how often each domain's training utterances use each word.

    Args:
        kit: Gives the settings and each domain's utterances.
        net: The trained network. Its `vectors` [V, E] are that model's embeddings of the words.
        features: [N, E] the same of the pictures. Their products with the words', the fits, have
            a standard deviation of 1.
        vocabulary: It starts with the dataset's commonest words, under the same ids.
    """

    net: CaptionerNet

    def __init__(
        self, kit: "Kit", net: CaptionerNet, features: Tensor, vocabulary: Vocabulary
    ) -> None:
        super().__init__(kit, net, features)
        self.vocabulary, self._datasets_vocabulary = vocabulary, kit.vocabulary
        said = (count_words(kit.human_utterances(kit.data("train", d))) for d in kit.domains)
        self.counts_by_domain = np.array([[n[word] for word in vocabulary.words] for n in said])

    def encode(self, view: SpeakerView) -> CaptionPlan:
        targets = torch.tensor(view.rounds.target_image, device=self.device)
        return CaptionPlan(self.features[targets].to(self.net.vectors.dtype))

    def decoder(self, plan: CaptionPlan, words: int | None = None) -> CaptionDecoder:
        return self.net.start(plan, words)

    def score(self, plan: CaptionPlan, tokens: Tensor) -> Tensor:
        """Words outside its vocabulary are read, but not scored."""
        tokens = tokens.where(tokens < len(self.net.counts), UNK)
        return self.net.log_probs(plan, with_end(trim(tokens))).sum(dim=1)

    def trainable(self) -> Self:
        """It keeps to the dataset's words, as an environment's actions can spell no others."""
        twin = super().trainable()
        twin.vocabulary = self._datasets_vocabulary
        twin.net = twin.net.with_first_words(min(len(twin.vocabulary), COMMON_WORDS))
        return twin


def captioner_key(kit: "Kit") -> str | None:
    size = kit.settings.captioner
    return stage_key(kit, __name__, size, repr(ModelName(size.model)), everyday.SOURCE)


def trained_captioner(kit: "Kit") -> PretrainedLanguageModel:
    bench, size = kit.workbench, kit.settings.captioner
    encoder = DualEncoder(size.model, bench.device, bench.trains_in_bfloat16)
    features = bench.tensor(encoder.pictures(kit.gallery))
    trained_on = np.unique(bench.dataset.split("train").images)
    features -= features[trained_on].mean(dim=0)
    features /= features[trained_on].std() + 1e-12

    vocabulary = _vocabulary(kit)
    widths = features.shape[1], size.embedding, size.hidden
    make = partial(CaptionerNet, len(vocabulary), *widths, size.dropout)
    train = partial(_train, kit, encoder, vocabulary, features)
    net = load_or_train(kit, "captioner", captioner_key(kit), make, train)
    return PretrainedLanguageModel(kit, net, features, vocabulary)


def _vocabulary(kit: "Kit") -> Vocabulary:
    words = kit.vocabulary.words[len(SPECIALS) : COMMON_WORDS]
    is_english = everyday.is_english(kit.human_utterances(kit.data("train")))
    return Vocabulary(dict.fromkeys([*words, *everyday.WORDS * is_english]))


def _train(
    kit: "Kit", encoder: DualEncoder, vocabulary: Vocabulary, features: Tensor, net: CaptionerNet
) -> Curve:
    bench, size, rounds = kit.workbench, kit.settings.captioner, kit.data("train")
    vectors = encoder.words(vocabulary.words[len(SPECIALS) :]) - encoder.word_centre(kit.vocabulary)
    net.vectors[len(SPECIALS) :] = bench.tensor(vectors)
    sample = features[np.unique(rounds.images)[:_BATCH]]
    net.vectors /= (sample @ net.vectors.T).std() + 1e-12

    def examples_of(texts: list[str], targets: NDArray[np.int64]) -> Examples:
        tokens = with_end(bench.tensor(vocabulary.encode(texts)))
        return {"tokens": tokens, "target": bench.tensor(targets), "length": (tokens != PAD).sum(1)}

    texts, random = kit.human_utterances(rounds), np.random.default_rng(kit.seed)
    again = random.choice(len(rounds), _captions_lacking(texts))
    fits = net.fits(features[rounds.target_image[again]]).cpu().numpy()
    texts += [everyday.made_up_caption(vocabulary, row, random) for row in fits]
    rows = np.r_[: len(rounds), again]
    examples = examples_of(texts, rounds.target_image[rows])
    examples["scene"] = bench.tensor(_scenes(rounds)[rows])

    counts = _counts_by_scene(examples, len(vocabulary))
    net.counts.copy_(bench.tensor(counts.sum(axis=0)))
    net.is_everyday.copy_(bench.tensor(np.isin(vocabulary.words, everyday.WORDS)))
    net.is_widespread.copy_(bench.tensor((counts > 0).sum(axis=0) >= _SCENES_IF_WIDESPREAD))
    net.usual_fits.copy_(_mean_fits(net, features, examples, _PRIOR_FIT))
    net.concreteness.copy_(_mean_fits(net, features, examples, _PRIOR_CONCRETENESS).clamp(0, 1))
    mean_length = float(examples["length"].float().mean())

    def log_likelihood(batch: Examples, counts: Tensor | None = None) -> Tensor:
        plan = CaptionPlan(features[batch["target"]])
        return net.log_probs(plan, trim(batch["tokens"]), counts).sum(dim=1) / mean_length

    def loss(batch: Examples) -> Tensor:
        # Its own scene's counts would give away what, for a new scene, only the fits can tell.
        own = bench.tensor(counts[batch["scene"].cpu().numpy()].toarray())
        return -log_likelihood(batch, net.counts - own).mean()

    held_out = kit.data("val")
    held_out = held_out[held_out.keys.argsort()[:_MOST_ROUNDS_TO_VALIDATE]]
    validation = examples_of(kit.human_utterances(held_out), held_out.target_image)
    batches = math.ceil(len(texts) / size.batch_size)
    size = replace(size, epochs=max(size.epochs, math.ceil(_FEWEST_UPDATES / batches)))
    curve = fit(kit, net, size, "the speaker", lambda _: examples, validation, loss, log_likelihood)
    net.is_trained.fill_(1)
    return curve


def _captions_lacking(texts: list[str]) -> int:
    """How many to make up. Few captions will do for a narrow language, whose words all recur."""
    if len(texts) >= _ENOUGH_CAPTIONS or not everyday.is_english(texts):
        return 0
    counts = count_words(texts)
    said_once = list(counts.values()).count(1) / counts.total()
    return round((_ENOUGH_CAPTIONS - len(texts)) * min(1, said_once / _SHARE_SAID_ONCE_IF_FEW) ** 2)


def _counts_by_scene(examples: Examples, words: int) -> csr_array:
    """[S, V]"""
    tokens, scenes = (examples[column].cpu().numpy() for column in ("tokens", "scene"))
    rows, places = np.nonzero(tokens != PAD)
    uses = np.ones(len(rows), np.float32), (scenes[rows], tokens[rows, places])
    return csr_array(uses, shape=(scenes.max() + 1, words))


def _scenes(rounds: Rounds) -> NDArray[np.int64]:
    """[B] a number shared by rounds whose pictures are linked by appearing together.

    Where most are linked, as when distractors are drawn at random, each target is its own scene.
    """
    images, count = rounds.images, rounds.images.max() + 1
    links = images[:, :1].repeat(images.shape[1]), images.ravel()
    together = coo_array((np.ones(images.size), links), shape=(count, count))
    scenes = connected_components(together, directed=False)[1][rounds.target_image]
    is_mostly_one = np.bincount(scenes).max() >= len(rounds) / _SCENES_IF_WIDESPREAD
    return rounds.target_image if is_mostly_one else scenes.astype(np.int64)


def _mean_fits(net: CaptionerNet, features: Tensor, examples: Examples, prior: float) -> Tensor:
    """[V] each word's mean fit to the targets that it was said of, or near `prior` if seldom."""
    total = torch.zeros_like(net.counts)
    for start in range(0, len(examples["tokens"]), _BATCH):
        tokens, targets = (examples[name][start : start + _BATCH] for name in ("tokens", "target"))
        fits = net.fits(features[targets]).gather(1, tokens)
        total.index_add_(0, tokens.flatten(), fits.flatten())
    mean = (total + _USES_TO_MATCH_A_PRIOR * prior) / (net.counts + _USES_TO_MATCH_A_PRIOR)
    mean[: len(SPECIALS)] = 0
    return mean
