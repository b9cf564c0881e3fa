"""Learning who listens while playing."""

import numpy as np
from numpy.typing import NDArray

from refgame_agents.base import Speaker
from refgame_agents.guidance.decoding import BEAMS, Beams, decoding_for
from refgame_agents.guidance.known_words import KnownWords
from refgame_agents.guidance.mixture import ListenerMixture
from refgame_agents.kit import SpeakerKit
from refgame_agents.settings import Weight
from refgame_agents.training.captioner import PretrainedLanguageModel
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView


class OnlineSpeaker(Speaker):
    """Ours: `guided`, but not told who listens. It works that out from the choices in play.

    Args:
        kit: Gives the language model, which decides what there is to learn about a listener.
        guidance: As for `guided`.
        sense: As for `guided`.
        beams: As for `guided`.
    """

    told_audience = False

    def __init__(
        self,
        kit: SpeakerKit,
        guidance: Weight | None = None,
        sense: Weight | None = None,
        beams: Beams = BEAMS,
    ) -> None:
        super().__init__(kit)
        is_pretrained = isinstance(kit.language_model, PretrainedLanguageModel)
        self.belief = KnownWords(kit) if is_pretrained else ListenerMixture(kit)
        self.decoding = decoding_for(kit, sense, beams)
        self.guidance = self.decoding.default_guidance if guidance is None else guidance

    def reset(self) -> None:
        self.belief.reset()

    def speak(self, view: SpeakerView) -> list[str]:
        return self.decoding.say(view, self.belief.guides(self.guidance))

    def observe(
        self, view: SpeakerView, utterances: Utterances, choices: NDArray[np.int64]
    ) -> None:
        self.belief.observe(view, utterances.texts, choices)
