"""The sets of utterances that the listeners' uncertainty is measured on."""

from collections.abc import Collection, Sequence

import numpy as np

from refgame_agents.pragmatic.pieces import Pieces
from refgame_env.data.dataset import Dataset
from refgame_env.game.rounds import Rounds
from refgame_env.game.vocabulary import SPECIALS

CAPTIONS, RANDOM, ENGLISH, DRIFTED = "captions", "random-tokens", "unrelated-english", "drifted-by-"
_LONGEST_RANDOM = 4

# None names a colour, a shape, a size or a place in a picture.
# fmt: off
_ENGLISH = (
    "good morning", "the train is late", "please call tomorrow", "interest rates fell",
    "she plays the violin", "a quiet afternoon", "thank you", "we missed the bus",
    "my uncle cooks well", "the meeting was cancelled", "history", "how are you",
    "they won the election", "an honest mistake", "dinner is ready", "patience",
    "he forgot his keys", "the library closes early", "learn to swim", "a difficult question",
    "nobody answered", "taxes are due", "the dog barked", "see you next week",
    "democracy", "our neighbours moved away", "read the instructions", "a funny story",
    "the children are asleep", "never again", "i need a holiday", "prices keep rising",
    "grammar", "who wrote this song", "the doctor is busy", "happy birthday",
    "it might rain", "a letter from home", "borrow some money", "yesterday",
)
# fmt: on


def domain_words(dataset: Dataset) -> set[str]:
    """The words of the training captions."""
    return set(dataset.vocabulary.words) - set(SPECIALS)


def fixed_sets(
    dataset: Dataset, rounds: Rounds, pieces: Pieces, count: int
) -> dict[str, list[str]]:
    """An utterance for each round, by set. They are the same for every seed."""
    return {
        CAPTIONS: dataset.utterances[rounds.ids].tolist(),
        RANDOM: _in_turn(_random_tokens(pieces, domain_words(dataset), count), len(rounds)),
        ENGLISH: _in_turn(_ENGLISH, len(rounds)),
    }


def drifted_rows(texts: Sequence[str], words: Collection[str]) -> list[int]:
    """The utterances that have a word from outside the domain."""
    return [row for row, text in enumerate(texts) if any(w not in words for w in text.split())]


def _random_tokens(pieces: Pieces, words: set[str], count: int) -> list[str]:
    random = np.random.default_rng(0)
    tokens = random.integers(len(pieces), size=(count, _LONGEST_RANDOM))
    lengths = random.integers(1, _LONGEST_RANDOM + 1, size=(count, 1))
    texts = pieces.decode(np.where(np.arange(_LONGEST_RANDOM) < lengths, tokens, pieces.end))
    return [text for text in texts if text and words.isdisjoint(text.split())]


def _in_turn(texts: Sequence[str], count: int) -> list[str]:
    return [texts[row % len(texts)] for row in range(count)]
