"""Table 5: utterances against what people said in the target's chain, by pycocoevalcap."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pycocoevalcap.bleu.bleu_scorer import BleuScorer
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from refgame_experiments import statistics
from refgame_experiments.analyses.cells import INTERVALS, PAPER, beside_paper, reported
from refgame_experiments.analyses.frames import by_speaker, groups, shuffled
from refgame_experiments.analyses.words import words_of
from refgame_experiments.statistics import POOLED
from refgame_experiments.table import Table

_ORDERS = 4
_METRICS = (*(f"BLEU-{n + 1}" for n in range(_ORDERS)), "ROUGE-L", "CIDEr")
_HEADLINE = ("BLEU-2", "ROUGE-L", "CIDEr")  # those of the paper's section 5.1
METHOD = (
    "The references are all that people said in the round's chain. A speaker's utterance is that "
    f"to one listener, drawn at random for each round. {INTERVALS}"
)


def with_references(rounds: pd.DataFrame, corpus: pd.DataFrame) -> pd.DataFrame:
    """One row for each speaker, seed and round, with its chain's utterances as `references`."""
    said = shuffled(rounds).drop_duplicates(["speaker", "seed", "round_id"]).sort_index()
    chain = said["round_id"].map(corpus["chain"])
    chains = corpus[corpus["chain"].isin(chain)].groupby("chain")["utterance"].agg(list)
    return said.assign(references=chain.map(chains))


def with_scores(said: pd.DataFrame) -> pd.DataFrame:
    """Adds a column for each metric, whose mean over a speaker's rounds in a seed is its score."""
    scored = []
    for rounds in by_speaker(said).values():
        for seed in groups(rounds, "seed").values():
            texts = [_spaced(text) for text in seed["utterance"]]
            references = [list(map(_spaced, chain)) for chain in seed["references"]]
            pairs = dict(enumerate(references)), {row: [text] for row, text in enumerate(texts)}
            others = (scorer.compute_score(*pairs)[1] for scorer in (Rouge(), Cider()))
            scores = zip(_METRICS, [*_bleu(texts, references), *others], strict=True)
            scored.append(seed.assign(**{name: 100 * column for name, column in scores}))
    return pd.concat(scored)


def generation_table(baseline: pd.DataFrame, theirs: Mapping[str, float]) -> Table:
    rows = [[name, score(baseline, name), reported(theirs, name)] for name in _METRICS]
    title = "Table 5: the baseline's utterances against people's"
    return beside_paper(title, ["Metric", "Score", PAPER], rows, METHOD)


def speakers_table(scored: pd.DataFrame) -> Table:
    rows = [
        [speaker, *(score(said, name) for name in _HEADLINE)]
        for speaker, said in by_speaker(scored).items()
    ]
    return Table(
        "Each speaker's utterances against people's", ["Speaker", *_HEADLINE], rows, METHOD
    )


def score(scored: pd.DataFrame, metric: str) -> str:
    return statistics.mean(scored, metric, POOLED).text()


def _spaced(text: str) -> str:
    return " ".join(words_of(text))


def _bleu(texts: Sequence[str], references: Sequence[list[str]]) -> NDArray[np.float64]:
    """[orders, rounds] the corpus's BLEU, plus each round's first-order influence on it.

    BLEU is no mean over rounds. These values have it as their mean, and give its interval.
    """
    scorer = BleuScorer(n=_ORDERS)
    for text, chain in zip(texts, references, strict=True):
        scorer.cook_append(text, chain)
    bleu, _ = scorer.compute_score(option="closest")
    matched, guessed, length = (
        np.array([counts[name] for counts in scorer.ctest], float)
        for name in ("correct", "guess", "testlen")
    )
    closest = np.array(
        [min(c["reflen"], key=lambda n: (abs(n - c["testlen"]), n)) for c in scorer.ctest], float
    )
    of_log = (_excess(matched) - _excess(guessed)).cumsum(axis=1) / np.arange(1, _ORDERS + 1)
    if 0 < length.sum() < closest.sum():  # the brevity penalty
        of_log += (closest.sum() / length.sum() * (_excess(length) - _excess(closest)))[:, None]
    return (np.array(bleu) * (1 + of_log)).T


def _excess(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far each round is above the mean of all, relative to that mean."""
    mean = counts.mean(axis=0)
    return (counts - mean) / np.where(mean > 0, mean, 1)
