"""Utterances as words, and the words that belong to one domain."""

from functools import lru_cache
from statistics import fmean

import numpy as np
import pandas as pd

from refgame_env.game.vocabulary import tokenize
from refgame_experiments.analyses.config import NotApplicable


@lru_cache(maxsize=2**17)
def words_of(text: str) -> tuple[str, ...]:
    """Lower-case words and punctuation, split as the corpus was."""
    return tuple(word for chunk in text.split() for word in tokenize(chunk))


def owners_of_words(corpus: pd.DataFrame) -> dict[str, str]:
    """For each word that people used in one domain only, that domain."""
    if corpus["domain"].nunique() < 2:
        raise NotApplicable("the dataset has one domain, so no word is specific to a domain")
    used = corpus[["domain"]].assign(word=corpus["utterance"].map(words_of)).explode("word")
    specific = used.dropna().drop_duplicates().drop_duplicates("word", keep=False)
    return dict(zip(specific["word"], specific["domain"], strict=True))


def with_domain_words(said: pd.DataFrame, owners: dict[str, str]) -> pd.DataFrame:
    """Adds the percentage of each utterance's words that are specific to the round's domain
    (`image_words`) and, if the listener has one, to the listener's (`listener_words`)."""

    def percentage(text: str, domain: str) -> float:
        words = words_of(text)
        return 100 * fmean([owners.get(word) == domain for word in words]) if words else np.nan

    columns = {"image_words": "domain", "listener_words": "listener"}
    if (said["scope"] == "All").any():
        del columns["listener_words"]
    texts = said["utterance"].tolist()
    return said.assign(
        **{name: list(map(percentage, texts, said[of].tolist())) for name, of in columns.items()}
    )
