"""How alike two messages are: in their spelling, their pairs of words and their meaning."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from refgame_env.game.vocabulary import tokenize

_COLUMNS = 2**16
_PIECES = (3, 4, 5)
"""The lengths of the pieces of a word that count, so that a typo or a plural is a near miss."""
_STEM, _REACH = 4, 3
"""A pair is the first letters of two words, at most that many words apart, in either order."""
_NEGATIONS = frozenset(("not", "no", "isn't", "isnt", "without"))
_PUNCTUATION = ".,;:!?"


class Messages(NamedTuple):
    """B messages, ready to be compared."""

    wording: csr_array
    """[B, columns] two unit vectors side by side: pieces of words, and pairs of words."""
    meanings: NDArray[np.float32]
    """[B, E] unit vectors from a sentence model. E is 0 if there is none."""

    @classmethod
    def of(cls, texts: Sequence[str], meanings: NDArray[np.float32] | None = None) -> "Messages":
        columns, values = zip(*map(_wording, texts), strict=True)
        starts = np.cumsum([0, *map(len, columns)])
        entries = np.concatenate(values), np.concatenate(columns), starts
        if meanings is None:
            meanings = np.zeros((len(texts), 0), np.float32)
        return cls(csr_array(entries, shape=(len(texts), 2 * _COLUMNS)), meanings)

    def similarity(self, others: "Messages", strictness: int = 1) -> NDArray[np.float64]:
        """[B, O] the mean of the cosines, with that of the meanings to the power `strictness`."""
        total = (self.wording @ others.wording.T).toarray()
        if not self.meanings.size:
            return total / 2
        return (total + (self.meanings @ others.meanings.T) ** strictness) / 3


@lru_cache(maxsize=2**15)
def _wording(text: str) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The columns and values of a text's row."""
    words = list(_words(text))
    pieces = (
        f" {word} "[start : start + length]
        for word in words
        for length in _PIECES
        for start in range(len(word) + 3 - length)
    )
    pairs = (
        " ".join(sorted([word[:_STEM], later[:_STEM]]))
        for place, word in enumerate(words, 1)
        for later in words[place : place + _REACH]
    )
    parts = [sorted({crc32(f.encode()) % _COLUMNS for f in part}) for part in (pieces, pairs)]
    columns = [number * _COLUMNS + c for number, part in enumerate(parts) for c in part]
    values = [len(part) ** -0.5 for part in parts for _ in part]
    return np.array(columns, np.int32), np.array(values)


def _words(text: str) -> Iterator[str]:
    """In capitals from a negation to the end of its clause, so "not red" does not match "red"."""
    is_negated = False
    for word in (word for chunk in text.split() for word in tokenize(chunk)):
        if word.strip(_PUNCTUATION):
            is_negated |= word in _NEGATIONS
            yield word.upper() if is_negated else word
        else:
            is_negated = False
