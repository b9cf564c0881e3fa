"""A grid of benchmarks: every combination of some options' and settings' values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, get_type_hints

import msgspec

from refgame_agents.loading.names import split_commas
from refgame_agents.presets import preset
from refgame_agents.settings import flatten, override
from refgame_env.data import dataset_folder
from refgame_env.data.encoders import parse_encoder
from refgame_env.support.errors import Problems, RefgameError, require_one_of
from refgame_env.support.fingerprints import digest
from refgame_experiments.config import Benchmark, check_config

MOST_JOBS = 10_000
OPTIONS = {name: kind for name, kind in get_type_hints(Benchmark).items() if name != "overrides"}
_ANY_SETTINGS = preset("default", "photobook")
SETTINGS = tuple(name for name in flatten(_ANY_SETTINGS) if name not in OPTIONS)
_PLAIN_NAME = re.compile(r"[a-z0-9_.,=-]{1,80}(?<!\.)")


@dataclass(frozen=True)
class Point:
    values: Mapping[str, str]
    """Its value on each axis, as text."""
    config: Benchmark

    @property
    def label(self) -> str:
        return ",".join(f"{axis}={value}" for axis, value in self.values.items()) or "all"

    @property
    def name(self) -> str:
        """For its folder: the label, made safe and kept distinct on any file system."""
        if _PLAIN_NAME.fullmatch(self.label):
            return self.label
        return f"{re.sub(r'[^A-Za-z0-9_.,=-]+', '_', self.label)[:80]}-{digest(self.label)[:8]}"


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Begin a mistake's message with the file or key that it is in."""
    try:
        yield
    except Problems:  # each names its own place
        raise
    except (RefgameError, msgspec.ValidationError) as error:
        raise RefgameError(f"{place}: {error}") from error


def checked(name: str, value: Any) -> Any:
    """An option's or a setting's value, as `Benchmark` takes it."""
    if name not in OPTIONS:
        value = flatten(override(_ANY_SETTINGS, {name: value}))[name]
        if name == "encoder":
            parse_encoder(value)
        return value
    if name == "seeds" and isinstance(value, list):
        raise RefgameError("give a count, as in seeds = 3; they count from first_seed")
    if name in ("speakers", "transfer") and isinstance(value, str):
        value = split_commas(value)
    value = msgspec.convert(value, OPTIONS[name])
    check_config(replace(Benchmark(), **{name: value}))
    if name == "preset":
        preset(value, "photobook")
    return str(dataset_folder(value) or value) if name == "dataset" else value


def expand(fixed: Mapping[str, Any], axes: Mapping[str, Any]) -> list[Point]:
    """The last axis varies fastest. `fixed` has been checked already."""
    for name, values in axes.items():
        with blaming(f"grid.{name}"):
            _check_axis(name, values, fixed)
    jobs = fixed.get("seeds", 1) * prod(map(len, axes.values()))
    if jobs > MOST_JOBS:
        raise RefgameError(f"the grid and seeds make {jobs:,} jobs; the limit is {MOST_JOBS:,}")
    points = []
    for combination in product(*(_steps(name, values) for name, values in axes.items())):
        steps = list(zip(axes, combination, strict=True))
        given = dict(fixed) | {name: value for name, (_, value) in steps}
        overrides = {name: given.pop(name) for name in SETTINGS if name in given}
        texts = {name: text for name, (text, _) in steps}
        points.append(Point(texts, Benchmark(**given, overrides=overrides)))
    return points


def _check_axis(name: str, values: Any, fixed: Mapping[str, Any]) -> None:
    if name in ("seed", "seeds", "first_seed"):
        raise RefgameError("every point plays all seeds: write seeds = 3 above the first [table]")
    require_one_of("option or setting", name, (*OPTIONS, *SETTINGS))
    if name in fixed:
        raise RefgameError("it is also given outside the grid; keep one")
    if not isinstance(values, list) or not values:
        raise RefgameError(f"give a list of at least one value, in [brackets], not {values!r}")


def _steps(name: str, values: Sequence[Any]) -> list[tuple[str, Any]]:
    """Each of an axis's values as the user wrote it, and as it is used."""
    steps: dict[str, tuple[str, Any]] = {}
    with blaming(f"grid.{name}"):
        for written in values:
            value = checked(name, written)
            text = ",".join(value) if name in ("speakers", "transfer") else str(written)
            if repr(value) in steps:
                raise RefgameError(f"{text} is listed twice")
            steps[repr(value)] = (text.lower() if isinstance(written, bool) else text), value
    return list(steps.values())
