"""A batch of rounds, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_env.game.randomness import derive

Rows = slice | Sequence[int] | NDArray[np.integer] | NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Rounds:
    """B rounds of K candidates. Index it with a slice, a list of rows or a mask.

    Args:
        ids: [B] each round's row in its dataset.
        images: [B, K] the candidates, as indices into the dataset's gallery, in the order shown.
        target: [B] the target's place among the candidates.
        domain: [B] indices into the dataset's domains.
        mention: [B] 1 if the dialogue mentions the target for the first time, 2 for the second, ...
        previous: [B] the text of the target's previous mention, or "".
        keys: [B] the source of all of a round's randomness, set when it is dealt.
        game: [B] the game that each round belongs to, if any. A game's rounds are in the order
            played.
        repetition: [B] in games, which pass over the pictures this is, from 1.
        partner: [B] in games whose partners change, a number for each pair of players.
    """

    ids: NDArray[np.int64]
    images: NDArray[np.int64]
    target: NDArray[np.int64]
    domain: NDArray[np.int64]
    mention: NDArray[np.int64]
    previous: NDArray[np.object_]
    keys: NDArray[np.int64]
    game: NDArray[np.int64] | None = None
    repetition: NDArray[np.int64] | None = None
    partner: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Rows | int) -> "Rounds":
        is_one = type(rows) is not slice and isinstance(rows, int | np.integer)
        index: Any = [rows] if is_one else rows
        taken, columns = _empty()
        for name, column in self.__dict__.items():
            if column is not None:
                columns[name] = column[index]
        return taken

    @property
    def target_image(self) -> NDArray[np.int64]:
        """[B] the target's index in the gallery."""
        return self.images[np.arange(len(self)), self.target]

    def copy(self) -> "Rounds":
        copied, columns = _empty()
        for name, column in self.__dict__.items():
            if column is not None:
                columns[name] = column.copy()
        return copied

    def without_previous(self) -> "Rounds":
        return replace(self, previous=np.full(len(self), "", object))

    def without_games(self) -> "Rounds":
        """The same rounds, each to be played by itself."""
        return replace(self, game=None, repetition=None, partner=None)

    @staticmethod
    def concatenate(parts: Sequence["Rounds"]) -> "Rounds":
        names = [name for name, column in vars(parts[0]).items() if column is not None]
        return Rounds(**{n: np.concatenate([vars(part)[n] for part in parts]) for n in names})


def deal(rounds: Rounds, seed: int, visit: int | NDArray[np.int64] = 0) -> Rounds:
    """Shuffle the candidates of rounds as stored, and key each by (seed, round, visit)."""
    keys = derive(seed, rounds.ids, visit)
    if rounds.game is not None and rounds.repetition is not None:
        # A game can use one row of its dataset many times, and each time is shuffled afresh.
        keys = derive(keys, rounds.game, rounds.repetition, rounds.target_image)
    order = derive(keys[:, None], np.arange(rounds.images.shape[1])).argsort(axis=1)
    return replace(
        rounds,
        images=np.take_along_axis(rounds.images, order, axis=1),
        target=(order == rounds.target[:, None]).argmax(axis=1),
        keys=keys,
    )


def places_of(rows: Rows | int, count: int) -> Sequence[int]:
    """The places that `rows` takes from a list of `count` things."""
    if isinstance(rows, slice):
        return range(count)[rows]
    index = np.atleast_1d(rows)
    return (np.arange(count)[index] if index.dtype == bool else index).tolist()


def _empty() -> tuple[Rounds, dict[str, Any]]:
    """Rounds, and their columns to fill in. Every step does this, and `__init__` is slower."""
    rounds = object.__new__(Rounds)
    return rounds, rounds.__dict__
