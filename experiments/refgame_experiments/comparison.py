"""Paired differences between speakers, within a run, across runs, or in a study."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from refgame_env.support.errors import RefgameError, require_one_of
from refgame_env.support.progress import note
from refgame_experiments import statistics
from refgame_experiments.arms import ROUND, Arm, read_arms
from refgame_experiments.runs.summary import scopes
from refgame_experiments.statistics import Estimate
from refgame_experiments.table import Table, p_value

_SCOPES = {"ind": "IND", "ood": "OOD", "overall": "all"}
_SHOWN_AS: dict[str, tuple[str, Callable[[Estimate], Estimate]]] = {
    "correct": ("accuracy (points)", Estimate.in_points),
    # A plain mean would be decided by whoever took a break in the middle of a round.
    "log_time": (
        "response time (% of the geometric mean)",
        lambda gap: Estimate(*100 * np.expm1(gap)),
    ),
}


class _Pairing(NamedTuple):
    """Two arms' rows for the rounds that both played."""

    labels: list[str]
    first: pd.DataFrame
    second: pd.DataFrame


def compare(
    folders: Sequence[Path | str], speakers: Sequence[str] = (), against: str | None = None
) -> dict[str, Table]:
    """Each speaker's accuracy, and the differences of every pair, or of each `against` one."""
    arms = read_arms([Path(folder).expanduser() for folder in folders], speakers, against)
    is_study = any(arm.is_study for arm in arms)
    if any(arm.is_study != is_study for arm in arms):
        raise RefgameError("a study cannot be paired with a run: other listeners played them")
    pairs = [(second, first) for first, second in combinations(arms, 2)]
    if against:
        require_one_of("speaker", against, [arm.name for arm in arms])
        [reference] = [arm for arm in arms if arm.name == against]
        pairs = [(arm, reference) for arm in arms if arm is not reference]
    if not is_study:
        _require_comparable(pairs)

    by_pair = [list(_pairings(*pair)) for pair in pairs]
    pairings, unpaired = [p for found in by_pair for p in found], sum(not p for p in by_pair)
    if not pairings and not is_study:
        raise RefgameError(
            "no two speakers played a round in common; runs must share a split and a seed, "
            "and their listeners must both have domains or both have none"
        )
    tables = {"accuracy": _accuracies(arms)}
    if not pairings:
        note("there are no differences yet: no round has been heard from two of the speakers")
        return tables
    tables["differences"] = _differences(pairings, "correct", unpaired)
    if is_study:
        tables["response-times"] = _differences(pairings, "log_time", unpaired)
    return tables


def _require_comparable(pairs: Sequence[tuple[Arm, Arm]]) -> None:
    if not pairs:
        raise RefgameError("there is nothing to compare: it takes two speakers, or two runs")
    for first, second in pairs:
        if not first.dataset & second.dataset:
            raise RefgameError(f"{first.name} and {second.name} played different datasets")


def _pairings(first: Arm, second: Arm) -> Iterator[_Pairing]:
    shared = first.rounds[ROUND].drop_duplicates().merge(second.rounds[ROUND].drop_duplicates())
    ones, others = (_reported(arm.rounds.merge(shared), arm.has_domain) for arm in (first, second))
    for scope, own in ones.items():
        yield _Pairing([first.name, second.name, scope], own, others[scope])


def _differences(pairings: Sequence[_Pairing], column: str, unpaired: int) -> Table:
    (what, show), sample = _SHOWN_AS[column], pairings[0].first
    found = [statistics.difference(a, b, column, *_design(a)) for _, a, b in pairings]
    p_values = statistics.holm([difference.p for difference in found])
    rows = [
        [
            *labels,
            f"{len(first[ROUND].drop_duplicates()):,}",
            *_sizes(first, second).values(),
            show(difference.estimate).text(sign="+"),
            p_value(p),
        ]
        for (labels, first, second), difference, p in zip(pairings, found, p_values, strict=True)
    ]
    tested = sum(not math.isnan(p) for p in p_values)
    sizes = ["Paired", *_sizes(sample)]
    return Table(
        f"Paired differences in {what}",
        ["Speaker", "Against", "Rounds", *sizes, "Difference [95% CI]", "p (Holm)"],
        rows,
        "Paired: the rounds that both played, once per seed and listener. "
        + _method([pairing.first for pairing in pairings])
        + f" Each interval stands alone; p is corrected for all {tested} tests." * (tested > 1)
        + f" Pairs left out, with no round in common: {unpaired}." * bool(unpaired),
        text_columns=3,
    )


def _accuracies(arms: Sequence[Arm]) -> Table:
    rows = [
        [
            *(arm.name, scope, f"{len(own):,}", *_sizes(own).values()),
            statistics.percentage(own, "correct", *_design(own)).text(),
        ]
        for arm in arms
        for scope, own in _reported(arm.rounds, arm.has_domain).items()
    ]
    header = ["Speaker", "Rounds", "Played", *_sizes(arms[0].rounds), "Accuracy [95% CI]"]
    method = _method([arm.rounds for arm in arms])
    return Table("Accuracy (%)", header, rows, method, text_columns=2)


def _reported(rounds: pd.DataFrame, has_domain: bool) -> dict[str, pd.DataFrame]:
    parts = scopes(rounds, has_domain)
    names = ("ind", "ood") if has_domain else ("overall",)
    return {_SCOPES[name]: parts[name] for name in names if len(parts[name])}


def _design(rounds: pd.DataFrame) -> tuple[Sequence[str], Sequence[str]]:
    return (
        statistics.STUDY
        if "participant" in rounds
        else (statistics.CELLS, statistics.factors_of(rounds))
    )


def _sizes(*sides: pd.DataFrame) -> dict[str, str]:
    """How many there are of each thing that is resampled, by a column's heading."""
    _, factors = _design(sides[0])
    return {f"{f.title()}s": f"{len(set().union(*(s[f] for s in sides))):,}" for f in factors}


def _method(rows: Sequence[pd.DataFrame]) -> str:
    _, factors = _design(rows[0])
    *others, last = (f"{factor}s" for factor in factors)
    return f"Intervals resample target {', '.join(others)} and {last}." + "".join(
        f" With one {factor}, they say nothing of other {factor}s."
        for factor in factors
        if any(rounds[factor].nunique() == 1 for rounds in rows)
    )
