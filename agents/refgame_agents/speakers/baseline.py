"""The language model on its own."""

from typing import Any

import torch
from torch import Tensor

from refgame_agents.base import Speaker
from refgame_agents.kit import SpeakerKit
from refgame_agents.models.layers import attend
from refgame_agents.models.speaker import LstmDecoder, SpeakerNet
from refgame_agents.settings import Share
from refgame_env.game.views import SpeakerView
from refgame_env.support.errors import RefgameError


class BaselineSpeaker(Speaker):
    """Samples from the language model, whoever listens.

    Args:
        kit: Gives the language model.
        top_p: The nucleus to sample from, or 0 to decode greedily. By default the setting.
        mismatched_attention: Whether to attend as the authors' code does when it samples.
    """

    ignores_audience = True

    def __init__(
        self, kit: SpeakerKit, top_p: Share | None = None, mismatched_attention: bool = False
    ) -> None:
        super().__init__(kit)
        self.model, self.top_p = kit.language_model, top_p
        if mismatched_attention and not isinstance(self.model.net, SpeakerNet):
            raise RefgameError("mismatched_attention needs language_model=lstm")
        self.mismatched_attention = mismatched_attention

    def speak(self, view: SpeakerView) -> list[str]:
        plan: Any = self.model.encode(view)
        source = MismatchedDecoder(self.model.net, plan) if self.mismatched_attention else plan
        return self.model.texts(self.model.sample(source, view.rounds.keys, self.top_p))


class MismatchedDecoder(LstmDecoder):
    """Attends as the authors' code does when it samples, which is not how it trains.

    The memory is standardised, and a standardised ReLU stands where training has tanh.
    """

    def read_out(self) -> Tensor:
        memory = self._standardize(self.plan.memory)
        mixed = self._standardize((memory + self.net.to_query(self.hidden)[:, None]).relu())
        attended = attend(self.net.energy(mixed).mT, memory, self.plan.padding)
        return torch.cat([self.hidden, attended.squeeze(1)], dim=1)

    def _standardize(self, values: Tensor) -> Tensor:
        """Over all of a round's words in [B, S, A], as with a batch of one."""
        real = values.masked_fill(self.plan.padding[..., None], torch.nan)
        mean = real.nanmean(dim=(1, 2), keepdim=True)
        variance = (real - mean).square().nanmean(dim=(1, 2), keepdim=True)
        return (values - mean) * (variance + 1e-12).rsqrt()
