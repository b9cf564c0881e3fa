"""Speakers that generate nothing."""

from refgame_agents.base import Speaker
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import SpeakerView


class HumanSpeaker(Speaker):
    """Says what the person in the dataset said."""

    oracle = ignores_audience = True

    def speak(self, view: SpeakerView) -> Utterances:
        texts = self.kit.human_utterances(view.rounds)
        if view.rounds.game is None:
            return Utterances(texts)
        return Utterances(texts, errors=[None if text else "nobody described it" for text in texts])


class CopyPreviousSpeaker(Speaker):
    """Control: repeats the previous mention, and says nothing at a first mention."""

    ignores_audience = True

    def speak(self, view: SpeakerView) -> list[str]:
        return view.previous
