"""Intervals and tests for means over rounds that are not independent.

Rounds share target pictures, seeds and, in a study, participants. The jackknife leaves out each
level of each such factor in turn. The factors' variances add up, less the noise that each of them
counts again (Cameron, Gelbach and Miller 2011), and Student's t allows for there being few seeds.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

CELLS = ("seed", "listener", "domain")
FACTORS = ("picture", "seed")
LEVEL = 0.95
_ROUNDING = 1e-12
# What weighs the same and what is resampled, as the arguments `cells` and `factors`.
RUN = CELLS, FACTORS
STUDY = ("seed", "listener", "round_id"), (*FACTORS, "participant")


class Estimate(NamedTuple):
    """`low` and `high` bound a 95% interval. They are NaN if the rounds cannot give one."""

    mean: float
    low: float
    high: float

    def times(self, factor: float) -> "Estimate":
        return Estimate(*(factor * value for value in self))

    def text(self, digits: int = 1, sign: str = "") -> str:
        mean, low, high = (f"{value:{sign}z.{digits}f}" for value in self)
        return mean if math.isnan(self.low) else f"{mean} [{low}, {high}]"


class Difference(NamedTuple):
    estimate: Estimate
    p: float
    """Two-sided, for a true difference of 0."""


def mean(
    rounds: pd.DataFrame,
    column: str,
    cells: Sequence[str] = CELLS,
    factors: Sequence[str] = FACTORS,
) -> Estimate:
    """The mean of `column`, with each combination of the columns `cells` weighing the same."""
    return _student(*_jackknife([rounds], column, cells, factors))


def percentage(
    rounds: pd.DataFrame,
    column: str = "correct",
    cells: Sequence[str] = CELLS,
    factors: Sequence[str] = FACTORS,
) -> Estimate:
    """`mean` for a column of truth values, with an interval that stays within 0 and 100.

    It is Wilson's, for as many independent rounds as would give the jackknife's variance.
    """
    share, variance, freedom = _jackknife([rounds], column, cells, factors)
    if math.isnan(variance):
        return Estimate(100 * share, math.nan, math.nan)
    count = float(len(rounds))
    if 0 < share < 1 and variance > 0:
        count = min(count, share * (1 - share) / variance)
    elif share in (0, 1):  # no round differs, so nothing shows how far rounds are independent
        count = rounds[factors[0]].nunique()
    pull = stdtrit(freedom, (1 + LEVEL) / 2) ** 2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return Estimate(100 * share, 100 * max(centre - reach, 0), 100 * min(centre + reach, 1))


def difference(
    first: pd.DataFrame,
    second: pd.DataFrame,
    column: str,
    cells: Sequence[str] = CELLS,
    factors: Sequence[str] = FACTORS,
) -> Difference:
    """The first's mean less the second's. A level is left out of both at once, which pairs them.

    If every level shows the same gap, there is no interval, and p is that of the sign test.
    """
    gap, variance, freedom = _jackknife([first, second], column, cells, factors)
    if variance < _ROUNDING**2:
        # Each of `freedom + 1` levels would have to fall on the same side by chance.
        p = 0.5**freedom if abs(gap) > _ROUNDING else 1.0
        return Difference(Estimate(round(gap, 12) + 0.0, math.nan, math.nan), p)
    p = 2 * stdtr(freedom, -abs(gap) / math.sqrt(variance))
    return Difference(_student(gap, variance, freedom), float(p))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected for their number, by Holm's step-down method. NaN stays NaN."""
    p = np.array(p_values, float)
    order = p.argsort()[: np.count_nonzero(~np.isnan(p))]
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return p.tolist()


def _student(value: float, variance: float, freedom: float) -> Estimate:
    reach = float(stdtrit(freedom, (1 + LEVEL) / 2)) * math.sqrt(variance)
    return Estimate(value, value - reach, value + reach)


def _jackknife(
    arms: Sequence[pd.DataFrame], column: str, cells: Sequence[str], factors: Sequence[str]
) -> tuple[float, float, float]:
    """The first arm's mean less any second's, its variance, and the degrees of freedom."""
    rounds = pd.concat([arm[list({column, *cells, *factors})] for arm in arms], ignore_index=True)
    values, cell = rounds[column].to_numpy(float), _codes(rounds, cells)
    in_arm = np.split(np.arange(len(rounds)), np.cumsum([len(arm) for arm in arms])[:-1])

    def leave_out(level: NDArray[np.int64]) -> NDArray[np.float64]:
        count = level.max() + 2  # the last leaves nothing out
        first, *others = (_means_without(values[r], cell[r], level[r], count) for r in in_arm)
        return first - sum(others)

    def variance_over(*names: str) -> tuple[float, int]:
        replicates = leave_out(_codes(rounds, names))[:-1]
        replicates = replicates[~np.isnan(replicates)]
        freedom = len(replicates) - 1
        return (float(replicates.var()) * freedom if freedom > 0 else math.nan), freedom

    value = float(leave_out(np.zeros(len(rounds), np.int64))[-1])
    main, *crossed = factors
    variance, freedom = variance_over(main)
    doubts = [variance / freedom] if variance > _ROUNDING**2 else []
    fewest = freedom
    for factor in crossed:
        own, own_freedom = variance_over(factor)
        if own_freedom > 0 and (excess := own - variance_over(main, factor)[0]) > _ROUNDING**2:
            variance, fewest = variance + excess, min(fewest, own_freedom)
            doubts.append(own / own_freedom)
    # A harmonic mean by variance. Satterthwaite's is too bold when a factor has few levels.
    return value, variance, max(variance / sum(doubts) if doubts else freedom, fewest, 1)


def _means_without(
    values: NDArray[np.float64], cell: NDArray[np.int64], level: NDArray[np.int64], levels: int
) -> NDArray[np.float64]:
    """[levels] the mean of the cells' means when each level's rounds are left out."""
    _, cell = np.unique(cell, return_inverse=True)
    totals, sizes = np.bincount(cell, values), np.bincount(cell)
    pairs, pair = np.unique(cell * levels + level, return_inverse=True)
    of_cell, of_level = np.divmod(pairs, levels)
    left = sizes[of_cell] - np.bincount(pair)
    after = (totals[of_cell] - np.bincount(pair, values)) / left.clip(min=1) * (left > 0)
    change = np.bincount(of_level, after - (totals / sizes)[of_cell], levels)
    cells_left = len(sizes) - np.bincount(of_level, left == 0, levels)
    return ((totals / sizes).sum() + change) / np.where(cells_left > 0, cells_left, np.nan)


def _codes(rounds: pd.DataFrame, columns: Sequence[str]) -> NDArray[np.int64]:
    if not columns:
        return np.zeros(len(rounds), np.int64)
    return np.asarray(rounds.groupby(list(columns), observed=True).ngroup(), np.int64)
