"""The lines of `rounds.jsonl`."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import pandas as pd

from refgame_env.data.dataset import Dataset
from refgame_env.rules import Transcript
from refgame_env.support.errors import RefgameError

ROUNDS = "rounds.jsonl"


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
    decode = msgspec.json.Decoder(Record).decode
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                yield decode(line)
            except msgspec.DecodeError as error:
                raise RefgameError(f"{path}, line {number} is damaged: {error}") from None


def to_frame(records: Iterable[Record]) -> pd.DataFrame:
    """A row for each record, with the fields that hold one value, and these columns.

    `picture` is the target's id; `correct` whether it was chosen; `inside` whether the round is
    in the listener's domain; `monitored` whether it has a trace; `changed` whether the utterance
    differs from the trace's first.
    """
    columns = "seed speaker listener domain round_id mention utterance steps"
    rows = [
        (
            *(r.seed, r.speaker, r.listener, r.domain, r.round_id, r.mention, r.utterance, r.steps),
            r.candidates[r.target],
            r.choice == r.target,
            r.listener == r.domain,
            bool(r.trace),
            bool(r.trace) and r.utterance != r.trace[0].utterance,
        )
        for r in records
    ]
    frame = pd.DataFrame(
        rows, columns=f"{columns} picture correct inside monitored changed".split()
    )
    return frame.astype(dict.fromkeys(("speaker", "listener", "domain", "picture"), "category"))
