"""A trained simulator, as speakers use it."""

from collections.abc import Sequence

from torch import Tensor

from refgame_agents.language_model import LanguageModel
from refgame_agents.nets.listener import ListenerNet, Scene
from refgame_agents.nets.simulator import SimulatorNet
from refgame_agents.workbench import Workbench
from refgame_env.views import SpeakerView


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
