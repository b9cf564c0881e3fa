"""Controls for `guided` on new pictures: the same search, with nothing learned from a listener."""

import torch

from refgame_agents import Speaker, SpeakerKit
from refgame_agents.guidance.decoding import FewWordsDecoding
from refgame_agents.guidance.known_words import KnownWords
from refgame_env import SpeakerView


class ToldDomain(Speaker):
    """`guided` before its first choice: it expects the words that its listener's domain uses."""

    fingerprint = "2"
    choices_seen = 0

    def __init__(self, kit: SpeakerKit) -> None:
        super().__init__(kit)
        self.belief, self.decoding = KnownWords(kit), FewWordsDecoding(kit)
        self.guides = self.belief.guides(self.decoding.default_guidance)

    def speak(self, view: SpeakerView) -> list[str]:
        return self.decoding.say(view, self.guides)


class CommonWords(ToldDomain):
    """Says only words that every domain's training utterances use, and takes them all as known."""

    fingerprint = "2"
    ignores_audience = True

    def __init__(self, kit: SpeakerKit) -> None:
        super().__init__(kit)
        common = kit.workbench.tensor(self.belief.model.counts_by_domain.all(axis=0))
        self.guides = [
            guide._replace(lexicon=guide.lexicon._replace(weights=common[:, None].float()))
            for guide in self.guides
        ]
        search = self.decoding.search
        bonus = torch.where(common, search.word_bonus, -torch.inf)
        self.decoding.search = search._replace(word_bonus=bonus)
