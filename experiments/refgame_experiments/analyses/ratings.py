"""Age-of-acquisition ratings: reading a file of them, and rating utterances."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain
from math import isclose
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from simplemma import lemmatize

from refgame_env.data.diagnostics import Diagnostics, Place, quoted
from refgame_env.data.tables import DelimitedTable, find_column, read_text
from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.words import words_of

# Plain names, in order of preference. The first rating is Kuperman et al.'s.
_COLUMNS = {
    "Word": ["word"],
    "Rating.Mean or AoA": ["ratingmean", "aoakuplem", "aoakup", "aoa", "rating"],
}
_UNRATED = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SUMMARY = re.compile(r"((grand|sub) ?)?totals?:?|(sum|average|mean):?", re.IGNORECASE)
_OLDEST, _OLDEST_RATED = 100, 25  # the latter in Kuperman et al.'s file

_Rating = tuple[Place, str, float]


def read_ratings(path: Path | str) -> dict[str, float]:
    """Years, by lower-case word. A word that is rated twice gets the mean."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise RefgameError(f"cannot read the ratings in {path}: there is no such file")
    diagnostics = Diagnostics(path)
    table = DelimitedTable(read_text("", diagnostics), "", _COLUMNS, diagnostics)
    columns = [find_column(table.names, patterns)[0] for patterns in _COLUMNS.values()]
    rated = []
    for place, cells in table.rows():
        word, rating = (cells[column].strip() for column in columns)
        if word and _NUMBER.fullmatch(rating):
            rated.append((place, word, float(rating.replace(",", "."))))
        elif rating.lower() not in _UNRATED:
            cause = f"expected a word and its age in years, not {quoted(word)} and {quoted(rating)}"
            diagnostics.problem(cause, place)

    ages = defaultdict(list)
    for place, word, age in _without_summaries(rated):
        if age >= _OLDEST:
            diagnostics.problem(f"{quoted(word)} is not learnt at {age:g} years", place)
        ages[unicodedata.normalize("NFC", word.lower())].append(age)
    diagnostics.raise_problems()
    if not ages:
        raise RefgameError(f"{path} rates no word")
    return {word: fmean(values) for word, values in ages.items()}


def with_ages(said: pd.DataFrame, ratings: Mapping[str, float]) -> tuple[pd.DataFrame, str]:
    """Adds `age`, the mean rating of an utterance's words, and says how many have one."""
    utterances = [words_of(text) for text in said["utterance"].tolist()]
    counts = Counter(chain.from_iterable(utterances))
    words = [word for word in counts if any(map(str.isalpha, word))]
    forms = {word: word if word in ratings else lemmatize(word, "en").lower() for word in words}
    ages = {word: ratings[form] for word, form in forms.items() if form in ratings}
    if not ages:
        raise NotApplicable("no word of the utterances has a rating")
    rated = ([ages[word] for word in utterance if word in ages] for utterance in utterances)
    tokens = sum(counts[word] for word in ages) / sum(counts[word] for word in words)
    coverage = (
        f"A word takes its own rating or else its lemma's, which covers {tokens:.1%} of word "
        f"tokens and {len(ages) / len(words):.1%} of types."
    )
    return said.assign(age=[fmean(values) if values else np.nan for values in rated]), coverage


def _without_summaries(rated: list[_Rating]) -> list[_Rating]:
    """Drops a sheet's sums and means. "Total" is a word too, so the figure beside it decides."""
    rated = [row for row in rated if row[2] <= _OLDEST_RATED or not _SUMMARY.fullmatch(row[1])]
    end = len(rated)
    while end > 1 and _SUMMARY.fullmatch(rated[end - 1][1]):
        end -= 1
    total = sum(age for *_, age in rated[:end])
    return rated[:end] + [
        (place, word, age)
        for place, word, age in rated[end:]
        if not any(isclose(age, figure, abs_tol=0.006) for figure in (total, total / end))
    ]
