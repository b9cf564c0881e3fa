"""Speakers that generate nothing."""

from refgame_agents.base import Speaker
from refgame_env.game.views import SpeakerView


class HumanSpeaker(Speaker):
    """Says what the person in the dataset said."""

    oracle = True

    def speak(self, view: SpeakerView) -> list[str]:
        return self.kit.human_utterances(view.rounds)


class CopyPreviousSpeaker(Speaker):
    """Control: repeats the previous mention, and says nothing at a first mention."""

    def speak(self, view: SpeakerView) -> list[str]:
        return view.previous
