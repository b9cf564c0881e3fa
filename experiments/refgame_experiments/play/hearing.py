"""How a listener took an utterance, found from outside so that it works for any listener."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env import rules
from refgame_env.data.gallery import Gallery
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.game.vocabulary import SPECIALS, UNK, tokenize

_ROUNDING = 1e-5
_HUGE = 1e9
"""Stands in for an infinite score, so that differences are numbers."""


class Word(NamedTuple):
    text: str
    help: float
    """How much further the target leads its best rival with this word than with <unk>."""
    is_heard: bool
    """False if <unk> gives the same scores: the listener lacks the word, or ignores it."""


def hear(
    listener: rules.Listens, gallery: Gallery, round_: Rounds, text: str
) -> tuple[NDArray[np.float64], list[Word]]:
    """The listener's scores [K] for one round, and what each word did to them."""
    swaps = list(_swaps(text))
    texts = [text, *(swapped for _, swapped in swaps)]
    images = round_.images.repeat(len(texts), axis=0)
    scores = rules.listen(listener, gallery, images, Utterances(texts))

    finite, target = scores.clip(-_HUGE, _HUGE), round_.target.item()
    lead = finite[:, target] - np.delete(finite, target, axis=1).max(axis=1)
    scale = np.abs(scores[0], where=np.isfinite(scores[0]), out=np.zeros_like(scores[0])).max()
    is_heard = np.abs(finite - finite[0]).max(axis=1) > _ROUNDING * scale
    return scores[0], [
        Word(word, float(lead[0] - lead[row]), bool(is_heard[row]))
        for row, (word, _) in enumerate(swaps, 1)
    ]


def _swaps(text: str) -> Iterator[tuple[str, str]]:
    """Each word, and the text with <unk> in its place."""
    chunks = text.split()
    for at, chunk in enumerate(chunks):
        words = tokenize(chunk)
        for place, word in enumerate(words):
            swapped = "".join(words[:place]), SPECIALS[UNK], "".join(words[place + 1 :])
            yield word, " ".join([*chunks[:at], *filter(None, swapped), *chunks[at + 1 :]])
