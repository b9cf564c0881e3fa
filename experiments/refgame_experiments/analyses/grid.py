"""Appendix A.4: accuracy over the steering rate and the number of steps allowed."""

from collections.abc import Mapping

import matplotlib
import numpy as np
import pandas as pd

from refgame_experiments import statistics
from refgame_experiments.analyses import curves
from refgame_experiments.analyses.cells import INTERVALS, PAPER, beside_paper, noted, reported
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import groups, steps_of
from refgame_experiments.render.outputs import Outputs, Plot
from refgame_experiments.render.plotting import legend_beside, panels
from refgame_experiments.runs import paper
from refgame_experiments.table import MISSING, Table

RATE_FACTORS = (0.1, 0.3, 1, 3, 10)
"""The grid's rates, as multiples of the run's."""


def grid(given: Conditions) -> Outputs:
    config, heard = given.run.config, {}
    most = config.overrides["steering.steps"]
    if most == 0:
        raise NotApplicable("the run allows no steering steps")
    if "game" in given.own:
        raise NotApplicable("in a game, what is said at one limit on steps changes later rounds")
    for factor in RATE_FACTORS:
        rate = float(f"{config.overrides['steering.rate'] * factor:.6g}")
        speaker = f"audience-aware[rate={rate}]"
        rounds = given.player.play(speaker, given.listener, "val", given.options.sample)
        steps = steps_of(rounds)
        heard[rate] = steps.assign(correct=given.player.understood(steps, "val"))
    note = f"audience-aware, {given.describe(rounds, 'val')}"
    return noted(steering_grid(heard, most, given.theirs(paper.GRID_R)), note)


def at_each_limit(heard: pd.DataFrame, most: int) -> dict[int, pd.DataFrame]:
    """By the number of steps allowed: each round's row for the utterance that is then said.

    `heard` has a row for each step of each round, indexed by round. A speaker that is allowed
    fewer steps plans the same utterances and stops sooner, so one match serves every limit.
    """
    last = ~heard.index.duplicated(keep="last")
    return {
        limit: heard[(heard["step"] == limit) | (last & (heard["step"] < limit))]
        for limit in range(most + 1)
    }


def steering_grid(
    heard: Mapping[float, pd.DataFrame], most: int, theirs: Mapping[str, float]
) -> Outputs:
    """`heard` holds, by rate, every step's utterance and whether the listener was `correct`."""
    accuracy: dict[str, dict[float, curves.Curve]] = {}
    for rate, steps in heard.items():
        for scope, within in groups(steps, "scope").items():
            limits = at_each_limit(within, most)
            accuracy.setdefault(scope, {})[rate] = curves.curve(limits, statistics.percentage)

    figure, row = panels(len(accuracy), size=(3.9 if len(accuracy) > 1 else 5, 2.9))
    shades = matplotlib.colormaps["plasma"](np.linspace(0.85, 0, len(heard)))
    for axes, (scope, rates) in zip(row, accuracy.items(), strict=True):
        for (rate, values), shade in zip(rates.items(), shades, strict=True):
            axes.plot(
                list(values), [v.mean for v in values.values()], color=shade, label=f"{rate:g}"
            )
        curves.step_axis(axes, "Steps allowed")
        axes.set_title(f"{scope} rounds", fontsize="medium")
    row[0].set_ylabel("Accuracy (%)")
    legend_beside(figure, "Rate")
    plot = Plot("Appendix A.4: accuracy (%) by steering rate and steps", figure, "")

    *shown, last = curves.landmarks(range(most + 1))
    rows = [
        [scope, f"{rate:g}", *(f"{values[n].mean:.1f}" for n in shown), values[last].text()]
        for scope, rates in accuracy.items()
        for rate, values in rates.items()
    ]
    header = ["Rounds", "Rate", *map(str, shown), f"{last} steps"]
    note = f"A column for each limit on steps. {INTERVALS}"
    values_table = Table(f"{plot.title}, in numbers", header, rows, note, 2)
    return {"": plot, "values": values_table, "correlations": _correlations(accuracy, theirs)}


def _correlations(
    accuracy: Mapping[str, Mapping[float, curves.Curve]], theirs: Mapping[str, float]
) -> Table:
    columns = []
    for rates in accuracy.values():
        points = [(r, n, v.mean) for r, values in rates.items() for n, v in values.items() if n]
        columns.append(pd.DataFrame(points, columns=["rate", "steps", "y"]).corr()["y"])
    rows = [
        [
            setting,
            *(MISSING if np.isnan(r[setting]) else f"{r[setting]:.2f}" for r in columns),
            reported(theirs, setting),
        ]
        for setting in ("rate", "steps")
    ]
    return beside_paper(
        "Appendix A.4: Pearson's r between accuracy and each setting",
        ["Setting", *accuracy, PAPER],
        rows,
        "Over the grid's points with at least one step. It depends on the grid's range.",
    )
