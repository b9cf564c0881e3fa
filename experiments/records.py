"""The lines of `rounds.jsonl`."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from refgame_env.dataset import Dataset
from refgame_env.rules import Transcript


class Step(msgspec.Struct, gc=False):
    utterance: str
    simulator_choice: int


class Record(msgspec.Struct, gc=False):
    """One round, played by one speaker and one listener."""

    seed: int
    speaker: str
    listener: str
    """The listener's domain, or its name if it has none."""
    domain: str
    round_id: str
    mention: int
    candidates: list[str]
    target: int
    choice: int
    utterance: str
    steps: int
    scores: list[float | None]
    """None stands for an infinite score, which JSON cannot hold."""
    trace: list[Step]


def to_records(
    dataset: Dataset, seed: int, speaker: str, listener: str, transcript: Transcript
) -> Iterator[Record]:
    rounds, utterances = transcript.rounds, transcript.utterances
    candidates = dataset.gallery.ids[rounds.images].tolist()
    choices, scores = transcript.choices.tolist(), transcript.scores.tolist()
    for row, text in enumerate(utterances.texts):
        trace = utterances.traces[row] if utterances.traces else None
        steps = list(map(Step, trace.texts, map(int, trace.simulator_choices))) if trace else []
        yield Record(
            seed=seed,
            speaker=speaker,
            listener=listener,
            domain=dataset.domains[rounds.domain[row]],
            round_id=dataset.round_names[rounds.ids[row]],
            mention=int(rounds.mention[row]),
            candidates=candidates[row],
            target=int(rounds.target[row]),
            choice=choices[row],
            utterance=str(text),
            steps=max(len(steps) - 1, 0),
            scores=scores[row],
            trace=steps,
        )


def read_records(path: Path) -> Iterator[Record]:
    with path.open("rb") as lines:
        yield from map(msgspec.json.Decoder(Record).decode, lines)
