"""Simulator-guided decoding."""

from typing import Annotated

from msgspec import Meta

from refgame_agents.base import Speaker
from refgame_agents.guidance.fitting import lexicon_of
from refgame_agents.guidance.practice import learn_listener
from refgame_agents.guidance.voice import BEAMS, GUIDANCE, SENSE, Voice
from refgame_agents.kit import SpeakerKit
from refgame_agents.settings import Size, Weight
from refgame_env.game.rounds import Rounds
from refgame_env.game.views import SpeakerView


class GuidedSpeaker(Speaker):
    """Ours: learns which words work on its listener, and searches for a sentence that uses them."""

    def __init__(
        self,
        kit: SpeakerKit,
        guidance: Weight = GUIDANCE,
        sense: Weight = SENSE,
        beams: Size = BEAMS,
        choices: Annotated[int, Meta(ge=4)] | None = None,
    ) -> None:
        """By default it sees the run's budget of `choices`, or one for each training round."""
        super().__init__(kit)
        choices = choices or kit.settings.choices or len(kit.data("train"))
        net = learn_listener(kit, self.practice_rounds(), choices)
        self.lexicon = lexicon_of(kit.workbench, net)
        self.voice = Voice(kit, guidance, sense, beams)

    def practice_rounds(self) -> Rounds:
        return self.kit.data("train")

    def speak(self, view: SpeakerView) -> list[str]:
        return self.voice.say(view, self.lexicon)
