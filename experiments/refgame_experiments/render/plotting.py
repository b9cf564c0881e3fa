"""One look for every plot, and the plots of a run's accuracies and training."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#000000")
_PANELS_PER_ROW, _TITLE_WIDTH, _LABEL_WIDTH = 3, 26, 22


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
    # Anchored, since an "outside" legend follows a picture that grows, onto the flags above it.
    legend = figure.legend(
        *entries, loc="upper center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False
    )
    below = legend.get_window_extent().y0 / figure.bbox.height
    figure.get_layout_engine().set(rect=(0, 0, 1, below))  # type: ignore[union-attr, call-arg]


def legend_beside(figure: Figure, title: str | None = None) -> None:
    """The first panel's legend, on the right, with what was drawn last at the top."""
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, title=title, loc="outside right center", frameon=False, reverse=True)


def literal(text: str) -> str:
    """A user's text as a label, which matplotlib would otherwise read as mathematics."""
    return text.replace("$", r"\$")


def save_heatmap(summary: Mapping[str, Any], path: Path) -> None:
    matrix = next(iter(summary.values()))["matrix"]
    listeners = [_wrapped(name, _LABEL_WIDTH) for name in matrix]
    domains = [_wrapped(name, _LABEL_WIDTH, lines=1) for name in next(iter(matrix.values()))]
    columns, rows = min(len(summary), _PANELS_PER_ROW), math.ceil(len(summary) / _PANELS_PER_ROW)
    width = max(0.55 * len(domains), 2.4) + 0.5  # a panel is at least as wide as its title
    margin = 1.6 + 0.085 * min(max(map(len, listeners)), _LABEL_WIDTH)
    size = columns * width + margin, rows * (0.55 * len(listeners) + 1.9)
    figure = Figure(figsize=size, layout="constrained")
    for panel, (speaker, figures) in enumerate(summary.items()):
        axes = figure.add_subplot(rows, columns, panel + 1)
        values = np.array([[c["mean"] for c in row.values()] for row in figures["matrix"].values()])
        image = axes.imshow(values, vmin=0, vmax=100, cmap="Blues", aspect="auto")
        for (y, x), value in np.ndenumerate(values):
            colour = "white" if value > 55 else "black"
            axes.text(x, y, f"{value:.0f}", ha="center", va="center", color=colour)
        axes.set_title(_wrapped(speaker, _TITLE_WIDTH), parse_math=False)
        axes.set_xticks(range(len(domains)), domains, rotation=35, ha="right", parse_math=False)
        axes.set_yticks(range(len(listeners)), listeners, parse_math=False)
        axes.tick_params(length=0, labelleft=panel % columns == 0)
        axes.spines[:].set_visible(False)
    figure.supxlabel("The round's domain", fontsize="medium")
    figure.supylabel("Listener", fontsize="medium")
    figure.colorbar(image, ax=figure.axes, label="Accuracy (%)", shrink=0.8)
    figure.savefig(path, dpi=130)


def accuracy_bars(summary: Mapping[str, Any], chance: float) -> Figure:
    """Each speaker's overall accuracy with its interval, beside chance and any people's."""
    names = [_wrapped(name, _TITLE_WIDTH) for name in summary]
    row_height = 0.25 + 0.17 * max(len(name.splitlines()) for name in names)
    figure, [axes] = panels(size=(6.5, 1.1 + row_height * len(names)))
    for row, figures in enumerate(summary.values()):
        mean, interval = figures["overall"]["mean"], figures["overall"].get("interval")
        axes.barh(row, mean, 0.6, color=COLOURS[5])
        if interval:
            axes.plot(interval, [row, row], "|-", color=COLOURS[-1])
        axes.text(103, row, f"{mean:.1f}", va="center")
    axes.axvline(chance, color=COLOURS[6], linestyle=":", label=f"Chance: {chance:.1f}")
    if people := next((own["people"] for own in summary.values() if own.get("people")), None):
        label = f"People with each other: {people['mean']:.1f}"
        axes.axvline(people["mean"], color=COLOURS[1], linestyle="--", label=label)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlim=(0, 101), ylim=(len(names) - 0.5, -0.5), xlabel="Accuracy (%), with 95% interval")
    axes.grid(visible=False)
    legend_above(figure)
    return figure


def training_curves(curves: Mapping[int, Mapping[str, Any]]) -> Figure:
    """One stage's loss and validation score for each seed, with the chosen epoch ringed."""
    first, titles = next(iter(curves.values())), {"loss": "Training loss"}
    if first["validation"]:
        titles["validation"] = f"Validation {literal(first['measure'])}"
    figure, grid = panels(len(titles), size=(2.3, 2))
    for axes, (column, title) in zip(grid, titles.items(), strict=True):
        for seed, curve in curves.items():
            values, chosen = curve[column], curve["chosen_epoch"]
            [line] = axes.plot(range(1, len(values) + 1), values, ".-", label=f"Seed {seed}")
            axes.plot(chosen + 1, values[chosen], "o", ms=10, mfc="none", c=line.get_color())
        axes.set_title(title, fontsize="medium")
        axes.set_xlabel("Epoch")
        axes.margins(0.1)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    if 1 < len(curves) <= len(COLOURS):
        legend_above(figure)
    return figure


def _wrapped(name: str, width: int, lines: int = 3) -> str:
    """An agent's name breaks before its options, and between them."""
    spaced = name.replace("[", " [", 1).replace(",", ", ")
    parts = textwrap.wrap(spaced, width, break_on_hyphens=False)
    return "\n".join(parts[:lines]) + "…" * (len(parts) > lines)
