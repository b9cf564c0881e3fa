"""Simulator-guided decoding."""

from typing import Annotated

from msgspec import Meta

from refgame_agents.base import Speaker
from refgame_agents.guidance.decoding import BEAMS, Beams, decoding_for
from refgame_agents.guidance.fitting import lexicon_of
from refgame_agents.guidance.known_words import CHOICES, probe_listener
from refgame_agents.guidance.practice import learn_listener
from refgame_agents.guidance.search import Guide
from refgame_agents.kit import SpeakerKit
from refgame_agents.loading.saved import require_as_trained
from refgame_agents.settings import Weight
from refgame_agents.training.captioner import PretrainedLanguageModel
from refgame_env.game.rounds import Rounds
from refgame_env.game.views import SpeakerView


class GuidedSpeaker(Speaker):
    """Ours: learns which words work on its listener, and searches for a sentence that uses them.

    Args:
        kit: Gives the language model, which decides what there is to learn about a listener.
        guidance: The weight of being understood by this listener, against fluency. By default 12,
            or 21 with the pretrained language model.
        sense: The weight of being understood by anyone. By default 7, or 2 with the pretrained
            language model.
        beams: The width of the search, up to 1,024.
        choices: How many of the listener's choices it sees. By default the run's budget; without
            one, 2,000 with the pretrained language model, and else one for each training round.
    """

    def __init__(
        self,
        kit: SpeakerKit,
        guidance: Weight | None = None,
        sense: Weight | None = None,
        beams: Beams = BEAMS,
        choices: Annotated[int, Meta(ge=4)] | None = None,
    ) -> None:
        super().__init__(kit)
        require_as_trained(kit, "choices")
        rounds, choices = self.practice_rounds(), choices or kit.settings.choices
        self.decoding = decoding_for(kit, sense, beams)
        guidance = self.decoding.default_guidance if guidance is None else guidance
        if isinstance(kit.language_model, PretrainedLanguageModel):
            self.guides = probe_listener(kit, rounds, choices or CHOICES).guides(guidance)
        else:
            net = learn_listener(kit, rounds, choices or len(kit.data("train")))
            self.guides = [Guide(lexicon_of(kit.workbench, net), guidance)]

    def practice_rounds(self) -> Rounds:
        return self.kit.data("train")

    def speak(self, view: SpeakerView) -> list[str]:
        return self.decoding.say(view, self.guides)
