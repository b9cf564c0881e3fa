"""Everyday English: words for what captions never name, and grammar where they are few."""

import re
import tomllib
from importlib.resources import files
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from refgame_env.game.vocabulary import Vocabulary, count_words

SOURCE = files("refgame_agents.pretrained").joinpath("everyday.toml").read_text("utf-8")

_ENGLISH = tomllib.loads(SOURCE)
_KINDS: dict[str, list[str]] = {kind: text.split() for kind, text in _ENGLISH["words"].items()}
_SLOT = re.compile(r"\{(.*?)\}")

_LINKS = _SLOT.sub("", " ".join(_ENGLISH["patterns"])).split()

WORDS = list(dict.fromkeys(chain(*_KINDS.values(), _LINKS)))

_SHARE_IF_ENGLISH = 0.15
_CHOOSINESS = 2.5
"""What a standard deviation of fit adds to a word's logit."""


def is_english(texts: list[str]) -> bool:
    """Whether these words belong beside the texts' own."""
    counts = count_words(texts)
    return sum(counts[word] for word in WORDS) > _SHARE_IF_ENGLISH * counts.total()


def made_up_caption(
    vocabulary: Vocabulary, fits: NDArray[np.floating], random: np.random.Generator
) -> str:
    """A pattern filled with words that fit a picture, given each word's fit [V].

    Each pattern is filled, and the one whose worst word fits best is likeliest to be kept.
    """
    logits = _CHOOSINESS * fits + random.gumbel(size=len(fits))
    ranked = dict(zip(vocabulary.words, logits.tolist(), strict=True))
    best = {kind: sorted(words, key=ranked.__getitem__)[-3:] for kind, words in _KINDS.items()}

    def fill(pattern: str) -> tuple[float, str]:
        said: list[str] = []
        for slot in _SLOT.findall(pattern):
            options = (word for kind in slot.split("|") for word in best[kind] if word not in said)
            said.append(max(options, key=ranked.__getitem__))
        score = min(map(ranked.__getitem__, said)) + len(said) / 2 + random.gumbel()
        return score, _SLOT.sub("{}", pattern).format(*said)

    return max(map(fill, _ENGLISH["patterns"]))[1]
