"""Named tables and plots, saved in every format that a paper needs."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import matplotlib
import msgspec
from matplotlib.figure import Figure

from refgame_env.support.errors import RefgameError
from refgame_experiments.table import Table

INDEX = "exhibits.json"
FORMAT = 1


@dataclass(frozen=True)
class Plot:
    title: str
    """The figure has no title of its own: a paper gives it a caption."""
    figure: Figure
    note: str = ""


Exhibits = dict[str, Table | Plot]


class Saved(msgspec.Struct):
    """An exhibit as the index lists it. A plot has no table, and its picture is `NAME.png`."""

    name: str
    title: str
    note: str
    table: Table | None


class _Index(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(le=FORMAT)]
    exhibits: list[Saved]


def save_exhibits(exhibits: Mapping[str, Table | Plot], folder: Path) -> None:
    """A table as NAME.md, .tex and .csv; a plot as NAME.png and .pdf; and an index, last."""
    for name, content in render_exhibits(exhibits).items():
        (folder / name).write_bytes(content)


def read_exhibits(folder: Path) -> list[Saved]:
    """What `save_exhibits` wrote, or nothing if it has not been there."""
    path = folder / INDEX
    try:
        return decode_index(path.read_bytes()) if path.exists() else []
    except msgspec.DecodeError as error:
        raise RefgameError(
            f"{path} is damaged, or from a later refgame ({error}); move {folder} away"
        ) from None


def render_exhibits(exhibits: Mapping[str, Table | Plot]) -> dict[str, bytes]:
    """The files that `save_exhibits` writes, by name."""
    files, saved = {}, []
    for name, exhibit in exhibits.items():
        if isinstance(exhibit, Table):
            files[f"{name}.md"] = exhibit.markdown().encode()
            files[f"{name}.tex"] = exhibit.latex().encode()
            files[f"{name}.csv"] = exhibit.csv()
        else:
            files[f"{name}.png"] = _picture(exhibit.figure, format="png")
            # Undated, so that equal results give equal files.
            undated = {"CreationDate": None}
            files[f"{name}.pdf"] = _picture(exhibit.figure, format="pdf", metadata=undated)
        table = exhibit if isinstance(exhibit, Table) else None
        saved.append(Saved(name, exhibit.title, exhibit.note, table))
    return files | {INDEX: encode_index(saved)}


def encode_index(exhibits: list[Saved]) -> bytes:
    return msgspec.json.encode(_Index(FORMAT, exhibits))


def decode_index(content: bytes) -> list[Saved]:
    return msgspec.json.decode(content, type=_Index).exhibits


def _picture(figure: Figure, **options: Any) -> bytes:
    content = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # many publishers refuse Type 3 fonts
        figure.savefig(content, dpi=150, **options)
    return content.getvalue()
