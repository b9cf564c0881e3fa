"""Reading a sweep's TOML file. This imports no torch."""

import datetime
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from refgame_agents.settings import Size
from refgame_env.support.errors import RefgameError, require_one_of
from refgame_experiments.sweep.grid import OPTIONS, SETTINGS, Point, blaming, checked, expand
from refgame_experiments.table import Table

FORMAT = 1
LARGEST_FILE = 2**20
_TABLES = ("set", "grid", "slurm")
_OWN_KEYS = ("format", "out", "parallel")
_SHOWN = ("dataset", "split", "limit", "listener", "preset")
# A list of what is allowed, since sbatch takes abbreviations and `--wrap` runs its value.
_SBATCH_OPTIONS = (
    "account", "begin", "comment", "constraint", "cpus_per_gpu", "cpus_per_task", "exclude",
    "gpus", "gpus_per_node", "gres", "licenses", "mail_type", "mail_user", "mem", "mem_per_cpu",
    "mem_per_gpu", "nice", "nodelist", "partition", "qos", "reservation", "time", "tmp", "wckey",
)  # fmt: skip


@dataclass(frozen=True)
class Sweep:
    file: Path
    points: list[Point]
    out: Path
    parallel: int | None
    slurm: Mapping[str, str] | None
    """Options for sbatch, or None to run on this machine."""


def read_sweep(file: Path | str) -> Sweep:
    """Paths in the file are relative to it."""
    file = Path(file).expanduser().absolute()
    with file.open("rb") as opened:
        content = opened.read(LARGEST_FILE + 1)
    with blaming(file.name), chdir(file.parent):
        document = _parse(content)
        tables = {name: document.pop(name) for name in _TABLES if name in document}
        entries = {name: _entries(name, tables.get(name, {})) for name in _TABLES}
        options = _entries("", document)
        if (version := options.pop("format", FORMAT)) != FORMAT:
            raise RefgameError(f"format: this refgame reads format {FORMAT}, not {version!r}")
        with blaming("out"):
            out = msgspec.convert(options.pop("out", f"runs/{file.stem}-sweep"), str)
        with blaming("parallel"):
            parallel = msgspec.convert(options.pop("parallel", None), Size | None)
        points = expand(dict(_fixed(options, entries["set"])), entries["grid"])
        slurm = dict(_slurm(entries["slurm"])) if "slurm" in tables else None
        return Sweep(file, points, Path(out).expanduser().absolute(), parallel, slurm)


def list_points(sweep: Sweep, finished: Sequence[int] | None = None) -> Table:
    """What the sweep would run. `finished` counts each point's finished jobs."""
    first = sweep.points[0]
    rows = [[p.name, ", ".join(p.config.speakers), str(p.config.seeds)] for p in sweep.points]
    for row, count in zip(rows, finished or (), strict=False):
        row[-1] = f"{count} of {row[-1]}"
    options = {name: getattr(first.config, name) for name in _SHOWN} | dict(first.config.overrides)
    shared = ", ".join(
        f"{k}={v}" for k, v in options.items() if k not in first.values and v is not None
    )
    where = "this machine" if sweep.slurm is None else "Slurm"
    return Table(
        f"Jobs for {where}: {len(rows) * first.config.seeds:,}",
        ["Point", "Speakers", "Finished" if finished else "Seeds"],
        rows,
        f"All have {shared}. Results go to {sweep.out}.",
        text_columns=2,
    )


def _parse(content: bytes) -> dict[str, Any]:
    if len(content) > LARGEST_FILE:
        raise RefgameError(f"a sweep's file may have at most {LARGEST_FILE:,} bytes")
    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise RefgameError("TOML must be UTF-8; save the file in that encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RefgameError(f"not valid TOML: {error}") from None
    if not document:
        raise RefgameError("it is empty")
    return document


def _entries(table: str, content: Any) -> dict[str, Any]:
    """A table's values by dotted name. Hyphens and underscores in names are the same."""
    if not isinstance(content, dict):
        raise RefgameError(f"{table}: write it as a table, under the line [{table}]")
    entries: dict[str, Any] = {}
    for key, value in content.items():
        name = key.replace("-", "_")
        inner = _entries(name, value) if value and isinstance(value, dict) else None
        for dotted, leaf in inner.items() if inner else [("", value)]:
            full = f"{name}.{dotted}" if inner else name
            if full in entries:
                raise RefgameError(f"{full} is given twice")
            entries[full] = leaf
    return entries


def _fixed(options: Mapping[str, Any], settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in options.items():
        if name in SETTINGS:
            raise RefgameError(f"{name}: a setting belongs under [set] or [grid]")
        require_one_of("key", name, (*OPTIONS, *_OWN_KEYS, *_TABLES))
        with blaming(name):
            yield name, checked(name, value)
    for name, value in settings.items():
        with blaming(f"set.{name}"):
            _refuse_if_misplaced(name)
            yield name, checked(name, value)


def _slurm(options: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in options.items():
        with blaming(f"slurm.{name}"):
            _refuse_if_misplaced(name)
            yield name, _sbatch_value(name, value)


def _sbatch_value(name: str, value: Any) -> str:
    """It enters a script, where it must not become a command."""
    require_one_of("option", name, _SBATCH_OPTIONS)
    if type(value) not in (str, int, datetime.time):  # TOML reads a bare 02:00:00 as a time
        raise RefgameError(f"give text or a whole number, not {value!r}")
    text = str(value)
    if not text.isprintable() or not re.fullmatch(r"""[^'"\\]+""", text):
        raise RefgameError(f"give one line without quotes or backslashes, not {text!r}")
    return text


def _refuse_if_misplaced(name: str) -> None:
    if name in (*OPTIONS, *_OWN_KEYS):
        raise RefgameError(f"{name} belongs above the first [table]")
