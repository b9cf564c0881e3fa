"""The paper's language model, trained on the utterances of all domains."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding, pad

from refgame_agents.language_model import LanguageModel, Plan
from refgame_agents.models.decoding import Decoder
from refgame_agents.models.layers import trim
from refgame_agents.models.single_round import decode_single_round, is_single_round
from refgame_agents.models.speaker import NEVER, LstmPlan, SpeakerNet, with_end
from refgame_agents.models.stepwise import DecoderWeights, FrozenDecoder, frozen_weights
from refgame_agents.training.fit import Examples, fit, human_examples
from refgame_agents.training.stages import Curve, load_or_train, stage_key
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import EOS, PAD

if TYPE_CHECKING:
    from refgame_agents.kit import Kit

_FEWEST_SPOKEN_WORDS = 1024
_PREVIOUS_LENGTHS = 0, 8, 13, 18


class LstmLanguageModel(LanguageModel):
    net: SpeakerNet

    def encode(self, view: SpeakerView) -> LstmPlan:
        images, target = (torch.tensor(a, device=self.device) for a in (view.images, view.target))
        features = embedding(images, self.features).to(self.net.embed.weight.dtype)
        return self.net.encode(features, target, self.tokens(view.previous))

    @property
    def spoken_words(self) -> int:
        return self.net.to_words.out_features

    def decoder(self, plan: LstmPlan, words: int | None = None) -> Decoder:
        words = words or len(self.vocabulary)
        weights = self._frozen_weights(plan)
        decoder = FrozenDecoder(weights, plan) if weights else self.net.start(plan)
        return decoder if words == self.spoken_words else _Resized(decoder, words)

    def sample(
        self, source: Plan | Decoder, keys: NDArray[np.int64], top_p: float | None = None
    ) -> Tensor:
        if (
            isinstance(source, LstmPlan)
            and is_single_round(source)
            and (weights := self._frozen_weights(source))
        ):
            top_p = self.top_p if top_p is None else top_p
            return decode_single_round(weights, source, keys, top_p, self.max_tokens)
        return super().sample(source, keys, top_p)

    def score(self, plan: LstmPlan, tokens: Tensor) -> Tensor:
        """A word too rare for it to say costs as much as one drawn blindly from the vocabulary."""
        rare = (tokens >= self.spoken_words).sum(dim=1)
        spoken = self.net.log_probs(plan, with_end(trim(tokens))).sum(dim=1)
        return spoken - rare * math.log(len(self.vocabulary))

    def _frozen_weights(self, plan: LstmPlan) -> DecoderWeights | None:
        """None if gradients are wanted, which the fast decoders do not give."""
        return None if any(part.requires_grad for part in plan) else frozen_weights(self.net)


class _Resized:
    """`decoder`, with the logits of exactly the first `words` words."""

    def __init__(self, decoder: Decoder, words: int) -> None:
        self._decoder, self._words = decoder, words

    def advance(self, words: Tensor) -> Tensor:
        logits = self._decoder.advance(words)
        return pad(logits, (0, self._words - logits.shape[1]), value=NEVER)

    def keep(self, rows: Tensor) -> None:
        self._decoder.keep(rows)


def lstm_key(kit: "Kit") -> str | None:
    return stage_key(kit, __name__, kit.settings.speaker)


def trained_lstm(kit: "Kit") -> LstmLanguageModel:
    size = kit.settings.speaker
    widths = size.embedding, size.hidden, size.attention
    make = partial(SpeakerNet, _spoken_words(kit), *kit.workbench.shape, *widths, size.dropout)
    net = load_or_train(kit, "speaker", lstm_key(kit), make, partial(_train, kit))
    return LstmLanguageModel(kit, net, kit.workbench.features)


def _word_counts(kit: "Kit") -> Tensor:
    """[V] how often people say each word in training, and how often they end."""
    dataset = kit.workbench.dataset
    tokens = with_end(kit.workbench.tokens(dataset.utterances[dataset.split("train").ids]))
    return tokens[tokens != PAD].bincount(minlength=len(kit.vocabulary))


def _spoken_words(kit: "Kit") -> int:
    """The rarest words are most of the arithmetic, and seldom in the nucleus."""
    coverage, words = kit.settings.speaker.coverage, len(kit.vocabulary)
    if coverage == 1 or words <= _FEWEST_SPOKEN_WORDS:
        return words
    counts = _word_counts(kit)
    counts[EOS] = 0
    covered = counts.cumsum(dim=0)
    return max(_FEWEST_SPOKEN_WORDS, int((covered < coverage * covered[-1]).sum()) + 1)


def _train(kit: "Kit", net: SpeakerNet) -> Curve:
    train = human_examples(kit, "train")
    validation = _with_both_lengths(human_examples(kit, "val")(0))
    with torch.no_grad():  # start from how common each word is
        counts = _word_counts(kit)[: net.to_words.out_features] + 0.01
        net.to_words.bias.copy_((counts / counts.sum()).log())
    # One divisor for all batches: each batch's own would favour those of short utterances.
    mean_length = float(train(0)["length"].float().mean()) + 1

    def examples(epoch: int) -> Examples:
        return _with_both_lengths(train(epoch))

    def log_likelihood(batch: Examples) -> Tensor:
        plan = net.encode(kit.workbench.look_up(batch["images"]), batch["label"], batch["previous"])
        return net.log_probs(plan, with_end(trim(batch["tokens"]))).sum(dim=1) / mean_length

    def loss(batch: Examples) -> Tensor:
        return -log_likelihood(batch).mean()

    size = kit.settings.speaker
    return fit(kit, net, size, "the speaker", examples, validation, loss, log_likelihood)


def _with_both_lengths(examples: Examples) -> Examples:
    """Batch by the previous mention's length, roughly, and only then by the utterance's."""
    previous = (examples["previous"] != PAD).sum(dim=1)
    group = torch.bucketize(previous, previous.new_tensor(_PREVIOUS_LENGTHS))
    return examples | {"length": group * (examples["tokens"].shape[1] + 1) + examples["length"]}
