"""Figures that run over adaptation steps, each with a table of its values."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import HUMAN, groups
from refgame_experiments.render.outputs import Plot
from refgame_experiments.statistics import Estimate
from refgame_experiments.table import MISSING, Table

Curve = Mapping[int, Estimate]

FEWEST = 30
"""A step with fewer utterances than this, per seed, is left out."""
BANDS = "Bands and brackets are 95% intervals."
SURVIVORS = "A step holds only the rounds that were still being steered."


def by_step(steps: pd.DataFrame) -> dict[int, pd.DataFrame]:
    """The steps that have enough rows."""
    enough = FEWEST * max(steps["seed"].nunique(), 1)
    kept = {step: rows for step, rows in groups(steps, "step").items() if len(rows) >= enough}
    if max(kept, default=0) < 1:
        raise NotApplicable(f"too few rounds were steered: a step needs {FEWEST} per seed")
    return kept


def hardest(rounds: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The out-of-domain rounds, which the authors' notebooks study, if there are any."""
    outside = rounds[rounds["scope"] == "OOD"]
    return (outside, "Out-of-domain rounds.") if len(outside) else (rounds, "All rounds.")


def curve(
    steps: Mapping[int, pd.DataFrame], measure: Callable[[pd.DataFrame], Estimate | None]
) -> Curve:
    """`measure` at each step at which it gives something."""
    return {step: value for step, rows in steps.items() if (value := measure(rows)) is not None}


def draw(axes: Any, values: Curve, label: str | None = None, **style: Any) -> None:
    """A line in its band. People's value, if there is one, is a dashed level of the same colour."""
    steps = [step for step in values if step != HUMAN]
    mean, low, high = ([values[step][field] for step in steps] for field in range(3))
    [line] = axes.plot(steps, mean, marker="o", markersize=2.5, label=label, **style)
    axes.fill_between(steps, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    if HUMAN in values:
        level(axes, values[HUMAN].mean, "People", line.get_color())
    step_axis(axes)


def level(axes: Any, value: float, label: str, colour: str = "#555555") -> None:
    axes.axhline(value, color=colour, linestyle="--", linewidth=1, label=label)


def from_zero(axes: Any) -> None:
    """Start the scale at 0, with a margin above the data that suits the longer axis."""
    axes.update_datalim([(0, 0)], updatex=False)
    axes.autoscale_view()
    axes.set_ylim(bottom=0)


def step_axis(axes: Any, label: str = "Adaptation step") -> None:
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 4, 5, 10]))


def landmarks(steps: Collection[int]) -> list[int]:
    """The first few steps, then ever fewer, so that a table of them stays short."""
    last = max(steps)
    return [s for s in steps if s <= 4 or s == last or s.bit_count() == 1 or s in (6, 12)]


def values_table(
    plot: Plot, steps: Mapping[int, pd.DataFrame], columns: Mapping[str, Curve], digits: int
) -> Table:
    """Columns whose name starts with "Change" are signed."""
    rows = [
        [
            step_name(step),
            f"{len(steps[step]):,}",
            *(
                values[step].text(digits, "+" * name.startswith("Change"))
                if step in values
                else MISSING
                for name, values in columns.items()
            ),
        ]
        for step in landmarks(steps)
    ]
    return Table(f"{plot.title}, in numbers", ["Step", "Count", *columns], rows, plot.note)


def step_name(step: int) -> str:
    return "People" if step == HUMAN else str(step)
