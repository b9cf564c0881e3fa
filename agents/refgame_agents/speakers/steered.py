"""The speakers that run Algorithm 1."""

import torch
from torch import Tensor

from refgame_agents.models.simulator import Simulator
from refgame_agents.speakers.monitoring import Draft, MonitoringSpeaker


class AudienceAwareSpeaker(MonitoringSpeaker):
    """Steers until a simulator of its audience picks the target."""


class SelfAwareSpeaker(MonitoringSpeaker):
    """Steers until a simulator of a listener who knows every domain picks the target."""

    ignores_audience = True

    def choose_simulator(self) -> Simulator:
        return self.kit.simulator(general=True)


class ListenerStopSpeaker(MonitoringSpeaker):
    """Steers by its audience's simulator until the real listener picks the target (Table 13)."""

    oracle = True

    def is_done(self, draft: Draft) -> Tensor:
        return torch.from_numpy(self.kit.ask(draft.view, draft.texts) == draft.view.target)


class NoiseSpeaker(MonitoringSpeaker):
    """Control: `audience-aware`, with each step of h0 turned in a random direction."""

    def update(self, draft: Draft, gradient: Tensor) -> Tensor:
        length = super().update(draft, gradient).norm(dim=1, keepdim=True)
        uniform = torch.from_numpy(draft.view.uniform(gradient.shape[1], stream=draft.step))
        gaussian = torch.special.ndtri(uniform.clamp(min=2**-54)).to(gradient)
        return length * torch.nn.functional.normalize(gaussian, dim=1)
