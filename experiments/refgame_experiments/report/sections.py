"""The report's tables, matrices and figures, as pieces of HTML."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup
from PIL import Image

from refgame_experiments.render.outputs import SavedOutput, read_outputs
from refgame_experiments.run import Run
from refgame_experiments.runs.folder import ANALYSIS
from refgame_experiments.runs.tables import run_tables
from refgame_experiments.table import Table
from refgame_experiments.web.pages import templates
from refgame_experiments.web.pictures import data_url, webp

_SPREAD = re.compile(r"(?<=\d) (?=± \d|\[[-+]?\d)")
_WIDEST_FIGURE = 1800


class Piece(NamedTuple):
    title: str
    """For the list of contents. Empty for a piece that belongs to the one before it."""
    html: Markup


class Section(NamedTuple):
    pieces: list[Piece]
    left_out: int
    """How many more there was no room for."""


def sections(run: Run, room: int) -> dict[str, Section]:
    """Together they take at most `room` bytes."""
    # The tables by listener are the matrices, which get colours.
    tables = (table for table in run_tables(run.results) if table.header[0] != "Listener")
    matrices = (
        Piece(speaker, _draw("matrix", speaker, figures["matrix"]))
        for speaker, figures in run.results["summary"].items()
    )
    return {
        "tables": _fit(map(_table, tables), room // 10),
        "matrices": _fit(matrices, room // 5),
        "analysis": _fit(_analysis(run.folder / ANALYSIS, room // 2), room * 7 // 10),
    }


def _fit(pieces: Iterable[Piece], room: int) -> Section:
    kept, left_out = [], 0
    for piece in pieces:
        size = len(piece.html.encode())
        if size <= room:
            kept.append(piece)
            room -= size
        else:
            left_out += 1
    return Section(kept, left_out)


def _analysis(folder: Path, room_for_figures: int) -> Iterator[Piece]:
    outputs = read_outputs(folder)
    plots = sum(output.table is None for output in outputs)
    for before, output in zip([None, *outputs], outputs, strict=False):
        if not output.table:
            yield _plot(output, folder / f"{output.name}.png", room_for_figures // plots)
        elif before and not before.table and output.title.startswith(f"{before.title}, "):
            # A figure's own numbers fold away under it.
            label = output.title.removeprefix(f"{before.title}, ")
            yield Piece("", _draw("folded", label, _table(output.table).html))
        else:
            yield _table(output.table)


def _plot(output: SavedOutput, path: Path, room: int) -> Piece:
    with Image.open(path) as picture:
        size, source = picture.size, data_url(path.read_bytes(), "png")
        if len(source) > room:
            source = data_url(webp(picture, _WIDEST_FIGURE))
    return Piece(output.title, _draw("plot", output, source, *size))


def _table(table: Table) -> Piece:
    """A figure's spread or interval is set apart from it, so that the figures stand out."""
    words = table.text_columns
    rows = [(row[:words], [_SPREAD.split(cell, 1) for cell in row[words:]]) for row in table.rows]
    columns = zip(*(figures for _, figures in rows), strict=True)
    spreads = [max(len("".join(cell[1:])) for cell in column) for column in columns]
    return Piece(table.title, _draw("table", table, rows, spreads))


def _draw(macro: str, *arguments: Any) -> Markup:
    return getattr(templates.get_template("report/pieces.html").module, macro)(*arguments)
