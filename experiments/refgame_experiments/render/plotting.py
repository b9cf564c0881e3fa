"""One look for every plot."""

from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#000000")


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
