"""Counter-based randomness: a draw is a pure function of its key, so batching cannot change it."""

import zlib

import numpy as np
from numpy.typing import NDArray

KEY_LIMIT = 2**53  # keys survive a trip through float64 or JSON

KeyPart = int | str | NDArray[np.integer]


def derive(*parts: KeyPart) -> NDArray[np.int64]:
    """Hash integers, labels and broadcastable integer arrays into keys in [0, KEY_LIMIT)."""
    state = np.zeros(1, np.uint64)
    for part in parts:
        # One round of SplitMix64 per part.
        state = (state ^ _as_words(part)) + np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return (state >> 11).astype(np.int64)


def derive_seed(*parts: int | str) -> int:
    return int(derive(*parts)[0])


def uniform(*parts: KeyPart) -> NDArray[np.float64]:
    """One draw from [0, 1) for each key that `derive` gives."""
    return derive(*parts) / KEY_LIMIT


def _as_words(part: KeyPart) -> NDArray[np.uint64] | np.uint64:
    if isinstance(part, np.ndarray):
        return part.astype(np.uint64)
    return np.uint64(zlib.crc32(part.encode()) if isinstance(part, str) else int(part) % 2**64)
