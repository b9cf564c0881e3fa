"""The lines of `rounds.jsonl`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
import pandas as pd

from refgame_env.data.dataset import Dataset
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import NO_CHOICE, Reply
from refgame_env.rules import Transcript
from refgame_env.support.errors import RefgameError

ROUNDS = "rounds.jsonl"


class Step(msgspec.Struct, gc=False):
    utterance: str
    simulator_choice: int


class Record(msgspec.Struct, gc=False, omit_defaults=True):
    """One round, played by one speaker and one listener. A line leaves out the defaults."""

    seed: int
    speaker: str
    listener: str
    """The listener's domain, or its name if it has none."""
    domain: str
    round_id: str
    mention: int
    candidates: list[str]
    target: int
    choice: int | None
    """None if the round failed."""
    utterance: str
    steps: int
    scores: list[float | None]
    """None stands for an infinite score, which JSON cannot hold, or for a failed round's."""
    trace: list[Step]
    error: str | None = None
    """Who failed the round, and why."""
    game: str | None = None
    repetition: int | None = None
    human_correct: bool | float | None = None
    """Whether the person who heard the dataset's utterance was right, or the share who were."""
    speaker_replies: list[Reply] = []
    listener_replies: list[Reply] = []


def to_records(
    dataset: Dataset, seed: int, speaker: str, listener: str, transcript: Transcript
) -> Iterator[Record]:
    rounds, utterances = transcript.rounds, transcript.utterances
    candidates = dataset.gallery.ids[rounds.images].tolist()
    choices, scores = transcript.choices.tolist(), transcript.scores.tolist()
    games, people = _game_names(dataset, rounds), _people_correct(dataset, rounds)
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
            choice=None if choices[row] == NO_CHOICE else choices[row],
            utterance=text,
            steps=max(len(steps) - 1, 0),
            scores=scores[row],
            trace=steps,
            error=transcript.errors[row] if transcript.errors else None,
            game=games[row],
            repetition=None if rounds.repetition is None else int(rounds.repetition[row]),
            human_correct=people[row],
            speaker_replies=list(utterances.replies[row]) if utterances.replies else [],
            listener_replies=list(heard[row]) if (heard := transcript.listener_replies) else [],
        )


def _game_names(dataset: Dataset, rounds: Rounds) -> Sequence[str | None]:
    """A game that `rules.repeat` made is named after the round that gave it its candidates."""
    if rounds.game is None:
        return [None] * len(rounds)
    return [
        dataset.game_names[game] if game >= 0 else dataset.round_names[-1 - game]
        for game in rounds.game.tolist()
    ]


def _people_correct(dataset: Dataset, rounds: Rounds) -> list[bool | float | None]:
    if dataset.human_correct is None or (rounds.game is not None and (rounds.game < 0).any()):
        return [None] * len(rounds)  # nobody played a game that was made up
    shares = dataset.human_correct[rounds.ids].tolist()
    return [None if math.isnan(s) else bool(s) if s in (0, 1) else s for s in shares]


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

    `picture` is the target's id; `correct` whether it was chosen; `failed` whether a player failed
    the round; `inside` whether the round is in the listener's domain; `monitored` whether it has a
    trace; `changed` whether the utterance differs from the trace's first. `game`, `repetition` and
    `human_correct` are there if any record has them.
    """
    columns = "seed speaker listener domain round_id mention utterance steps"
    rows = [
        (
            *(r.seed, r.speaker, r.listener, r.domain, r.round_id, r.mention, r.utterance, r.steps),
            r.candidates[r.target],
            r.choice == r.target,
            r.error is not None,
            r.listener == r.domain,
            bool(r.trace),
            bool(r.trace) and r.utterance != r.trace[0].utterance,
            *(r.game, r.repetition, r.human_correct),
        )
        for r in records
    ]
    optional = {"game": "category", "repetition": "int64", "human_correct": "float64"}
    columns += " picture correct failed inside monitored changed"
    frame = pd.DataFrame(rows, columns=[*columns.split(), *optional])
    absent = [name for name in optional if frame[name].isna().all()]
    types = dict.fromkeys(("speaker", "listener", "domain", "picture"), "category")
    types |= {name: kind for name, kind in optional.items() if name not in absent}
    return frame.drop(columns=absent).astype(types)
