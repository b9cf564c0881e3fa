"""Rounds in which a model said nothing: counted, reported, and fatal if they are all there is."""

from collections import Counter

from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note

EMPTY = "the model's answer was empty"
_PATIENCE = 8


class Failures:
    def __init__(self, name: str) -> None:
        self.name = name
        self.causes: Counter[str] = Counter()
        """How many rounds each cause has left without an utterance."""
        self._reported: Counter[str] = Counter()
        self._has_spoken = False

    def add_answers(self, texts: list[str]) -> None:
        if any(texts):
            self._has_spoken = True
        else:
            self.causes[EMPTY] += 1

    def report(self, rounds: int) -> None:
        """Call after each batch of `rounds`. A few empty answers at the start prove nothing."""
        is_hopeless = self.causes[EMPTY] >= _PATIENCE
        if is_hopeless and not self._has_spoken:
            causes = "; ".join(cause for cause, _ in self.causes.most_common(3))
            raise RefgameError(f"{self.name} said nothing in any round: {causes}")
        for cause, count in (self.causes - self._reported).most_common():
            note(f"{self.name} said nothing in {count} of {rounds} rounds: {cause}")
        self._reported = self.causes.copy()
