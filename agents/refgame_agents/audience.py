"""A listener as a speaker may know it: a black box that makes choices."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from refgame_env import rules
from refgame_env.data.gallery import Gallery
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.support.cache import Arrays, cached

_BATCH = 1024


@dataclass(frozen=True, eq=False)
class Audience:
    name: str
    key: str | None
    """Identifies the listener's behaviour in cache keys. None if nothing vouches for it."""
    choose: Callable[[Rounds, Sequence[str]], NDArray[np.int64]]
    _learned: dict[str, Arrays] = field(default_factory=dict)

    @classmethod
    def of(
        cls, name: str, key: str | None, gallery: Gallery, listener: Callable[[], rules.Listens]
    ) -> "Audience":
        """`listener` is called on use, so that what is cached needs no listener built."""

        def choose(rounds: Rounds, texts: Sequence[str]) -> NDArray[np.int64]:
            choices = np.empty(len(rounds), np.int64)
            for start in range(0, len(rounds), _BATCH):
                rows = slice(start, start + _BATCH)
                said = Utterances(texts[rows])
                scores = rules.listen(listener(), gallery, rounds.images[rows], said)
                choices[rows] = rules.choose(scores)
            return choices

        return cls(name, key, choose)

    def remember(
        self, stage: str, key: str, build: Callable[[], Arrays], tally: Counter[str]
    ) -> Arrays:
        """Something learned from this listener, kept on disk only if the listener has a key.

        The choices that `build` adds to `tally` are added again whenever its result is reused.
        """
        before = tally.copy()

        def build_and_count() -> Arrays:
            arrays = dict(build())
            return arrays | {f"asked/{split}": np.array(n) for split, n in (tally - before).items()}

        if key not in self._learned:
            self._learned[key] = cached(stage, self.key and key, build_and_count)
        arrays = {}
        for name, array in self._learned[key].items():
            if name.startswith("asked/"):
                split = name.removeprefix("asked/")
                tally[split] = before[split] + int(array)
            else:
                arrays[name] = array
        return arrays
