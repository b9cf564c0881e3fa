"""Training a listener on pretrained features, from one domain's utterances or from all."""

from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from refgame_agents.kit import Kit
from refgame_agents.models.layers import trim
from refgame_agents.models.word_sum import WordSumNet
from refgame_agents.pretrained.dual_encoder import DualEncoder
from refgame_agents.pretrained.word_reader import WordReader
from refgame_agents.settings import Training
from refgame_agents.training.fit import Examples, fit_chooser, human_examples
from refgame_agents.training.stages import Curve, load_or_train, stage_key
from refgame_agents.workbench import Workbench
from refgame_env.data.dataset import Dataset
from refgame_env.game.vocabulary import PAD, SPECIALS, Vocabulary

MAX_OWN_WORDS = 4096


class Features:
    """What a model makes of a dataset, which is the same for every seed and domain.

    Args:
        dataset: Gives the pictures, and the utterances that a `WordReader` is fitted on.
        encoder: The model.
    """

    def __init__(self, dataset: Dataset, encoder: DualEncoder) -> None:
        rounds = dataset.split("train")
        pictures = encoder.pictures(dataset.gallery)
        trained_on = np.unique(rounds.images)
        pictures = pictures - pictures[trained_on].mean(axis=0)
        spread = np.linalg.norm(pictures[trained_on], axis=1).mean()
        self.pictures = torch.tensor(pictures / (spread + 1e-12), device=encoder.device)
        self.reader = WordReader(encoder, dataset.utterances[rounds.ids].tolist())


_features: WeakKeyDictionary[Dataset, dict[object, Features]] = WeakKeyDictionary()


def features_of(dataset: Dataset, encoder: DualEncoder) -> Features:
    """Shared by a dataset's listeners, which so hold one copy of the model between them."""
    known, identity = _features.setdefault(dataset, {}), (encoder.key, encoder.device)
    if identity not in known:
        known[identity] = Features(dataset, encoder)
    return known[identity]


class OwnWords:
    """The commonest words of a domain's training utterances.

    Args:
        bench: Gives the dataset and the device.
        domain: None for all domains.
    """

    def __init__(self, bench: Workbench, domain: str | None) -> None:
        texts = bench.dataset.utterances[bench.dataset.split("train", domain).ids]
        self.words = Vocabulary.from_corpus(texts).words[: len(SPECIALS) + MAX_OWN_WORDS]
        self._bench = bench
        self._ids = {word: index for index, word in enumerate(self.words) if word not in SPECIALS}

    def __contains__(self, word: str) -> bool:
        return word in self._ids

    def ids(self, vocabulary: Vocabulary) -> Tensor:
        """[W] each word's place among these, or PAD."""
        return self._bench.tensor(np.array([self._ids.get(w, PAD) for w in vocabulary.words]))


def trained_word_sum(kit: Kit, features: Features, own: OwnWords, epochs: int) -> WordSumNet:
    bench, domain = kit.workbench, kit.audience
    name = f"{domain or 'general'} pretrained listener"
    training = Training(
        learning_rate=4e-3,
        batch_size=128,
        epochs=epochs,
        patience=epochs,
        schedule="one-cycle",
        weight_decay=0.05,
    )

    def train(net: WordSumNet) -> Curve:
        vectors = bench.tensor(features.reader.vectors(own.words).astype(np.float32))
        own_id = own.ids(bench.dataset.vocabulary)
        prior = _prior_of_targets(bench, domain)

        def scores(batch: Examples) -> Tensor:
            tokens = own_id[trim(batch["tokens"])]
            heard = net(vectors, tokens, tokens, features.pictures[batch["images"]])
            return heard + prior(batch) if net.training else heard

        examples = human_examples(kit, "train", domain)
        validation = human_examples(kit, "val", domain)(0)
        return fit_chooser(kit, net, training, f"the {name}", examples, validation, scores)

    key = stage_key(kit, __name__, features.reader.encoder.key, domain, epochs)
    make = partial(WordSumNet, len(own.words), features.pictures.shape[1])
    return load_or_train(kit, name, key, make, train)


def _prior_of_targets(bench: Workbench, domain: str | None) -> Callable[[Examples], Tensor]:
    """[B, K] the log of how often each candidate is the target in its other training rounds.

    Given this while training, words need not learn it. Otherwise every word would come to speak
    against the pictures that training shows only as distractors.
    """
    rounds, count = bench.dataset.split("train", domain), bench.dataset.candidate_count
    shown, meant = (
        bench.tensor(np.bincount(images, minlength=len(bench.dataset.gallery)))
        for images in (rounds.images.ravel(), rounds.target_image)
    )

    def prior(batch: Examples) -> Tensor:
        images, here = batch["images"], torch.nn.functional.one_hot(batch["label"], count)
        return ((meant[images] - here + 1) / (shown[images] - 1 + count)).log()

    return prior
