"""Sample and rank."""

import torch

from refgame_agents.base import Speaker
from refgame_agents.settings import Share, Size
from refgame_agents.simulator import Simulator
from refgame_agents.speaker_kit import SpeakerKit
from refgame_env.views import SpeakerView

_DRAFTS_AT_ONCE = 2048


class RerankSpeaker(Speaker):
    """Samples several drafts, and says the one that a text-only simulator rates highest."""

    def __init__(self, kit: SpeakerKit, drafts: Size = 32, top_p: Share | None = None) -> None:
        super().__init__(kit)
        self.model, self.simulator = kit.language_model, self.choose_simulator()
        self.drafts, self.top_p = drafts, top_p

    def choose_simulator(self) -> Simulator:
        return self.kit.simulator(text_only=True)

    def speak(self, view: SpeakerView) -> list[str]:
        texts = []
        for part in view.batches(max(1, _DRAFTS_AT_ONCE // self.drafts)):
            drafts = self.model.drafts(part, self.drafts, self.top_p)
            rows = torch.arange(len(part), device=drafts.device)
            scores = self.simulator.alternatives(self.simulator.look(part), drafts)
            belief = scores.log_softmax(dim=2)[rows, :, torch.tensor(part.target)]
            texts += self.model.texts(drafts[rows, belief.argmax(dim=1)])
        return texts
