"""How messages change over a game: their length, their novelty, and their likeness to others."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from simplemma import lemmatize

from refgame_env.data.dataset import Dataset
from refgame_env.game.rounds import Rounds
from refgame_env.game.vocabulary import tokenize

MEASURES = {
    "words": "Words",
    "novelty": "Novelty (%)",
    "within": "Likeness within (%)",
    "across": "Likeness across (%)",
}
"""The columns that `measure_messages` adds, and their headings."""

# Hua and Artzi 2024 keep nouns, verbs, adjectives, adverbs, numbers, pronouns and prepositions.
# What is left are closed classes, so a list stands in for their tagger.
_FUNCTION_WORDS = """
    a an the this that these those some any each every no another either neither both all
    and or but nor if because while although though whether than so not
    am is are was were be been being do does did can could will would shall should may might must
    isn't aren't wasn't don't doesn't didn't can't won't oh ok okay yes yeah um uh hmm lol
"""
_LEFT_OUT = frozenset(_FUNCTION_WORDS.split())
_CONTRACTED = frozenset(("s", "re", "m", "ve", "ll", "d"))
_PLAYERS = ["seed", "speaker", "listener"]


def measure_messages(rounds: pd.DataFrame) -> pd.DataFrame:
    """A frame of games, in the order played, with a column for each of `MEASURES`.

    All but `words` compare a message with the pair's previous one about the same picture, and are
    NaN if there is none. A round in which the speaker failed has no message.
    """
    texts = rounds["utterance"].to_numpy(object)
    is_said = ~rounds["failed"].to_numpy() | (texts != "")
    about = rounds.groupby([*_PLAYERS, "game", "picture"], observed=True).ngroup().to_numpy()
    before = pd.Series(np.arange(len(rounds))).groupby(about).shift(fill_value=0).to_numpy()
    # A new partner's mentions count from 1 again.
    rows = np.flatnonzero((rounds["mention"].to_numpy() > 1) & is_said & is_said[before])

    columns = {name: np.full(len(rounds), np.nan) for name in MEASURES}
    columns["words"][is_said] = [len(text.split()) for text in texts[is_said]]
    if len(rows):
        columns["novelty"][rows] = list(map(word_novelty, texts[rows], texts[before[rows]]))
        bags = _bags_of_lemmas(texts)
        now, then = bags[rows], bags[before[rows]]
        columns["within"][rows] = 100 * (now * then).sum(axis=1)
        columns["across"][rows] = 100 * _likeness_across(rounds.iloc[rows], now, then)
    return rounds.assign(**columns)


def peoples_games(dataset: Dataset, games: Rounds) -> pd.DataFrame:
    """Recorded games as people played them, in a frame that `measure_messages` takes."""
    games = dataset.rounds[np.sort(games.ids)]
    outcomes = np.nan if dataset.human_correct is None else dataset.human_correct[games.ids]
    return pd.DataFrame(
        dict.fromkeys(_PLAYERS, 0)
        | {name: getattr(games, name) for name in ("domain", "game", "repetition", "mention")}
        | {"picture": games.target_image, "utterance": dataset.utterances[games.ids]}
        | {"correct": outcomes, "failed": False}
    )


@lru_cache(maxsize=2**16)
def word_novelty(text: str, previous: str) -> float:
    """Hua and Artzi's word novelty rate, as a percentage, which can pass 100.

    It is the fewest content lemmas that must be inserted or replaced to turn `previous` into
    `text`, over the number in `previous`. Deleting is free. If `previous` has none, it is 100 if
    `text` has any, and otherwise 0.
    """
    new, old = content_lemmas(text), content_lemmas(previous)
    if not old:
        return 100.0 if new else 0.0
    return 100 * (len(new) - _longest_common_subsequence(new, old)) / len(old)


@lru_cache(maxsize=2**16)
def content_lemmas(text: str) -> tuple[str, ...]:
    lemmas = []
    for word in (word for chunk in text.split() for word in tokenize(chunk)):
        stem, _, ending = word.rpartition("'")
        word = stem if stem and ending in _CONTRACTED else word
        if word not in _LEFT_OUT and any(map(str.isalnum, word)):
            lemmas.append(lemmatize(word, "en").lower())
    return tuple(lemmas)


def _longest_common_subsequence(first: Sequence[str], second: Sequence[str]) -> int:
    lengths = [0] * (len(second) + 1)
    for word in first:
        above = lengths.copy()
        for n, other in enumerate(second):
            lengths[n + 1] = above[n] + 1 if word == other else max(above[n + 1], lengths[n])
    return lengths[-1]


def _bags_of_lemmas(texts: NDArray[np.object_]) -> csr_array:
    """[B, lemmas] unit vectors, whose products are cosines. A text with no lemma has zeros."""
    codes, distinct = pd.factorize(texts)
    bags = [sorted(set(content_lemmas(text))) for text in distinct]
    sizes = np.array(list(map(len, bags)))
    columns, lemmas = pd.factorize(np.array([lemma for bag in bags for lemma in bag], object))
    entries = sizes.repeat(sizes) ** -0.5, columns, np.cumsum([0, *sizes])
    return csr_array(entries, shape=(len(bags), max(len(lemmas), 1)))[codes]


def _likeness_across(rounds: pd.DataFrame, now: csr_array, then: csr_array) -> NDArray[np.float64]:
    """[B] each message's mean cosine with what other games had before theirs, at the same point."""

    def totals(*same: str) -> NDArray[np.float64]:
        """[2, B] the sum of those cosines over a group of rounds, and the group's size."""
        group = rounds.groupby([*_PLAYERS, *same], observed=True).ngroup().to_numpy()
        members = csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
        entries, sums = now.tocoo(), members @ then
        sums.sort_indices()
        terms = entries.data * sums[group[entries.row], entries.col] if entries.nnz else None
        return np.stack([np.bincount(entries.row, terms, len(group)), np.bincount(group)[group]])

    total, count = totals("picture", "repetition") - totals("picture", "repetition", "game")
    return total.clip(min=0) / np.where(count > 0, count, np.nan)
