"""A dataset's pictures and their features, which live once and load on use."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from refgame_env.game.randomness import derive_seed
from refgame_env.support.errors import RefgameError

_DIFFERENT = "the agent and the environment were made for different datasets"


class Gallery(ABC):
    """A dataset's pictures. A subclass writes `picture` and `_compute_features`.

    Args:
        ids: A name for each picture.
        fingerprint: A string that changes whenever the pictures or their features would.
    """

    encoder: str | None = None
    """The name of the pretrained encoder that makes `features`, or None if none does."""
    contents: str | None = None
    """For a user's files: a digest of the pictures alone, which every release computes alike."""
    has_pictures = True
    """False if there are only features, in which case `picture` raises a `RefgameError`."""
    _original: "Gallery | None" = None

    def __init__(self, ids: Sequence[str], fingerprint: str) -> None:
        self.ids = _read_only(np.array(ids, object))
        self.fingerprint = fingerprint
        self.tag = derive_seed("\n".join(ids)) % 2**24
        """Equal for galleries whose indices mean the same pictures. Small enough for float32."""

    def __len__(self) -> int:
        return len(self.ids)

    def __deepcopy__(self, memo: object) -> "Gallery":
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Pickling makes an array writable."""
        vars(self).update(state)
        for name in state.keys() & {"ids", "features"}:
            _read_only(state[name])

    @cached_property
    def encoder_revision(self) -> str | None:
        """Which of the weights that have gone by the encoder's name make `features`."""
        return None

    def require_tag(self, tag: int) -> None:
        if tag != self.tag:
            raise RefgameError(_DIFFERENT)

    def require_same(self, other: "Gallery") -> None:
        """Two folders can give the same names, and so the same tag, to different pictures."""
        self.require_tag(other.tag)
        part = "contents" if self.has_pictures else "fingerprint"
        if getattr(self, part) != getattr(other, part):
            raise RefgameError(_DIFFERENT)

    def copy(self) -> Self:
        """The same pictures, with `features` of its own: torch writes to read-only arrays."""
        twin = copy.copy(self)
        twin._original = self
        vars(twin).pop("features", None)
        return twin

    @abstractmethod
    def picture(self, image: int) -> NDArray[np.uint8]:
        """[height, width, 3] RGB pixels. Sizes may differ between pictures."""

    @abstractmethod
    def _compute_features(self) -> NDArray[np.float32]: ...

    @cached_property
    def features(self) -> NDArray[np.float32]:
        """[N, D], read-only."""
        if self._original:
            return _read_only(self._original.features.copy())
        features = np.asarray(self._compute_features(), np.float32)
        if features.ndim != 2 or len(features) != len(self):
            raise RefgameError(
                f"{len(self)} pictures need features of shape ({len(self)}, D), "
                f"not {features.shape}"
            )
        return _read_only(features)


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    """All agents share a gallery's arrays, so none may change them."""
    array.flags.writeable = False
    return array
