"""One look for every plot, and the heatmap of a run's matrices."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

# Okabe and Ito's, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#000000")
_PANELS_PER_ROW, _TITLE_WIDTH = 3, 32


def panels(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (3.6, 2.8), **options: Any
) -> tuple[Figure, list[Any]]:
    """A figure and its axes, row by row. `size` is one panel's; `options` go to `subplots`."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in grid:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        axes.grid(axis="y", color="#E5E5E5")
    return figure, grid


def legend_above(figure: Figure, columns: int = 4) -> None:
    """The first panel's legend, for them all, where it hides no data."""
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=columns, frameon=False)


def legend_beside(figure: Figure, title: str | None = None) -> None:
    """The first panel's legend, on the right, with what was drawn last at the top."""
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, title=title, loc="outside right center", frameon=False, reverse=True)


def literal(text: str) -> str:
    """A user's text as a label, which matplotlib would otherwise read as mathematics."""
    return text.replace("$", r"\$")


def save_heatmap(summary: Mapping[str, Any], path: Path) -> None:
    matrix = next(iter(summary.values()))["matrix"]
    listeners, domains = list(matrix), list(next(iter(matrix.values())))
    columns, rows = min(len(summary), _PANELS_PER_ROW), math.ceil(len(summary) / _PANELS_PER_ROW)
    size = columns * (0.55 * len(domains) + 0.9) + 1.2, rows * (0.5 * len(listeners) + 1.5)
    figure = Figure(figsize=size, layout="constrained")
    for panel, (speaker, figures) in enumerate(summary.items()):
        axes = figure.add_subplot(rows, columns, panel + 1)
        values = np.array([[c["mean"] for c in row.values()] for row in figures["matrix"].values()])
        image = axes.imshow(values, vmin=0, vmax=100, cmap="Blues", aspect="auto")
        for (y, x), value in np.ndenumerate(values):
            colour = "white" if value > 55 else "black"
            axes.text(x, y, f"{value:.0f}", ha="center", va="center", color=colour)
        title = textwrap.fill(speaker.replace("[", " [", 1), _TITLE_WIDTH, break_on_hyphens=False)
        axes.set_title(title, parse_math=False)
        axes.set_xticks(range(len(domains)), domains, rotation=35, ha="right", parse_math=False)
        axes.set_yticks(range(len(listeners)), listeners, parse_math=False)
        axes.tick_params(length=0, labelleft=panel % columns == 0)
        axes.spines[:].set_visible(False)
    figure.supxlabel("The round's domain", fontsize="medium")
    figure.supylabel("Listener", fontsize="medium")
    figure.colorbar(image, ax=figure.axes, label="Accuracy (%)", shrink=0.8)
    figure.savefig(path, dpi=130)
