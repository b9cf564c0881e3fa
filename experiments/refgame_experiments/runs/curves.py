"""The curves of a run of games, drawn from its `results.json` alone."""

import math
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from refgame_experiments.render.outputs import Plot
from refgame_experiments.render.plotting import COLOURS, legend_above, literal, panels
from refgame_experiments.runs.flags import flags
from refgame_experiments.runs.messages import MEASURES
from refgame_experiments.runs.tables import by_repetition

_PANELS = {"overall": "Accuracy (%)"} | MEASURES
_MARKERS = "osD^v"
_LABEL_WIDTH = 36
_LOWEST_TOP = 5
"""Of an axis, which would otherwise be in hundredths for a measure that stays at 0."""


def repetition_curves(results: Mapping[str, Any], label: Callable[[str], str] = str) -> Plot | None:
    """A panel for each measure, with a line for each speaker and for people. None outside games."""
    if not (curves := by_repetition(results)):
        return None
    figure, grid = panels(3, 2, size=(3.3, 2.5), sharex=True)
    grid[3].sharey(grid[4])
    grid.pop().remove()
    swap, colours = results["benchmark"].get("swap_after"), COLOURS[:-1]  # black is for people
    for axes, (measure, title) in zip(grid, _PANELS.items(), strict=True):
        for number, (name, curve) in enumerate(curves):
            turn, colour = divmod(number, len(colours))
            style = {"color": colours[colour], "marker": _MARKERS[turn % len(_MARKERS)]}
            if number == len(results["summary"]):
                style = {"color": COLOURS[-1], "marker": "x", "linestyle": "--"}
            repetitions = list(map(int, curve))
            mean, low, high = np.array([_estimate(own[measure]) for own in curve.values()]).T
            # A space first, as the legend leaves out a label that begins with an underscore.
            shown = " " + literal(textwrap.fill(label(name), _LABEL_WIDTH, max_lines=3))
            axes.plot(repetitions, mean, label=shown, markersize=4, **style)
            axes.fill_between(repetitions, low, high, color=style["color"], alpha=0.15, lw=0)
        if swap:
            axes.axvline(swap + 0.5, color="#999999", linestyle=":")
        axes.set_title(title, fontsize="medium")
        axes.set_xlabel("Repetition")
        axes.tick_params(labelbottom=True)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    for axes in grid[1:]:
        axes.set_ylim(0, max(axes.get_ylim()[1], _LOWEST_TOP))
    legend_above(figure, columns=3)
    note = "Bands are 95% intervals, which resample whole games."
    if "people" in results:
        listener = label(results["benchmark"]["listener"])
        note += f" People played with each other, and each speaker with the {listener} listener."
    note += " Partners change at the dotted line." * bool(swap)
    return Plot("Games by repetition", figure, note).flagged(list(map(label, flags(results))))


def _estimate(figure: Mapping[str, Any] | None) -> list[float]:
    unknown = [math.nan] * 3
    return [figure["mean"], *(figure["interval"] or unknown[1:])] if figure else unknown
