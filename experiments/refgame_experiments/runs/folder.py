"""The files of a run's folder, and the one way to put any there without losing what it held."""

import filecmp
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile

from refgame_env.support.errors import RefgameError
from refgame_env.support.locks import locked
from refgame_env.support.progress import note

RESULTS, H0 = "results.json", "h0.safetensors"
DRIFT, TRANSFER = "drift.jsonl", "transfer.jsonl"
ANALYSIS, REPORT, CURVES = "analysis", "report.html", "repetitions.png"
# These describe one `results.json`, so they leave with it even if nothing replaces them.
_DEPENDENT = DRIFT, TRANSFER, ANALYSIS, REPORT, CURVES
_EARLIER, _ENTERING = "earlier", ".entering"
# Earlier files leave through a fixed name, so that the next run finishes an interrupted move.
_LEAVING = Path(_EARLIER, "moving")


def prepare_folder(out: Path) -> None:
    """Fail now, not after the training, if the results could not be written."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out).close()
    except OSError as error:
        problem = "it is a file" if out.is_file() else error.strerror
        raise RefgameError(f"cannot use {out} as the output folder: {problem}") from None


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Name the path in an error that would name none, such as a full disk's."""
    try:
        yield
    except OSError as error:
        if error.filename:
            raise
        raise RefgameError(f"cannot write to {path}: {error.strerror or error}") from error


@contextmanager
def publishing(out: Path, bookkeeping: Collection[str] = ()) -> Iterator[Path]:
    """Yields a folder to write in. On success what it holds enters `out`, `results.json` last.

    What that replaces moves to `out/earlier/N`, or if it is one folder, to `out/earlier/NAME-N`.
    No copy is kept if nothing would be lost but files whose stems are in `bookkeeping`.
    Nothing else changes `out` meanwhile.
    """
    staging = out / ".staging"
    with writing_to(out), _alone_in(out):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            _publish(staging, out, bookkeeping)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def withdraw(out: Path) -> None:
    """Move all that a folder holds to `out/earlier/N`, so that nobody takes it for current."""
    if out.is_dir():
        with _alone_in(out):
            names = [name for name in _names(out) if name != _EARLIER and name[0] != "."]
            if kept := _set_aside(out, names):
                note(f"moved the earlier results to {kept}")


@contextmanager
def _alone_in(out: Path) -> Iterator[None]:
    with locked(out / ".lock"):
        _let_in(out)  # what a run was killed in the middle of
        yield


def _place_for_earlier(out: Path, prefix: str = "") -> Path:
    (out / _EARLIER).mkdir(exist_ok=True)
    return next(path for n in count(1) if not (path := out / _EARLIER / f"{prefix}{n}").exists())


def _publish(staging: Path, out: Path, bookkeeping: Collection[str]) -> None:
    names = _names(staging)
    if all(_is_same(out / name, staging / name) for name in names):
        note(f"{out} already holds these results")
        return
    replaced = [*_DEPENDENT, *names] if RESULTS in names else names
    is_loss = (out / _LEAVING).exists() or any(
        _would_lose(out / name, staging / name, bookkeeping) for name in replaced
    )
    for path in filter(Path.is_file, staging.rglob("*")):
        with path.open("rb+") as file:  # or a power cut could leave `results.json` without the rest
            os.fsync(file.fileno())
    kept = _set_aside(out, replaced)
    staging.rename(out / _ENTERING)
    _let_in(out)
    if kept and is_loss:
        note(f"moved the earlier results to {kept}")
    elif kept:
        shutil.rmtree(kept)
        if not any(kept.parent.iterdir()):
            kept.parent.rmdir()
    note(f"results are in {out / names[0] if len(names) == 1 else out}")


def _is_same(old: Path, new: Path) -> bool:
    """Whether two files are equal, timings aside."""
    if not (old.is_file() and new.is_file()):
        return False
    if old.name != RESULTS:
        return filecmp.cmp(old, new, shallow=False)
    try:
        one, other = (json.loads(path.read_bytes()) | {"timings": None} for path in (old, new))
    except (ValueError, TypeError):  # someone else's results.json
        return False
    return one == other


def _would_lose(old: Path, new: Path, bookkeeping: Collection[str]) -> bool:
    if old.is_symlink():
        return not (new.is_symlink() and new.readlink() == old.readlink())
    if old.is_dir():
        return any(_would_lose(path, new / path.name, bookkeeping) for path in old.iterdir())
    return old.exists() and old.stem not in bookkeeping and not _is_same(old, new)


def _set_aside(out: Path, names: list[str]) -> Path | None:
    """Returns where they went, if any of them was there."""
    leaving = out / _LEAVING
    present = [name for name in dict.fromkeys(reversed(names)) if (out / name).exists()]
    if len(names) == 1 and (out / names[0]).is_dir() and not leaving.exists():
        return (out / names[0]).rename(_place_for_earlier(out, f"{names[0]}-"))
    for name in present:
        leaving.mkdir(parents=True, exist_ok=True)
        (out / name).rename(leaving / name)
    return leaving.rename(_place_for_earlier(out)) if leaving.exists() else None


def _let_in(out: Path) -> None:
    entering = out / _ENTERING
    if entering.exists():
        for name in _names(entering):
            (entering / name).replace(out / name)
        entering.rmdir()


def _names(folder: Path) -> list[str]:
    return sorted((path.name for path in folder.iterdir()), key=lambda n: (n == RESULTS, n))
