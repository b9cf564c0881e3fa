"""How sure each teacher is of each set of utterances, and how often it is right."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct
from scipy.special import softmax
from scipy.stats import entropy, mannwhitneyu

from refgame_experiments import statistics
from refgame_experiments.pragmatics.config import DA
from refgame_experiments.pragmatics.probes import CAPTIONS, DRIFTED, ENGLISH, RANDOM
from refgame_experiments.statistics import Estimate

BINS = 10


class Bin(Struct):
    """The rounds whose confidence fell into one tenth of the scale, in percent."""

    share: float
    confidence: float
    accuracy: float


class Hearing(Struct):
    """One listener and one set of utterances. Entropy is 1 for a uniform guess."""

    listener: str
    utterances: str
    seeds: int
    distinct: int
    accuracy: Estimate
    confidence: float
    calibration_error: float
    entropy: Estimate
    entropy_less_da: Estimate | None
    auroc: float | None
    """How often one of these rounds has a higher entropy than a round with its caption."""
    reliability: list[Bin]


def uncertainty_columns(scores: Sequence[Any]) -> dict[str, Any]:
    """Scores [B, K] -> each round's `entropy` to base K, and the `confidence` in its choice."""
    probabilities = softmax(np.array(scores, float), axis=1)
    return {
        "entropy": entropy(probabilities, base=probabilities.shape[1], axis=1),
        "confidence": probabilities.max(axis=1),
    }


def hearings(rounds: pd.DataFrame, teachers: Sequence[str]) -> Iterator[Hearing]:
    heard = dict(iter(rounds.groupby(["speaker", "listener"], observed=True)))
    for name in (CAPTIONS, RANDOM, ENGLISH, *(DRIFTED + teacher for teacher in teachers)):
        # These two sets are samples of what could be said, so their utterances are resampled too.
        factors = (*statistics.FACTORS, *(["utterance"] if name in (RANDOM, ENGLISH) else []))
        for listener in teachers:
            if (own := heard.get((name, listener))) is None:
                continue
            gap = auroc = None
            if listener != DA and DA in teachers:
                gap = statistics.difference(
                    own, heard[name, DA], "entropy", factors=factors
                ).estimate
            if name != CAPTIONS:
                usual = heard[CAPTIONS, listener].entropy
                auroc = float(mannwhitneyu(own.entropy, usual).statistic) / (len(own) * len(usual))
            by_seed = [seed for _, seed in own.groupby("seed")]
            yield Hearing(
                listener=listener,
                utterances=name,
                seeds=len(by_seed),
                distinct=own.utterance.nunique(),
                accuracy=statistics.percentage(own, factors=factors),
                confidence=100 * float(np.mean([seed.confidence.mean() for seed in by_seed])),
                calibration_error=float(np.mean([calibration_error(seed) for seed in by_seed])),
                entropy=statistics.mean(own, "entropy", factors=factors),
                entropy_less_da=gap,
                auroc=auroc,
                reliability=reliability(own),
            )


def reliability(rounds: pd.DataFrame) -> list[Bin]:
    bins = rounds.groupby((rounds.confidence * BINS).astype(int).clip(upper=BINS - 1))
    return [
        Bin(
            *(100 * float(x) for x in (len(b) / len(rounds), b.confidence.mean(), b.correct.mean()))
        )
        for _, b in bins
    ]


def calibration_error(rounds: pd.DataFrame) -> float:
    """The expected calibration error, in points."""
    return sum(b.share / 100 * abs(b.confidence - b.accuracy) for b in reliability(rounds))
