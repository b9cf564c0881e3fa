"""From a run's rounds to its figures. Accuracies are percentages."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from refgame_experiments.statistics import CELLS, POOLED, percentage

Figure = dict[str, Any]
"""`mean`, `sd` (None for one seed) and `seeds`, the value for each. Some have an `interval`."""


def summarize(rounds: pd.DataFrame, has_domain: bool) -> dict[str, Any]:
    """The figures of each speaker, from what `records.to_frame` gives."""
    rounds = rounds.assign(steered=rounds["steps"] > 0, empty=rounds["utterance"].str.strip() == "")
    speakers = rounds.groupby("speaker", observed=True, sort=False)
    return {str(speaker): _figures(own, has_domain) for speaker, own in speakers}


def scopes(rounds: pd.DataFrame, has_domain: bool) -> dict[str, pd.DataFrame]:
    """IND is the diagonal of the listener-by-domain matrix, OOD its other cells, `overall` all."""
    inside = rounds["inside"]
    return {
        "ind": rounds[inside & has_domain],
        "ood": rounds[~inside & has_domain],
        "overall": rounds,
    }


def figure_of(values: list[float]) -> Figure | None:
    """From one value for each seed."""
    if not values:
        return None
    return {"mean": fmean(values), "sd": stdev(values) if values[1:] else None, "seeds": values}


def mean_counts(counts: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for count in counts for name in count)
    return {name: fmean(count.get(name, 0) for count in counts) for name in names}


def _figures(own: pd.DataFrame, has_domain: bool) -> dict[str, Any]:
    def averages(
        rounds: pd.DataFrame, measure: Callable[..., Figure | None], *how: Any
    ) -> dict[str, Any]:
        return {name: measure(part, *how) for name, part in scopes(rounds, has_domain).items()}

    own = own.drop(columns=["utterance", "round_id"])
    monitored = own[own["monitored"]]
    return averages(own, _with_interval, CELLS) | {
        "matrix": _matrix(own),
        "pooled": averages(own, _with_interval, POOLED),
        "first_mentions": averages(own[own["mention"] == 1], _over_seeds, "correct"),
        "later_mentions": averages(own[own["mention"] > 1], _over_seeds, "correct"),
        "steered": averages(monitored, _over_seeds, "steered"),
        "changed": averages(monitored, _over_seeds, "changed"),
        "empty": _over_seeds(own, "empty", POOLED),
    }


def _matrix(rounds: pd.DataFrame) -> dict[str, dict[str, Figure | None]]:
    cells: dict[str, dict[str, list[float]]] = {}
    shares = rounds.groupby(["listener", "domain", "seed"], observed=True)["correct"].mean()
    for (listener, domain, _), share in zip(shares.index, shares, strict=True):
        cells.setdefault(listener, {}).setdefault(domain, []).append(100 * share)
    return {name: {d: figure_of(seeds) for d, seeds in row.items()} for name, row in cells.items()}


def _over_seeds(rounds: pd.DataFrame, column: str, cells: Sequence[str] = CELLS) -> Figure | None:
    shares = rounds.groupby(list(cells), observed=True)[column].mean()
    return figure_of((100 * shares.groupby("seed").mean()).tolist())


def _with_interval(rounds: pd.DataFrame, cells: Sequence[str]) -> Figure | None:
    if not (figure := _over_seeds(rounds, "correct", cells)):
        return None
    _, low, high = percentage(rounds, "correct", cells)
    return figure | {"interval": None if math.isnan(low) else [low, high]}
