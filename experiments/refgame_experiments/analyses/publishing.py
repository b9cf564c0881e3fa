"""Updating `RUN/analysis` in one step, without losing anything that it held."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses.config import PARTS
from refgame_experiments.render.outputs import (
    INDEX,
    SavedOutput,
    decode_index,
    encode_index,
    read_outputs,
    render_outputs,
)
from refgame_experiments.run import Run
from refgame_experiments.runs.folder import ANALYSIS, publishing
from refgame_experiments.table import Table

Files = Mapping[str, bytes]
"""A part's outputs, as `render_outputs` gives them."""

_SKIPPED = "skipped"
_BOOKKEEPING = (_SKIPPED, Path(INDEX).stem)
_SUFFIXES = (".md", ".tex", ".csv", ".png", ".pdf")


def publish(run: Run, made: Mapping[str, Files], reasons: Mapping[str, str]) -> list[SavedOutput]:
    """Replace the parts that were `made`, keep the others, and list why any is missing.

    If a file would change or go, the folder as it was moves to `RUN/earlier/analysis-N`.
    """
    folder = run.folder / ANALYSIS
    with publishing(run.folder, _BOOKKEEPING) as staging:
        if Run(run.folder).results != run.results:
            raise RefgameError(f"another run has entered {run.folder} meanwhile; analyze it again")
        before = read_outputs(folder)
        present = made.keys() | map(_part, before)
        made = {**made, _SKIPPED: _skipped(before, reasons, present)}
        new = [output for files in made.values() for output in decode_index(files[INDEX])]
        kept = [output for output in before if _part(output) not in made]
        order = {part: place for place, part in enumerate([*PARTS, _SKIPPED])}
        index = sorted(kept + new, key=lambda output: order.get(_part(output), len(PARTS) - 1))
        files = {name: content for part in made.values() for name, content in part.items()}

        replaced = {output.name for output in before if _part(output) in made}
        _stage(folder, staging / ANALYSIS, replaced, files | {INDEX: encode_index(index)})
    return new


def _part(output: SavedOutput) -> str:
    return output.name.partition("-")[0]


def _skipped(before: list[SavedOutput], reasons: Mapping[str, str], present: set[str]) -> Files:
    earlier = [row for e in before if e.name == _SKIPPED and e.table for row in e.table.rows]
    known = {row[0]: row[-1] for row in earlier} | dict(reasons)
    rows = [[part, known[part]] for part in PARTS if part in known and part not in present]
    table = Table("Parts that were not made", ["Part", "Reason"], rows, text_columns=2)
    return render_outputs({_SKIPPED: table} if rows else {})


def _stage(folder: Path, staging: Path, replaced: set[str], files: Files) -> None:
    """A copy of the folder, with `files` in place of those of the outputs that are `replaced`."""
    if folder.exists():
        shutil.copytree(folder, staging, symlinks=True)
    staging.mkdir(exist_ok=True)
    for path in list(staging.iterdir()):
        if path.name in files or (path.stem in replaced and path.suffix in _SUFFIXES):
            path.unlink()
    for name, content in files.items():
        (staging / name).write_bytes(content)
