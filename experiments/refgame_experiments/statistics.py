"""Intervals and tests for means over rounds that are not independent.

Rounds share *factors*: target pictures or games, seeds and, in a study, participants. A jackknife
leaves out each level of each factor in turn. The factors' variances add up, less the noise that
each of them counts again (Cameron, Gelbach and Miller 2011), and give Student's interval. A few
seeds that agree by chance would hide how far seeds differ, so no interval is narrower than
Student's over the seeds alone, or over the participants alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from refgame_env.support.errors import RefgameError
from refgame_experiments.table import number

CELLS = ("seed", "listener", "domain")
POOLED = ("seed",)
"""As `cells`: each of a seed's rounds weighs the same."""
FACTORS = ("picture", "seed")
LEVEL = 0.95
_ROUNDING = 1e-12
# What weighs the same and what is resampled, as the arguments `cells` and `factors`.
RUN = CELLS, None
STUDY = ("seed", "listener", "round_id"), (*FACTORS, "participant")


class Estimate(NamedTuple):
    """`low` and `high` bound a 95% interval. They are NaN if the rounds cannot give one."""

    mean: float
    low: float
    high: float

    def in_points(self) -> "Estimate":
        """A difference between two shares, as percentage points, within what it can be."""
        return Estimate(*(100 * np.clip(self, -1, 1)).tolist())

    def text(self, digits: int = 1, sign: str = "") -> str:
        mean, low, high = (number(value, digits, sign) for value in self)
        return mean if math.isnan(self.low) else f"{mean} [{low}, {high}]"


class Difference(NamedTuple):
    estimate: Estimate
    p: float
    """Two-sided, for a true difference of 0."""


class _Spread(NamedTuple):
    variance: float
    """NaN if there is only one level to leave out."""
    freedom: float


def factors_of(rounds: pd.DataFrame) -> tuple[str, ...]:
    """What is resampled by default: whole games if there are any, or else target pictures."""
    has_games = "game" in rounds and rounds["game"].notna().all()
    return ("game", "seed") if has_games else FACTORS


def mean(
    rounds: pd.DataFrame,
    column: str,
    cells: Sequence[str] = CELLS,
    factors: Sequence[str] | None = None,
) -> Estimate:
    """The mean of `column`, with each combination of the columns `cells` weighing the same."""
    return _student(*_jackknife([rounds], column, cells, factors or factors_of(rounds)))


def percentage(
    rounds: pd.DataFrame,
    column: str = "correct",
    cells: Sequence[str] = CELLS,
    factors: Sequence[str] | None = None,
) -> Estimate:
    """`mean` for a column of truth values, with an interval that stays within 0 and 100.

    It is Wilson's, for as many independent rounds as would give the jackknife's variance.
    """
    factors = factors or factors_of(rounds)
    share, [(variance, freedom), *alone] = _jackknife([rounds], column, cells, factors)
    if math.isnan(variance):
        return Estimate(100 * share, math.nan, math.nan)
    count = float(len(rounds))
    if 0 < share < 1 and variance > 0:
        count = min(count, share * (1 - share) / variance)
    elif share in (0, 1):  # no round differs, so nothing shows how far rounds are independent
        count = rounds[factors[0]].nunique()
    pull = _t(freedom) ** 2 / count
    if 0 < share < 1:
        pull = max([pull, *(_t(f) ** 2 * v / (share * (1 - share)) for v, f in alone)])
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return Estimate(100 * share, 100 * max(centre - reach, 0), 100 * min(centre + reach, 1))


def difference(
    first: pd.DataFrame,
    second: pd.DataFrame,
    column: str,
    cells: Sequence[str] = CELLS,
    factors: Sequence[str] | None = None,
) -> Difference:
    """The first's mean less the second's. A level is left out of both at once, which pairs them.

    If every level shows the same gap, there is no interval, and p is that of the sign test.
    """
    gap, spreads = _jackknife([first, second], column, cells, factors or factors_of(first))
    variance, freedom = spreads[0]
    if variance < _ROUNDING**2:
        # Each of `freedom + 1` levels would have to fall on the same side by chance.
        p = 0.5**freedom if abs(gap) > _ROUNDING else 1.0
        return Difference(Estimate(round(gap, 12) + 0.0, math.nan, math.nan), p)
    p = np.max([2 * stdtr(f, -abs(gap) / math.sqrt(v)) for v, f in spreads])
    return Difference(_student(gap, spreads), float(p))


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values corrected for their number, by Holm's step-down method. NaN stays NaN."""
    p = np.array(p_values, float)
    order = p.argsort()[: np.count_nonzero(~np.isnan(p))]
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return p.tolist()


def _student(value: float, spreads: Sequence[_Spread]) -> Estimate:
    reach = float(np.max([_t(freedom) * math.sqrt(variance) for variance, freedom in spreads]))
    return Estimate(value, value - reach, value + reach)


def _t(freedom: float) -> float:
    return float(stdtrit(freedom, (1 + LEVEL) / 2))


def _jackknife(
    sides: Sequence[pd.DataFrame], column: str, cells: Sequence[str], factors: Sequence[str]
) -> tuple[float, list[_Spread]]:
    """The first side's mean less any second's, and its spread in all and by each later factor."""
    rounds = pd.concat(
        [side[list({column, *cells, *factors})] for side in sides], ignore_index=True
    )
    if rounds.empty:
        raise RefgameError("there are no rounds to take a mean of")
    values, cell = rounds[column].to_numpy(float), _codes(rounds, cells)
    on_side = np.split(np.arange(len(rounds)), np.cumsum([len(side) for side in sides])[:-1])

    def leave_out(level: NDArray[np.int64]) -> NDArray[np.float64]:
        count = level.max() + 2  # the last leaves nothing out
        first, *others = (_means_without(values[r], cell[r], level[r], count) for r in on_side)
        return first - sum(others)

    def spread_over(*names: str) -> _Spread:
        replicates = leave_out(_codes(rounds, names))[:-1]
        replicates = replicates[~np.isnan(replicates)]
        freedom = len(replicates) - 1
        return _Spread(float(replicates.var()) * freedom if freedom > 0 else math.nan, freedom)

    value = float(leave_out(np.zeros(len(rounds), np.int64))[-1])
    main, *crossed = factors
    variance, freedom = spread_over(main)
    alone = {factor: own for factor in crossed if (own := spread_over(factor)).freedom > 0}
    doubts = [variance / freedom] if variance > _ROUNDING**2 else []
    fewest = freedom
    for factor, own in alone.items():
        if (excess := own.variance - spread_over(main, factor).variance) > _ROUNDING**2:
            variance, fewest = variance + excess, min(fewest, own.freedom)
            doubts.append(own.variance / own.freedom)
    # A harmonic mean by variance. Satterthwaite's is too bold when a factor has few levels.
    whole = _Spread(variance, max(variance / sum(doubts) if doubts else freedom, fewest, 1))
    return value, [whole, *(own for own in alone.values() if own.variance > _ROUNDING**2)]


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
