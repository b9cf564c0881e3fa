"""Named tables and plots, saved in every format that a paper needs."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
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
    """A `figure`, with the `title` and `note` that a paper would give it as a caption."""

    title: str
    figure: Figure
    note: str = ""

    def flagged(self, flags: Sequence[str]) -> "Plot":
        """Ends the note with `flags`, and draws them above the figure, which travels alone."""
        if flags:
            lines = textwrap.fill(" ".join(flags), int(15 * self.figure.get_figwidth()))
            self.figure.text(0, 1.01, lines, va="bottom", size=8, c="#B4430A", parse_math=False)
        return replace(self, note=" ".join([self.note, *flags]).strip())


Outputs = dict[str, Table | Plot]


class SavedOutput(msgspec.Struct):
    """An output as the index lists it. A plot has no table, and its picture is `NAME.png`."""

    name: str
    title: str
    note: str
    table: Table | None


class _Index(msgspec.Struct):
    format: Annotated[int, msgspec.Meta(le=FORMAT)]
    outputs: list[SavedOutput] = msgspec.field(name="exhibits")


def save_outputs(outputs: Mapping[str, Table | Plot], folder: Path) -> None:
    """A table as NAME.md, .tex and .csv; a plot as NAME.png and .pdf; and an index, last."""
    for name, content in render_outputs(outputs).items():
        (folder / name).write_bytes(content)


def read_outputs(folder: Path) -> list[SavedOutput]:
    """What `save_outputs` wrote, or nothing if it has not been there."""
    path = folder / INDEX
    try:
        return decode_index(path.read_bytes()) if path.exists() else []
    except msgspec.DecodeError as error:
        raise RefgameError(
            f"{path} is damaged, or from a later refgame ({error}); move {folder} away"
        ) from None


def render_outputs(outputs: Mapping[str, Table | Plot]) -> dict[str, bytes]:
    """The files that `save_outputs` writes, by name."""
    files, saved = {}, []
    for name, output in outputs.items():
        if isinstance(output, Table):
            files[f"{name}.md"] = output.markdown().encode()
            files[f"{name}.tex"] = output.latex(name).encode()
            files[f"{name}.csv"] = output.csv()
        else:
            files[f"{name}.png"] = picture_of(output.figure, format="png")
            # Undated, so that equal results give equal files.
            undated = {"CreationDate": None}
            files[f"{name}.pdf"] = picture_of(output.figure, format="pdf", metadata=undated)
        table = output if isinstance(output, Table) else None
        saved.append(SavedOutput(name, output.title, output.note, table))
    return files | {INDEX: encode_index(saved)}


def encode_index(outputs: list[SavedOutput]) -> bytes:
    return msgspec.json.encode(_Index(FORMAT, outputs))


def decode_index(content: bytes) -> list[SavedOutput]:
    return msgspec.json.decode(content, type=_Index).outputs


def picture_of(figure: Figure, **options: Any) -> bytes:
    """`options` go to `savefig`."""
    content = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # many publishers refuse Type 3 fonts
        figure.savefig(content, dpi=150, bbox_inches="tight" if figure.texts else None, **options)
    return content.getvalue()
