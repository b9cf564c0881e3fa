"""The listener-by-domain matrices as one picture."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

_PANELS_PER_ROW, _TITLE_WIDTH = 3, 32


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
