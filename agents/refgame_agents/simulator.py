"""A trained simulator, as speakers use it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from refgame_agents.models.language_model import LanguageModel
from refgame_agents.models.layers import padding_of
from refgame_agents.models.listener import ListenerNet, Scene
from refgame_agents.models.simulator import SimulatorNet
from refgame_agents.workbench import Workbench
from refgame_env.game.views import SpeakerView
from refgame_env.support.errors import RefgameError


class Simulator:
    """Predicts a listener's choice: the softmax of its scores is its belief."""

    def __init__(
        self, bench: Workbench, model: LanguageModel, net: SimulatorNet | ListenerNet
    ) -> None:
        self._bench, self._model = bench, model
        self.net = net

    def look(self, view: SpeakerView) -> Scene:
        """The work that depends on the pictures alone, to reuse for many utterances."""
        return self.net.look(self._bench.pictures(view.images))

    def __call__(self, scene: Scene, tokens: Tensor, h0: Tensor | None = None) -> Tensor:
        """Scores [B, K] for tokens [B, T]. Only a two-stream simulator reads h0 [B, H]."""
        if isinstance(self.net, ListenerNet):
            return self.net(scene, tokens)
        return self.net(scene, tokens, h0)

    def scores(self, view: SpeakerView, texts: Sequence[str]) -> Tensor:
        """Scores [B, K] for one text per round, with the unsteered h0."""
        h0 = None if isinstance(self.net, ListenerNet) else self._model.encode(view).h0
        return self(self.look(view), self._bench.tokens(texts), h0)

    def alternatives(self, scene: Scene, tokens: Tensor) -> Tensor:
        """A text-only simulator's scores [B, N, K] for N utterances per round [B, N, T].

        A word means the same in all of a round's utterances, so each is weighed once.
        """
        if not isinstance(self.net, ListenerNet):
            raise RefgameError("alternatives needs kit.simulator(text_only=True)")
        ordered, order = tokens.flatten(1).sort(dim=1)
        rank = (ordered.diff(dim=1, prepend=ordered[:, :1]) != 0).cumsum(dim=1)
        distinct = rank.new_zeros(len(rank), int(rank.max()) + 1).scatter_(1, rank, ordered)
        place = torch.empty_like(rank).scatter_(1, order, rank).view_as(tokens)
        energies, scores = self.net.evidence(scene, distinct)
        rows = torch.arange(len(tokens), device=tokens.device)[:, None, None]
        weights = energies[rows, place].masked_fill(padding_of(tokens), -torch.inf).softmax(dim=2)
        return (weights[..., None] * scores[rows, place]).sum(dim=2)
