"""A study's plan. It holds all that is shown, so the study needs neither its run nor its data."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from refgame_env.support.errors import RefgameError
from refgame_experiments.play.answers import ANSWERS
from refgame_experiments.play.journal import decode

PLAN, PARTICIPANTS = "study.json", "participants.jsonl"
FORMAT = 1


class Design(msgspec.Struct):
    """What the researcher asks for. None leaves the choice open."""

    run: str | None = None
    speakers: list[str] | None = None
    rounds: int | None = None
    audience: str | None = None
    seed: int | None = None


class Round(msgspec.Struct):
    seed: int
    listener: str
    domain: str
    round_id: str
    candidates: list[str]
    target: int
    utterances: dict[str, str]
    """By speaker."""


class Block(msgspec.Struct):
    """One Latin square: as many rounds as there are speakers."""

    speakers: list[str]
    """The square's symbols. Each block has its own order, so that position tells nothing."""
    rounds: list[Round]


class Plan(msgspec.Struct):
    format: int
    design: Design
    blocks: list[Block]
    pictures: list[str]
    """The id of `pictures/0.webp`, `pictures/1.webp`, ... Empty for a dataset without any."""


def picture_path(study: Path, number: int) -> Path:
    return study / "pictures" / f"{number}.webp"


def read_design(study: Path) -> Design:
    """It needs no pictures, which a published study may have to go without."""
    return _decode_plan(study).design


def read_plan(study: Path) -> Plan:
    plan = _decode_plan(study)
    for number in range(len(plan.pictures)):
        if not picture_path(study, number).is_file():
            raise RefgameError(f"the study's picture {picture_path(study, number)} is missing")
    return plan


def require_vacant(study: Path) -> None:
    if study.exists() and (not study.is_dir() or any(study.iterdir())):
        raise RefgameError(f"{study} is not a study, nor empty; name a new folder for the study")


def save_plan(study: Path, plan: Plan, pictures: Mapping[str, bytes]) -> None:
    """The plan is written last, so a folder that has one is a whole study."""
    files = {picture_path(study, n): pictures[name] for n, name in enumerate(plan.pictures)}
    files |= {study / ANSWERS: b"", study / PARTICIPANTS: b""}
    files[study / PLAN] = msgspec.json.format(msgspec.json.encode(plan), indent=1) + b"\n"
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _decode_plan(study: Path) -> Plan:
    return decode((study / PLAN).read_bytes(), Plan, FORMAT, str(study / PLAN))
