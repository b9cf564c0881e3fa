"""Named tables and plots, saved in every format that a paper needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
from matplotlib.figure import Figure

from refgame_experiments.table import Table

INDEX = "exhibits.json"
FORMAT = 1


@dataclass(frozen=True)
class Plot:
    title: str
    """The figure has no title of its own: a paper gives it a caption."""
    figure: Figure
    note: str = ""


class Saved(msgspec.Struct):
    """An exhibit as the index lists it. A plot has no table, and its picture is `NAME.png`."""

    name: str
    title: str
    note: str
    table: Table | None


class _Index(msgspec.Struct):
    format: int
    exhibits: list[Saved]


def save_exhibits(exhibits: Mapping[str, Table | Plot], folder: Path) -> None:
    """A table as NAME.md, .tex and .csv; a plot as NAME.png and .pdf; and an index, last."""
    saved = []
    for name, exhibit in exhibits.items():
        if isinstance(exhibit, Table):
            (folder / f"{name}.md").write_text(exhibit.markdown(), encoding="utf-8")
            (folder / f"{name}.tex").write_text(exhibit.latex(), encoding="utf-8")
            (folder / f"{name}.csv").write_bytes(exhibit.csv())
        else:
            exhibit.figure.savefig(folder / f"{name}.png", dpi=150)
            # Undated, so that equal results give equal files.
            exhibit.figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
        table = exhibit if isinstance(exhibit, Table) else None
        saved.append(Saved(name, exhibit.title, exhibit.note, table))
    (folder / INDEX).write_bytes(msgspec.json.encode(_Index(FORMAT, saved)))


def read_exhibits(folder: Path) -> list[Saved]:
    """What `save_exhibits` wrote, or nothing if it has not been there."""
    if not (folder / INDEX).exists():
        return []
    return msgspec.json.decode((folder / INDEX).read_bytes(), type=_Index).exhibits
