"""A study's folder. It holds all that is shown, so the study needs neither its run nor its data."""

import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from refgame_env.support.errors import RefgameError
from refgame_experiments.play.journal import decode, read_journal
from refgame_experiments.runs.folder import writing_to

STUDY, CODES = "study.json", "codes.jsonl"
PARTICIPANTS, ANSWERS = "participants.jsonl", "answers.jsonl"
FORMAT = 1


class Design(msgspec.Struct):
    """The options of `refgame play` that shape a study. None leaves the choice open."""

    run: str | None = None
    speakers: list[str] | None = None
    rounds: int | None = None
    audience: str | None = None
    seed: int | None = None


class Item(msgspec.Struct):
    """One of the run's rounds, with what each speaker said in it."""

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
    rounds: list[Item]


class Materials(msgspec.Struct):
    """`study.json`: what participants are shown."""

    format: int
    design: Design
    blocks: list[Block]
    pictures: list[str]
    """The id of `pictures/0.webp`, `pictures/1.webp`, ... Empty for a dataset without any."""


class ListedCodes(msgspec.Struct):
    """A line of `codes.jsonl`: a list given to `--codes`. The last one holds."""

    format: int
    codes: list[str]


class Trial(msgspec.Struct):
    """An item as one participant meets it."""

    round_id: str
    speaker: str
    candidates: list[str]
    """In the order shown."""


class Participant(msgspec.Struct):
    """A line of `participants.jsonl`."""

    format: int
    participant: str
    trials: list[Trial]


class Answer(msgspec.Struct):
    """A line of `answers.jsonl`."""

    format: int
    participant: str
    position: int
    """Its place in the participant's sequence, from 0."""
    seed: int
    speaker: str
    listener: str
    """The listener whom the utterance was meant for."""
    domain: str
    round_id: str
    candidates: list[str]
    """In the order that this participant saw."""
    target: int
    choice: int
    utterance: str
    response_ms: float


def picture_path(folder: Path, number: int) -> Path:
    return folder / "pictures" / f"{number}.webp"


def read_design(folder: Path) -> Design:
    """It needs no pictures, which a published study may have to go without."""
    return _decode_materials(folder).design


def read_materials(folder: Path) -> Materials:
    materials = _decode_materials(folder)
    for number in range(len(materials.pictures)):
        if not picture_path(folder, number).is_file():
            raise RefgameError(f"the study's picture {picture_path(folder, number)} is missing")
    return materials


def read_listed_codes(folder: Path) -> list[str]:
    """Empty if any code may take part."""
    lists = read_journal(folder / CODES, ListedCodes, FORMAT) if (folder / CODES).exists() else []
    return lists[-1].codes if lists else []


def read_participants(folder: Path) -> list[Participant]:
    return read_journal(folder / PARTICIPANTS, Participant, FORMAT)


def read_answers(folder: Path) -> list[Answer]:
    return read_journal(folder / ANSWERS, Answer, FORMAT)


def save_new_study(folder: Path, materials: Materials, pictures: Mapping[str, bytes]) -> None:
    """`study.json` is written last, so a folder that has one is a whole study."""
    files = {picture_path(folder, n): pictures[name] for n, name in enumerate(materials.pictures)}
    files |= {folder / ANSWERS: b"", folder / PARTICIPANTS: b""}
    files[folder / STUDY] = msgspec.json.format(msgspec.json.encode(materials), indent=1) + b"\n"
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing_to(path), path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _decode_materials(folder: Path) -> Materials:
    return decode((folder / STUDY).read_bytes(), Materials, FORMAT, str(folder / STUDY))
