"""A batch of rounds, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Rows = slice | Sequence[int] | NDArray[np.integer] | NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Rounds:
    """B rounds of K candidates. Index it with a slice, a list of rows or a mask."""

    ids: NDArray[np.int64]
    """[B] each round's row in its dataset."""
    images: NDArray[np.int64]
    """[B, K] the candidates, as indices into the dataset's gallery, in the order shown."""
    target: NDArray[np.int64]
    """[B] the target's place among the candidates."""
    domain: NDArray[np.int64]
    """[B] indices into the dataset's domains."""
    mention: NDArray[np.int64]
    """[B] 1 if the dialogue mentions the target for the first time, 2 for the second, ..."""
    previous: NDArray[np.object_]
    """[B] the text of the target's previous mention, or ""."""
    keys: NDArray[np.int64]
    """[B] the source of all of a round's randomness, set when it is dealt."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Rows | int) -> "Rounds":
        index = [rows] if isinstance(rows, int | np.integer) else rows
        return Rounds(**{name: column[index] for name, column in vars(self).items()})

    @property
    def target_image(self) -> NDArray[np.int64]:
        """[B] the target's index in the gallery."""
        return self.images[np.arange(len(self)), self.target]

    def copy(self) -> "Rounds":
        return Rounds(**{name: column.copy() for name, column in vars(self).items()})

    def without_previous(self) -> "Rounds":
        return replace(self, previous=np.full(len(self), "", object))
