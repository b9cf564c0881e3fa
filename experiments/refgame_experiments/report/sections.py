"""The report's tables, matrices and figures, as pieces of HTML."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from markupsafe import Markup
from PIL import Image

from refgame_experiments.render.outputs import SavedOutput, picture_of, read_outputs
from refgame_experiments.render.paths import map_texts
from refgame_experiments.render.plotting import training_curves
from refgame_experiments.run import Run
from refgame_experiments.runs.curves import repetition_curves
from refgame_experiments.runs.folder import ANALYSIS
from refgame_experiments.runs.summary import has_matrix
from refgame_experiments.runs.tables import run_tables
from refgame_experiments.table import Table
from refgame_experiments.web.pages import templates
from refgame_experiments.web.pictures import data_url, webp

Output = TypeVar("Output", Table, SavedOutput)

_SPREAD = re.compile(r"(?<=\d) (?=± \d|\[[-+]?\d)")
_WIDEST_FIGURE = 1800
_LONGEST_LABEL = 21


class Piece(NamedTuple):
    title: str
    """For the list of contents. Empty for a piece that belongs to the one before it."""
    html: Markup


class Section(NamedTuple):
    pieces: list[Piece]
    left_out: int
    """How many more there was no room for."""


def sections(run: Run, shorten: Callable[[str], str], room: int) -> dict[str, Section]:
    """Together they take at most `room` bytes. `shorten` takes the folders out of a text."""
    # The tables by listener and domain are the matrices, which get colours.
    tables = (t for t in run_tables(run.results) if not t.title.endswith("by the round's domain"))
    matrices = (
        Piece(speaker, _draw("matrix", speaker, figures["matrix"]))
        for speaker, figures in map_texts(shorten, run.results["summary"]).items()
        if has_matrix(figures)
    )
    outputs = [_shortened(output, shorten) for output in read_outputs(run.folder / ANALYSIS)]
    made = {
        "tables": _fit((_table(_shortened(table, shorten)) for table in tables), room // 5),
        "curves": _fit(_curves(run.results, shorten), room // 5),
        "matrices": _fit(matrices, room // 5),
        "training": _fit(_training(map_texts(shorten, run.stages)), room // 5),
    }
    room -= sum(len(piece.html.encode()) for section in made.values() for piece in section.pieces)
    return made | {"analysis": _fit(_analysis(outputs, run.folder / ANALYSIS, room // 2), room)}


def _shortened(output: Output, shorten: Callable[[str], str]) -> Output:
    return msgspec.convert(map_texts(shorten, msgspec.to_builtins(output)), type(output))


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


def _curves(results: Mapping[str, Any], shorten: Callable[[str], str]) -> Iterator[Piece]:
    if plot := repetition_curves(results, shorten):
        content = picture_of(plot.figure, format="png")
        with Image.open(io.BytesIO(content)) as picture:
            yield Piece(plot.title, _draw("plot", plot, data_url(content, "png"), *picture.size))


def _training(stages: Sequence[Mapping[str, Any]]) -> Iterator[Piece]:
    """A plot for each stage, with a line for each seed."""
    curves: dict[str, dict[int, Any]] = defaultdict(dict)
    for stage in stages:
        if stage["curve"]:
            curves[stage["name"]][stage["seed"]] = stage["curve"]
    for name, by_seed in curves.items():
        source = data_url(picture_of(training_curves(by_seed), format="png"), "png")
        epochs = {
            seed: f"{curve['chosen_epoch'] + 1} of {len(curve['loss'])}"
            for seed, curve in by_seed.items()
        }
        yield Piece(name, _draw("curves", name, source, epochs))


def _analysis(
    outputs: Sequence[SavedOutput], folder: Path, room_for_figures: int
) -> Iterator[Piece]:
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
    widths = [max(len(row[n]) for row in (table.header, *table.rows)) for n in range(words)]
    return Piece(table.title, _draw("table", table, rows, widths, spreads, _characters(table)))


def _characters(table: Table) -> int:
    """How many a row needs if long labels wrap, and a spread goes below its figure."""
    needed = 0
    for column, (name, *cells) in enumerate(zip(table.header, *table.rows, strict=True)):
        if column < table.text_columns:
            needed += min(max(map(len, [name, *cells])), _LONGEST_LABEL) + 2
        else:
            parts = [*name.split(), *(part for cell in cells for part in _SPREAD.split(cell, 1))]
            needed += max(map(len, parts), default=0) + 1
    return needed


def _draw(macro: str, *arguments: Any) -> Markup:
    return getattr(templates.get_template("report/pieces.html").module, macro)(*arguments)
