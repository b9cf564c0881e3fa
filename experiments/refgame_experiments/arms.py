"""The sides of a comparison, read from runs and studies."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from refgame_env.support.errors import RefgameError, require_one_of
from refgame_experiments.play.study_files import ANSWERS, STUDY, read_answers, read_design
from refgame_experiments.pragmatics.config import HELD_OUT
from refgame_experiments.run import Run
from refgame_experiments.runs.records import Record, to_frame

ROUND = ["seed", "listener", "round_id", "picture", "candidates"]
"""The columns that agree when two rows are the same round. Datasets can share an id by chance."""


@dataclass(frozen=True)
class Arm:
    """One speaker's rounds in one folder."""

    name: str
    rounds: pd.DataFrame
    has_domain: bool
    dataset: set[str]
    """Its name and hashes; a study has none. Any one in common marks the same dataset: moving a
    folder changes its name, and a new release may change a built-in's hashes."""

    @property
    def is_study(self) -> bool:
        return "participant" in self.rounds


def read_arms(folders: Sequence[Path], speakers: Sequence[str], against: str | None) -> list[Arm]:
    """Of the `speakers`, or of all if none is named, and the arm called `against`."""
    arms: list[Arm] = []
    known: dict[str, None] = {}
    folders = list(dict.fromkeys(folders))
    for folder in folders:
        rounds, has_domain, dataset = (_study if (folder / ANSWERS).exists() else _run)(folder)
        for speaker, own in rounds.groupby("speaker", observed=True, sort=False):
            name = f"{folder}:{speaker}" if len(folders) > 1 else str(speaker)
            known[str(speaker)] = None
            if not speakers or speaker in speakers or name == against:
                arms.append(Arm(name, own, has_domain, dataset))
    for speaker in speakers:
        require_one_of("speaker", speaker, known)
    return arms


def _run(folder: Path) -> tuple[pd.DataFrame, bool, set[str]]:
    run, candidates = Run(folder), []
    name = run.results.get("benchmark", {}).get("dataset")  # `refgame pragmatics` has none
    dataset = {name, *map(str, run.results["data_hashes"].values())} - {None}

    def records() -> Iterator[Record]:  # one pass, as the file can be hundreds of megabytes
        for record in run.records():
            candidates.append(_unordered(record.candidates))
            yield record

    rounds = to_frame(records())
    rounds["candidates"] = candidates
    if "pragmatics" in run.results:  # as in its own tables, no teacher scores a speaker
        rounds = rounds[rounds["listener"].str.startswith(HELD_OUT)]
    has_domain = bool(run.results.get("listener_has_domain"))
    # A listener without a domain is recorded by name, which would keep two from pairing.
    if not has_domain and rounds["listener"].nunique() == 1:
        rounds = rounds.assign(listener="")
    return rounds, has_domain, dataset


def _study(folder: Path) -> tuple[pd.DataFrame, bool, set[str]]:
    rows = [
        (
            *(a.participant, a.speaker, a.seed, a.listener, a.round_id, a.candidates[a.target]),
            *(_unordered(a.candidates), a.listener == a.domain, a.choice == a.target),
            np.log(max(a.response_ms, 1)),
        )
        for a in read_answers(folder)
    ]
    if not rows:
        raise RefgameError(f"nobody has answered in the study {folder} yet")
    columns = ["participant", "speaker", *ROUND, "inside", "correct", "log_time"]
    rounds = pd.DataFrame(rows, columns=columns).sort_values("speaker", kind="stable")
    # Not in the order of the answers, which would leave the sign of a difference to chance.
    if (folder / STUDY).exists():
        named = read_design(folder).speakers or []
        rounds = pd.concat([rounds[rounds["speaker"] == speaker] for speaker in named])
    return rounds, False, set()


def _unordered(candidates: Iterable[str]) -> int:
    return hash(frozenset(candidates))
