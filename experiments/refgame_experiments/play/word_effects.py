"""What each word of an utterance did to a listener, found from outside so that any will do."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env.game.vocabulary import SPECIALS, UNK, tokenize

_ROUNDING = 1e-5
_HUGE = 1e9
"""Stands in for an infinite score, so that differences are numbers."""


class WordEffect(NamedTuple):
    """The utterance as it was said, against the same without one `word`."""

    word: str
    gain: float
    """How much further the target leads its best rival with the word than without."""
    moves_scores: bool
    is_unknown: bool
    """It moves the scores, but just as <unk> does in its place."""


def word_effects(
    score: Callable[[list[str]], NDArray[np.float64]], text: str, target: int
) -> list[WordEffect]:
    """`score` gives the listener's scores [N, K] for N texts, each said in the same round."""
    places = list(_places(text))
    without = [" ".join([*before, *after]) for before, _, after in places]
    unknown = [" ".join([*before, SPECIALS[UNK], *after]) for before, _, after in places]
    scores = score([text, *without, *unknown])
    if np.isnan(scores).any():  # the listener failed on one of them
        return []

    scale = np.abs(scores[0, np.isfinite(scores[0])]).max(initial=0)
    scores = scores.clip(-_HUGE, _HUGE)
    lead = scores[:, target] - np.delete(scores, target, axis=1).max(axis=1)
    differs = (np.abs(scores - scores[0]).max(axis=1) > _ROUNDING * scale).tolist()
    return [
        WordEffect(
            word,
            gain=float(lead[0] - lead[row]),
            moves_scores=differs[row],
            is_unknown=differs[row] and not differs[row + len(places)],
        )
        for row, (_, word, _) in enumerate(places, 1)
    ]


def _places(text: str) -> Iterator[tuple[list[str], str, list[str]]]:
    """Each word, between the pieces of text before it and after it."""
    chunks = text.split()
    for at, chunk in enumerate(chunks):
        words = tokenize(chunk)
        for place, word in enumerate(words):
            head, tail = "".join(words[:place]), "".join(words[place + 1 :])
            yield [*chunks[:at], *head.split()], word, [*tail.split(), *chunks[at + 1 :]]
