"""How far a mean could be off, when its rounds share pictures, seeds or participants.

The jackknife leaves out each level of each such factor in turn. The factors' variances add up,
less the noise that each of them counts again (Cameron, Gelbach and Miller 2011).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from refgame_env.support.errors import RefgameError

ROUNDING = 1e-12


class Spread(NamedTuple):
    variance: float
    """NaN if there is only one level to leave out."""
    freedom: float


def jackknife(
    arms: Sequence[pd.DataFrame], column: str, cells: Sequence[str], factors: Sequence[str]
) -> tuple[float, list[Spread]]:
    """The first arm's mean less any second's, and its spread: in all, then by each later factor."""
    rounds = pd.concat([arm[list({column, *cells, *factors})] for arm in arms], ignore_index=True)
    if rounds.empty:
        raise RefgameError("there are no rounds to take a mean of")
    values, cell = rounds[column].to_numpy(float), _codes(rounds, cells)
    in_arm = np.split(np.arange(len(rounds)), np.cumsum([len(arm) for arm in arms])[:-1])

    def leave_out(level: NDArray[np.int64]) -> NDArray[np.float64]:
        count = level.max() + 2  # the last leaves nothing out
        first, *others = (_means_without(values[r], cell[r], level[r], count) for r in in_arm)
        return first - sum(others)

    def spread_over(*names: str) -> Spread:
        replicates = leave_out(_codes(rounds, names))[:-1]
        replicates = replicates[~np.isnan(replicates)]
        freedom = len(replicates) - 1
        return Spread(float(replicates.var()) * freedom if freedom > 0 else math.nan, freedom)

    value = float(leave_out(np.zeros(len(rounds), np.int64))[-1])
    main, *crossed = factors
    variance, freedom = spread_over(main)
    alone = {factor: own for factor in crossed if (own := spread_over(factor)).freedom > 0}
    doubts = [variance / freedom] if variance > ROUNDING**2 else []
    fewest = freedom
    for factor, own in alone.items():
        if (excess := own.variance - spread_over(main, factor).variance) > ROUNDING**2:
            variance, fewest = variance + excess, min(fewest, own.freedom)
            doubts.append(own.variance / own.freedom)
    # A harmonic mean by variance. Satterthwaite's is too bold when a factor has few levels.
    whole = Spread(variance, max(variance / sum(doubts) if doubts else freedom, fewest, 1))
    return value, [whole, *(own for own in alone.values() if own.variance > ROUNDING**2)]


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
