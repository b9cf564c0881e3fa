"""Figures as the text of a table's cells and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from refgame_experiments import statistics
from refgame_experiments.render.outputs import Outputs
from refgame_experiments.table import MISSING, Table

PAPER = "Paper"
INTERVALS = "Brackets hold 95% intervals."


def share(rounds: pd.DataFrame, column: str = "correct", pooled: bool = False) -> str:
    """The percentage of rounds in which `column` is true, with its interval."""
    cells = statistics.POOLED if pooled else statistics.CELLS
    return statistics.percentage(rounds, column, cells).text() if len(rounds) else MISSING


def gain(first: pd.DataFrame, second: pd.DataFrame) -> str:
    """The first's accuracy less the second's, in points, with its interval."""
    if first.empty or second.empty:
        return MISSING
    return statistics.difference(first, second, "correct").estimate.in_points().text(sign="+")


def reported(values: Mapping[str, float] | None, key: str) -> str:
    """One of the paper's figures, as it prints them."""
    return f"{values[key]:.2f}" if values and key in values else MISSING


def noted(outputs: Outputs | Table, rounds: str) -> Outputs:
    """Begins each note with the rounds that the output rests on."""
    named = Outputs({"": outputs}) if isinstance(outputs, Table) else outputs
    return {name: replace(e, note=f"{rounds} {e.note}".strip()) for name, e in named.items()}


def beside_paper(
    title: str,
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    note: str,
    text_columns: int = 1,
) -> Table:
    """A table without those of its columns of the paper's figures that are empty."""
    kept = [
        column
        for column, name in enumerate(header)
        if not name.startswith(PAPER) or any(row[column] != MISSING for row in rows)
    ]
    header, *rows = ([row[column] for column in kept] for row in (header, *rows))
    return Table(title, header, rows, note, text_columns)
