"""What speakers speak with: a model of words given pictures, with a vector to steer."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.models.decoding import Decoder, decode, draft_keys
from refgame_agents.models.layers import trim
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import Vocabulary

if TYPE_CHECKING:
    from refgame_agents.kit import Kit


class Plan(Protocol):
    """All that a language model is told about B rounds, as a named tuple of tensors."""

    @property
    def h0(self) -> Tensor:
        """[B, H] the vector that steering changes."""

    def select(self, rows: Tensor) -> Self: ...

    def _replace(self, *, h0: Tensor) -> Self: ...


class LanguageModel(Protocol):
    """A subclass writes `encode`, `decoder` and `score`, and gets sampling from here.

    It holds no dataset, so that stable-baselines3's archives, which pickle it, stay small.

    Args:
        kit: Gives the vocabulary, the longest utterance and the settings.
        net: The torch module that holds all the weights.
        features: [N, D] what `net` sees of each picture.
    """

    net: Any
    features: Tensor
    vocabulary: Vocabulary
    max_tokens: int
    top_p: float
    precision: str

    def __init__(self, kit: "Kit", net: Any, features: Tensor) -> None:
        self.net, self.features = net, features
        self.vocabulary, self.max_tokens = kit.vocabulary, kit.workbench.dataset.max_tokens
        self.top_p, self.precision = kit.settings.top_p, kit.settings.precision

    @abstractmethod
    def encode(self, view: SpeakerView) -> Plan:
        """Look at the pictures, the target and the previous mention."""

    @abstractmethod
    def decoder(self, plan: Any, words: int | None = None) -> Decoder:
        """It gives the logits of the first `words` words, which are the commonest, or of all."""

    @abstractmethod
    def score(self, plan: Any, tokens: Tensor) -> Tensor:
        """[B] the log-probability of each utterance of tokens [B, T], with its end."""

    @property
    def device(self) -> torch.device:
        return self.features.device

    @property
    def spoken_words(self) -> int:
        """It says only this many of the vocabulary's first words, which are the commonest."""
        return len(self.vocabulary)

    @torch.inference_mode(False)  # in which the copy could never be steered or trained
    def copy(self) -> Self:
        """The same model, with weights of its own."""
        twin = copy.copy(self)
        twin.net, twin.features = copy.deepcopy(self.net).to(self.device), self.features.clone()
        return twin

    def trainable(self) -> Self:
        """A copy whose `net` takes gradients, in float32. Dropout stays off."""
        twin = self.copy()
        twin.net.float().requires_grad_()
        return twin

    def sample(
        self, source: Plan | Decoder, keys: NDArray[np.int64], top_p: float | None = None
    ) -> Tensor:
        """Tokens [B, T] from a plan or any decoder. Equal `keys` [B] give equal noise."""
        is_decoder = hasattr(source, "advance")
        decoder: Any = source if is_decoder else self.decoder(source, self.spoken_words)
        top_p = self.top_p if top_p is None else top_p
        return trim(decode(decoder, keys, top_p, self.max_tokens, self.device))

    def drafts(self, view: SpeakerView, count: int, top_p: float | None = None) -> Tensor:
        """Tokens [B, count, T]. A round's first draft is what `baseline` says."""
        plan, keys = self.encode(view), draft_keys(view.rounds.keys, count)
        rows = torch.arange(len(view), device=self.device).repeat_interleave(count)
        return self.sample(plan.select(rows), keys.ravel(), top_p).unflatten(0, (-1, count))

    def texts(self, tokens: Tensor) -> list[str]:
        return self.vocabulary.decode(tokens.cpu().numpy())

    def tokens(self, texts: Sequence[str]) -> Tensor:
        return torch.tensor(self.vocabulary.encode(texts), device=self.device)
