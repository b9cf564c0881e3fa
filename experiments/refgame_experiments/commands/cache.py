"""`refgame cache`. An entry is read in one step, so removing one never harms a run in progress."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, NamedTuple

from refgame_experiments.options import Option

_DAY = 24 * 60 * 60
_UNUSED_DAYS = 30
_PAID_FOR = "reply"
"""The stage that holds what chat models answered."""


class _File(NamedTuple):
    path: Path
    size: int
    last_used: float


def cache(
    prune: Annotated[
        bool,
        Option(f"remove what earlier releases left, and stages unused for {_UNUSED_DAYS} days"),
    ] = False,
    older_than: Annotated[
        float | None, Option("with --prune: unused for this long; 0 for all", "DAYS")
    ] = None,
    only: Annotated[
        Sequence[str],
        Option(f"with --prune: only these stages. '{_PAID_FOR}' goes only if named", "STAGE,..."),
    ] = (),
) -> None:
    """show what the cache holds, and prune it"""
    from refgame_env.support.cache import FORMAT, cache_home
    from refgame_env.support.errors import RefgameError, require_one_of
    from refgame_experiments.table import Table

    home = cache_home()
    current = home / f"stages-v{FORMAT}"
    if not prune and (only or older_than is not None):
        raise RefgameError("--older-than and --only need --prune")
    if older_than is not None and not older_than >= 0:
        raise RefgameError(f"--older-than must be at least 0, not {older_than}")
    for stage in only:
        require_one_of("stage", stage, sorted(path.name for path in current.glob("*")))

    summary = ""
    if prune:
        days = _UNUSED_DAYS if older_than is None else older_than
        removed = [file for file in _files(home) if _is_stale(file, current, days, only)]
        for file in removed:
            file.path.unlink(missing_ok=True)
        summary = f"Files removed: {len(removed):,} ({_megabytes(removed)} MB)."

    groups: dict[str, list[_File]] = defaultdict(list)
    for file in _files(home):
        folder, *below = file.path.relative_to(home).parts
        groups[below[0] if home / folder == current else f"{folder}/"].append(file)
    everything = [file for files in groups.values() for file in files]
    rows = [
        [name, f"{len(files):,}", _megabytes(files), _last_used(files)]
        for name, files in [*sorted(groups.items()), ("Total", everything)]
    ]
    header = ["Stage or folder", "Files", "MB", "Last used"]
    Table(f"The cache in {home}", header, rows, summary).print()


def _files(home: Path) -> Iterator[_File]:
    for path in home.glob("*/**/*"):
        with suppress(FileNotFoundError):  # another process has just renamed or removed it
            if path.suffix != ".lock" and path.is_file():
                status = path.stat()
                yield _File(path, status.st_size, status.st_mtime)


def _is_stale(file: _File, current: Path, days: float, only: Sequence[str]) -> bool:
    """Only stages' own files can be, since REFGAME_HOME may name a folder that holds others."""
    stage, stages, age = file.path.parent, file.path.parents[1], time.time() - file.last_used
    version = stages.name.removeprefix("stages-v")
    if stages.parent != current.parent or not stages.name.startswith("stages-v"):
        return False
    if not version.isdecimal() or (stage.name not in only if only else stage.name == _PAID_FOR):
        return False
    if file.path.suffix == ".partial":  # a run may be writing it
        return age > _DAY
    is_earlier = int(version) < int(current.name.removeprefix("stages-v"))
    return file.path.suffix == ".entry" and (is_earlier or age >= days * _DAY)


def _megabytes(files: Sequence[_File]) -> str:
    return f"{sum(file.size for file in files) / 1e6:,.1f}"


def _last_used(files: Sequence[_File]) -> str:
    return date.fromtimestamp(max(file.last_used for file in files)).isoformat() if files else ""
