"""How a listener took an utterance, found from outside so that it works for any listener."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env import rules
from refgame_env.gallery import Gallery
from refgame_env.rounds import Rounds
from refgame_env.utterances import Utterances
from refgame_env.vocabulary import SPECIALS, UNK

_WORD = re.compile(r"\w+(?:['-]\w+)*")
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
    words = list(_WORD.finditer(text))
    texts = [text, *(f"{text[: w.start()]} {SPECIALS[UNK]} {text[w.end() :]}" for w in words)]
    images = round_.images.repeat(len(texts), axis=0)
    scores = rules.listen(listener, gallery, images, Utterances(texts))

    finite, target = scores.clip(-_HUGE, _HUGE), round_.target.item()
    lead = finite[:, target] - np.delete(finite, target, axis=1).max(axis=1)
    scale = np.abs(scores[0], where=np.isfinite(scores[0]), out=np.zeros_like(scores[0])).max()
    is_heard = np.abs(finite - finite[0]).max(axis=1) > _ROUNDING * scale
    return scores[0], [
        Word(word[0], float(lead[0] - lead[row]), bool(is_heard[row]))
        for row, word in enumerate(words, 1)
    ]
