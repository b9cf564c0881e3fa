"""Figures 3 and 6: the size and variety of the vocabulary over steps."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import pandas as pd

from refgame_experiments import statistics
from refgame_experiments.analyses import curves
from refgame_experiments.analyses.frames import groups, shuffled
from refgame_experiments.analyses.words import words_of
from refgame_experiments.render.outputs import Outputs, Plot
from refgame_experiments.render.plotting import legend_above, panels
from refgame_experiments.statistics import POOLED, Estimate

_FEWEST_SAMPLES = 4


class Ratio(NamedTuple):
    title: str
    unit: str
    segment: int
    """How many units each equal sample has."""
    digits: int


PER_UTTERANCE = Ratio("Figure 3: type-utterance ratio", "utterance", 50, digits=3)
PER_TOKEN = Ratio("Figure 6: type-token ratio", "token", 500, digits=4)


def variety(steps: pd.DataFrame, ratio: Ratio) -> Outputs:
    steps, scope = curves.hardest(steps)
    kept = curves.by_step(steps)
    equal = f"Samples of {ratio.segment} {ratio.unit}s"
    columns = {
        "As in the paper": curves.curve(kept, partial(_whole, ratio=ratio)),
        equal: curves.curve(kept, partial(_segmental, ratio=ratio)),
    }
    columns = {name: values for name, values in columns.items() if values}
    figure, grid = panels(len(columns), sharex=True)
    for axes, (name, values) in zip(grid, columns.items(), strict=True):
        curves.draw(axes, values, "Speaker")
        axes.set_title(name, fontsize="medium")
        curves.from_zero(axes)
    grid[0].set_ylabel(f"Types per {ratio.unit}")
    legend_above(figure)
    plot = Plot(
        ratio.title,
        figure,
        f"{scope} {curves.SURVIVORS} The paper's ratio rises by itself as they become fewer, so "
        f"it is also averaged over equal samples, in which no round comes twice, for as long "
        f"as a step fills {_FEWEST_SAMPLES} of them. {curves.BANDS}",
    )
    return {"": plot, "values": curves.values_table(plot, kept, columns, ratio.digits)}


def _whole(rows: pd.DataFrame, ratio: Ratio) -> Estimate:
    """The mean over seeds. It has no interval, as it depends on the number of rows."""
    seeds = [_types_per_unit(_units(seed, ratio)) for seed in groups(rows, "seed").values()]
    return Estimate(pd.Series(seeds).mean(), math.nan, math.nan)


def _segmental(rows: pd.DataFrame, ratio: Ratio) -> Estimate | None:
    samples = []
    for seed, said in groups(rows, "seed").items():
        units = _units(shuffled(said.sort_values("round_id")).drop_duplicates("round_id"), ratio)
        if len(units) < _FEWEST_SAMPLES * ratio.segment:
            return None
        for end in range(ratio.segment, len(units) + 1, ratio.segment):
            samples.append((seed, end, _types_per_unit(units[end - ratio.segment : end])))
    frame = pd.DataFrame(samples, columns=["seed", "sample", "ratio"])
    return statistics.mean(frame, "ratio", POOLED, ("sample", "seed"))


def _units(rows: pd.DataFrame, ratio: Ratio) -> list[tuple[str, ...]]:
    utterances = [words_of(text) for text in rows["utterance"].tolist()]
    return [(word,) for word in chain(*utterances)] if ratio is PER_TOKEN else utterances


def _types_per_unit(units: Sequence[tuple[str, ...]]) -> float:
    return len(set().union(*units)) / len(units) if units else math.nan
