"""A study's answers: one line of `answers.jsonl` for each choice that a person made."""

from pathlib import Path

import msgspec

from refgame_experiments.play.journal import read_journal

ANSWERS = "answers.jsonl"
FORMAT = 1


class Answer(msgspec.Struct):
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


def read_answers(study: Path) -> list[Answer]:
    return read_journal(study / ANSWERS, Answer, FORMAT)
