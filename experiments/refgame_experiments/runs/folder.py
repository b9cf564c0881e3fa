"""Putting a run's files into its folder without losing what was there."""

import filecmp
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from filelock import FileLock

from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note

RESULTS = "results.json"
DRIFT, ANALYSIS, REPORT = _OPTIONAL_FILES = "drift.jsonl", "analysis", "report.html"
_EARLIER, _ENTERING = "earlier", ".entering"


def prepare_folder(out: Path) -> None:
    """Fail now, not after the training, if the results could not be written."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out).close()
    except OSError as error:
        problem = "it is a file" if out.is_file() else error.strerror
        raise RefgameError(f"cannot use {out} as the output folder: {problem}") from None


@contextmanager
def publishing(out: Path) -> Iterator[Path]:
    """Yields a folder to write in. On success its files enter `out`, `results.json` last.

    Files that they would replace move to `out/earlier/N`, unless the results are the same.
    With a `results.json` goes all that was derived from it.
    """
    staging = out / ".staging"
    with alone_in(out):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            names = _names(staging)
            if _holds_the_same(out, staging, names):
                note(f"{out} already holds these results")
                return
            _flush(staging)
            _set_aside(out, [*_OPTIONAL_FILES, *names] if RESULTS in names else names)
            staging.rename(out / _ENTERING)
            _let_in(out)
            note(f"results are in {out}")
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def withdraw(out: Path) -> None:
    """Move all that a folder holds to `out/earlier/N`, so that nobody takes it for current."""
    if out.is_dir():
        with alone_in(out):
            _set_aside(out, [n for n in _names(out) if n != _EARLIER and not n.startswith(".")])


@contextmanager
def alone_in(out: Path) -> Iterator[None]:
    """Nothing else changes the folder meanwhile."""
    with FileLock(out / ".lock"):
        _let_in(out)  # what a run was killed in the middle of
        yield


def place_for_earlier(out: Path, prefix: str = "") -> Path:
    """The first of `out/earlier/PREFIX1`, `PREFIX2`, ... that is free."""
    (out / _EARLIER).mkdir(exist_ok=True)
    return next(path for n in count(1) if not (path := out / _EARLIER / f"{prefix}{n}").exists())


def _let_in(out: Path) -> None:
    entering = out / _ENTERING
    if entering.exists():
        for name in _names(entering):
            (entering / name).replace(out / name)
        entering.rmdir()


def _names(folder: Path) -> list[str]:
    return sorted((path.name for path in folder.iterdir()), key=lambda n: (n == RESULTS, n))


def _flush(folder: Path) -> None:
    """So that after a power cut `results.json` does not vouch for files that were never written."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _holds_the_same(out: Path, staging: Path, names: list[str]) -> bool:
    _, different, missing = filecmp.cmpfiles(out, staging, names, shallow=False)
    if missing or different != [RESULTS]:
        return not (missing or different)
    try:
        old, new = (json.loads((folder / RESULTS).read_bytes()) for folder in (out, staging))
        return old | {"timings": None} == new | {"timings": None}
    except (ValueError, TypeError):  # someone else's results.json
        return False


def _set_aside(out: Path, names: list[str]) -> None:
    # Through a fixed name, so that a move that is interrupted is finished by the next run.
    moving = out / _EARLIER / "moving"
    for name in reversed(names):
        if (out / name).exists():
            moving.mkdir(parents=True, exist_ok=True)
            (out / name).rename(moving / name)
    if moving.exists():
        kept = moving.rename(place_for_earlier(out))
        note(f"moved the earlier results to {kept}")
