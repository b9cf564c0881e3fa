"""Paired differences between speakers, within a run, across runs, or in a study."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd

from refgame_env.errors import RefgameError, require_one_of
from refgame_experiments import statistics
from refgame_experiments.play.answers import ANSWERS, read_answers
from refgame_experiments.run import Run
from refgame_experiments.summary import scopes
from refgame_experiments.table import Table

_ROUND = ["seed", "listener", "round_id", "picture"]
_SCOPES = {"ind": "IND", "ood": "OOD", "overall": "all"}


@dataclass(frozen=True)
class Arm:
    """One speaker's rounds in one folder."""

    name: str
    rounds: pd.DataFrame
    has_domain: bool

    @property
    def is_study(self) -> bool:
        return "participant" in self.rounds


def compare(
    folders: Sequence[Path | str], speakers: Sequence[str] = (), against: str | None = None
) -> dict[str, Table]:
    """Each speaker's accuracy, and the differences of every pair, or of each `against` one."""
    arms = _arms([Path(folder).expanduser() for folder in folders], speakers, against)
    if len(arms) < 2:
        raise RefgameError("there is nothing to compare: it takes two speakers, or two runs")
    if len({arm.is_study for arm in arms}) > 1:
        raise RefgameError("a study cannot be paired with a run: other listeners played them")
    pairs = [(second, first) for first, second in combinations(arms, 2)]
    if against:
        require_one_of("speaker", against, [arm.name for arm in arms])
        [reference] = [arm for arm in arms if arm.name == against]
        pairs = [(arm, reference) for arm in arms if arm is not reference]
    tables = {
        "accuracy": _accuracies(arms),
        "differences": _differences(pairs, "correct", "accuracy (points)", 100),
    }
    if arms[0].is_study:
        tables["response-times"] = _differences(pairs, "response_ms", "response time (ms)", 1)
    return tables


def _arms(folders: Sequence[Path], speakers: Sequence[str], against: str | None) -> list[Arm]:
    arms: list[Arm] = []
    known: dict[str, None] = {}
    for folder in dict.fromkeys(folders):
        rounds, has_domain = _read(folder)
        for speaker, own in rounds.groupby("speaker", observed=True, sort=False):
            name = f"{folder}:{speaker}" if len(folders) > 1 else str(speaker)
            known[str(speaker)] = None
            if not speakers or speaker in speakers or name == against:
                arms.append(Arm(name, own, has_domain))
    for speaker in speakers:
        require_one_of("speaker", speaker, known)
    return arms


def _read(folder: Path) -> tuple[pd.DataFrame, bool]:
    if not (folder / ANSWERS).exists():
        run = Run(folder)
        has_domain = bool(run.results.get("listener_has_domain"))
        # A listener without a domain is recorded by name, which would keep two from pairing.
        is_alone = not has_domain and run.rounds["listener"].nunique() == 1
        return run.rounds.assign(listener="") if is_alone else run.rounds, has_domain
    rows = [
        (
            *(a.participant, a.speaker, a.seed, a.listener, a.round_id, a.candidates[a.target]),
            *(a.listener == a.domain, a.choice == a.target, a.response_ms),
        )
        for a in read_answers(folder)
    ]
    columns = ["participant", "speaker", *_ROUND, "inside", "correct", "response_ms"]
    return pd.DataFrame(rows, columns=columns), False


def _differences(pairs: Sequence[tuple[Arm, Arm]], column: str, what: str, scale: int) -> Table:
    found = [(a, b, *row) for a, b in pairs for row in _paired(a, b, column)]
    if not found:
        raise RefgameError(
            "no two speakers played a round in common; "
            "runs must share a dataset, a split, a seed and their listeners' domains"
        )
    p_values = statistics.holm([difference.p for *_, difference in found])
    rows = [
        [
            a.name,
            b.name,
            scope,
            f"{count:,}",
            difference.estimate.times(scale).text(sign="+"),
            _p(p),
        ]
        for (a, b, scope, count, difference), p in zip(found, p_values, strict=True)
    ]
    unpaired = len(pairs) - len({(a.name, b.name) for a, b, *_ in found})
    return Table(
        f"Paired differences in {what}",
        ["Speaker", "Against", "Rounds", "Paired", "Difference [95% CI]", "p (Holm)"],
        rows,
        f"Paired: the rounds that both played, once per seed and listener. {_method(pairs[0][0])} "
        f"Each interval stands alone; p is corrected for all {len(rows)} comparisons."
        + f" {unpaired} pairs had no round in common."
        * bool(unpaired),
        text_columns=3,
    )


def _paired(
    first: Arm, second: Arm, column: str
) -> Iterator[tuple[str, int, statistics.Difference]]:
    has_domain = first.has_domain and second.has_domain
    shared = first.rounds[_ROUND].drop_duplicates().merge(second.rounds[_ROUND].drop_duplicates())
    ones, others = (_reported(arm.rounds.merge(shared), has_domain) for arm in (first, second))
    for scope, own in ones.items():
        count = len(own[_ROUND].drop_duplicates())
        yield scope, count, statistics.difference(own, others[scope], column, *_design(first))


def _accuracies(arms: Sequence[Arm]) -> Table:
    rows = [
        [
            arm.name,
            scope,
            f"{len(own):,}",
            statistics.percentage(own, "correct", *_design(arm)).text(),
        ]
        for arm in arms
        for scope, own in _reported(arm.rounds, arm.has_domain).items()
    ]
    header = ["Speaker", "Rounds", "Played", "Accuracy [95% CI]"]
    return Table("Accuracy (%)", header, rows, _method(arms[0]), text_columns=2)


def _reported(rounds: pd.DataFrame, has_domain: bool) -> dict[str, pd.DataFrame]:
    parts = scopes(rounds, has_domain)
    names = ("ind", "ood") if has_domain else ("overall",)
    return {_SCOPES[name]: parts[name] for name in names if len(parts[name])}


def _design(arm: Arm) -> tuple[Sequence[str], Sequence[str]]:
    return statistics.STUDY if arm.is_study else statistics.RUN


def _method(arm: Arm) -> str:
    if arm.is_study:
        return "Intervals resample target pictures, seeds and participants."
    if arm.rounds["seed"].nunique() == 1:
        return "Intervals resample target pictures; with one seed, they say nothing of training."
    return "Intervals resample target pictures and seeds."


def _p(value: float) -> str:
    return "-" if math.isnan(value) else "<0.001" if value < 0.001 else f"{value:.3f}"
