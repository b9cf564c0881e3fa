"""The tables that analyses read."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open

from refgame_env.data.dataset import Dataset
from refgame_env.support.cache import Arrays
from refgame_env.support.errors import RefgameError
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.run import Run
from refgame_experiments.runs.folder import H0
from refgame_experiments.runs.records import Record, to_frame
from refgame_experiments.runs.tables import scope_headings

HUMAN = -1
"""The step under which people's own utterances are listed."""
_PLACE = ["seed", "listener", "domain", "round_id", "picture", "game", "scope"]


def rounds_of(records: Iterable[Record], has_domain: bool) -> pd.DataFrame:
    """`records.to_frame`, with these columns too.

    `scope` is IND or OOD if `has_domain`, and otherwise All. `score` and `rank` are the
    target's. `target`, `choice` and `trace` are the record's.
    """
    more = []

    def noted() -> Iterator[Record]:
        for r in records:
            more.append((r.target, r.choice, r.scores[r.target], _rank(r), r.trace))
            yield r

    rounds = to_frame(noted())
    rounds = rounds.join(pd.DataFrame(more, columns=["target", "choice", "score", "rank", "trace"]))
    scope = np.where(rounds["inside"], "IND", "OOD") if has_domain else "All"
    return rounds.assign(scope=scope, h0=None).astype({"scope": "category", "score": float})


def read_rounds(run: Run, h0_of: str) -> pd.DataFrame:
    """A run's rounds by line, with the `h0` that it saved for one speaker."""
    rounds = rounds_of(run.records(), "ood" in scope_headings(run.results))
    path = run.folder / H0
    if not path.exists():
        return rounds
    try:
        with safe_open(path, "numpy") as saved:
            names = saved.keys()
            for prefix in (f"{seed}/{h0_of}/" for seed in run.seeds):
                if f"{prefix}h0" in names:
                    add_h0(
                        rounds, {c: saved.get_tensor(prefix + c) for c in ("line", "step", "h0")}
                    )
    except (SafetensorError, IndexError) as error:
        raise RefgameError(f"{path} does not fit the run's rounds: {error}") from None
    return rounds


def add_h0(rounds: pd.DataFrame, saved: Arrays) -> None:
    """Fill the column `h0` with [steps, H] for the lines that a match saved it for."""
    starts = np.flatnonzero(saved["step"] == 0)
    column = rounds["h0"].to_numpy(object, copy=True)
    for line, states in zip(saved["line"][starts], np.split(saved["h0"], starts)[1:], strict=True):
        column[line] = states
    rounds["h0"] = column


def steps_of(rounds: pd.DataFrame) -> pd.DataFrame:
    """A row for each utterance that a monitoring loop planned. The index is that of `rounds`."""
    steps = require_monitored(rounds).filter([*_PLACE, "trace"]).explode("trace")
    texts = [step.utterance for step in steps.pop("trace")]
    return steps.assign(step=steps.groupby(level=0).cumcount(), utterance=texts)


def with_people(steps: pd.DataFrame, human: pd.Series) -> pd.DataFrame:
    """Adds what people said in the same rounds, which `human` has by round id, as step HUMAN."""
    first = steps[steps["step"] == 0]
    return pd.concat([first.assign(step=HUMAN, utterance=first["round_id"].map(human)), steps])


def corpus_of(dataset: Dataset) -> pd.DataFrame:
    """A row for each round of the dataset, by round id, with what the person said."""
    rounds = dataset.rounds
    columns = {
        "domain": np.array(dataset.domains)[rounds.domain],
        "chain": np.cumsum(rounds.mention == 1),
        "picture": dataset.gallery.ids[rounds.target_image],
        "candidates": list(map(tuple, np.sort(rounds.images).tolist())),
        "utterance": dataset.utterances,
    }
    return pd.DataFrame(columns, index=dataset.round_names)


def require_monitored(rounds: pd.DataFrame) -> pd.DataFrame:
    if not rounds["monitored"].any():
        raise NotApplicable(f"{rounds['speaker'].iloc[0]} has no monitoring loop")
    return rounds[rounds["monitored"]]


def round_key(rounds: pd.DataFrame) -> list[str]:
    """The columns that tell apart one speaker's rounds. In games, a round's id can recur."""
    return [c for c in ("seed", "listener", "round_id", "game", "repetition") if c in rounds]


def groups(rounds: pd.DataFrame, column: str) -> dict[Any, pd.DataFrame]:
    """The rows for each value of a column, in the values' order."""
    return dict(iter(rounds.groupby(column, observed=True)))


def by_speaker(rounds: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    """In the order in which they played."""
    return dict(iter(rounds.groupby("speaker", observed=True, sort=False)))


def shuffled(rounds: pd.DataFrame) -> pd.DataFrame:
    """In a random order that is the same every time."""
    return rounds.sample(frac=1, random_state=0)


def _rank(record: Record) -> float:
    """The choice comes first, and ties go to the earlier candidate, as in the rules."""
    if record.choice is None:  # a failed round ranks nothing
        return np.inf
    if record.choice == record.target:
        return 1
    scores = [-np.inf if score is None else score for score in record.scores]
    scores[record.choice] = np.inf
    own = scores[record.target]
    return 1 + sum(score > own for score in scores) + scores[: record.target].count(own)
