"""Putting a run's files into its folder without losing what was there."""

import filecmp
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from filelock import FileLock

from refgame_env.errors import RefgameError
from refgame_env.progress import note

RESULTS = "results.json"
_OPTIONAL_FILES = ["drift.jsonl", "analysis", "report.html"]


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
    """
    staging = out / ".staging"
    with FileLock(out / ".lock"):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            names = sorted((path.name for path in staging.iterdir()), key=RESULTS.__eq__)
            if _holds_the_same(out, staging, names):
                note(f"{out} already holds these results")
                return
            _set_aside(out, _OPTIONAL_FILES + names)
            for name in names:
                (staging / name).replace(out / name)
            note(f"results are in {out}")
        finally:
            shutil.rmtree(staging)


def _holds_the_same(out: Path, staging: Path, names: list[str]) -> bool:
    _, different, missing = filecmp.cmpfiles(out, staging, names, shallow=False)
    if missing or set(different) - {RESULTS}:
        return False
    try:
        old, new = (json.loads((folder / RESULTS).read_bytes()) for folder in (out, staging))
        return old | {"timings": None} == new | {"timings": None}
    except (ValueError, TypeError):  # someone else's results.json
        return False


def _set_aside(out: Path, names: list[str]) -> None:
    # Through a fixed name, so that a move that is interrupted is finished by the next run.
    moving = out / "earlier" / "moving"
    for name in reversed(names):
        if (out / name).exists():
            moving.mkdir(parents=True, exist_ok=True)
            (out / name).rename(moving / name)
    if moving.exists():
        folders = (moving.with_name(str(number)) for number in count(1))
        kept = moving.rename(next(folder for folder in folders if not folder.exists()))
        note(f"moved the earlier results to {kept}")
