"""Age-of-acquisition ratings: reading a file of them, and rating utterances."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from simplemma import lemmatize

from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.words import words_of

# Without case or punctuation, in order of preference. The first is Kuperman et al.'s.
_RATING_COLUMNS = ("ratingmean", "aoakuplem", "aoakup", "aoa", "rating")
_UNRATED = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_AGE = re.compile(r"\d{1,2}([.,]\d*)?")


def read_ratings(path: Path | str) -> dict[str, float]:
    """Years, by lower-case word. A word that is rated twice gets the mean."""
    ages = defaultdict(list)
    for line, word, rating in _rows(Path(path).expanduser()):
        if rating.lower() in _UNRATED:
            continue
        if not (word and _AGE.fullmatch(rating)):
            raise RefgameError(
                f"{path}, line {line}: expected a word and its age in years, such as 4.5, "
                f"not {word[:40]!r} and {rating[:40]!r}"
            )
        ages[word.lower()].append(float(rating.replace(",", ".")))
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


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each row's line, word and rating."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise RefgameError(f"cannot read the ratings in {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise RefgameError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            for header in reader:  # titles may stand above it
                names = [re.sub(r"[\W_]", "", cell.lower()) for cell in header]
                if "word" in names and (found := [n for n in _RATING_COLUMNS if n in names]):
                    break
            else:
                continue
            for row in reader:
                cells = [cell.strip() for cell in row]
                if not any(cells) or row == header:
                    continue
                if len(cells) <= names.index(found[0]) or any(cells[len(names) :]):
                    raise csv.Error(f"it has {len(cells)} cells, and the header {len(names)}")
                by_name = dict(zip(names, cells, strict=False))
                yield reader.line_num, by_name.get("word", ""), by_name[found[0]]
            return
        except csv.Error as error:
            raise RefgameError(f"{path}, line {reader.line_num}: {error}") from None
    raise RefgameError(f"{path} needs a header with the columns Word and Rating.Mean (or AoA)")
