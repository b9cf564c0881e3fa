"""From a run's rounds to its figures. Accuracies are percentages."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from refgame_experiments.runs.messages import MEASURES, measure_messages
from refgame_experiments.statistics import CELLS, POOLED, mean, percentage

Figure = dict[str, Any]
"""`mean`, `sd` (None for one seed) and `seeds`, the value for each. Some have an `interval`."""


def summarize(
    rounds: pd.DataFrame, has_domain: bool, transfer: Mapping[str, pd.DataFrame], by: str | None
) -> dict[str, Any]:
    """The figures of each speaker, from frames such as `Run.rounds` and `Run.transfer` give.

    `by` names the dataset's column whose values are in the frame's column "by". Games are always
    broken down by repetition.
    """
    columns = {by: "by"} if by else {}
    if "game" in rounds:
        rounds, columns = measure_messages(rounds), columns | {"repetition": "repetition"}
    rounds = rounds.assign(steered=rounds["steps"] > 0, empty=rounds["utterance"].str.strip() == "")
    rounds["empty"] &= ~rounds["failed"]
    rounds = rounds.drop(columns=["utterance", "round_id"])
    summary = {}
    for speaker, own in rounds.groupby("speaker", observed=True, sort=False):
        heard = {name: other.loc[own.index] for name, other in transfer.items()}
        summary[str(speaker)] = _figures(own, has_domain) | {
            "transfer": {name: _accuracy(other, has_domain) for name, other in heard.items()},
            "by": {name: _by_value(own, of, heard, has_domain) for name, of in columns.items()},
        }
    return summary


def people_by_repetition(games: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """From `messages.peoples_games`, in the form of a speaker's `["by"]["repetition"]`."""
    return {
        str(repetition): {
            "rounds": len(own),
            "overall": _with_interval(own.dropna(subset="correct"), CELLS),
            **_messages(own),
        }
        for repetition, own in measure_messages(games).groupby("repetition")
    }


def over_seeds(facts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join what each seed says of a speaker: `oracle`, `choices_seen` and any `drift`."""
    seen = [own["choices_seen"] for own in facts]
    joined = {"oracle": facts[0]["oracle"], "choices_seen": None if None in seen else _mean(seen)}
    for measure in facts[0].get("drift", ()):
        figures = filter(None, (own["drift"][measure] for own in facts))
        values = [value for figure in figures for value in figure["seeds"]]
        joined.setdefault("drift", {})[measure] = figure_of(values)
    return joined


def own_domain_accuracy(rounds: pd.DataFrame, has_domain: bool) -> float | None:
    """IND, or overall if the listener has no domain: where it should understand a speaker."""
    figure = _over_seeds(scopes(rounds, has_domain)["ind" if has_domain else "overall"], "correct")
    return figure["mean"] if figure else None


def scopes(rounds: pd.DataFrame, has_domain: bool) -> dict[str, pd.DataFrame]:
    """IND is the diagonal of the listener-by-domain matrix, OOD its other cells, `overall` all."""
    inside = rounds["inside"]
    return {
        "ind": rounds[inside & has_domain],
        "ood": rounds[~inside & has_domain],
        "overall": rounds,
    }


def has_matrix(figures: Mapping[str, Any]) -> bool:
    """Whether a speaker's listener-by-domain matrix has more than one cell."""
    return sum(map(len, figures["matrix"].values())) > 1


def in_order(values: Collection[str]) -> list[str]:
    """A column's values as a table lists them: numbers by size, then text, with a9 before a10."""
    texts = sorted(values, key=lambda text: re.sub(r"\d+", lambda n: n[0].zfill(20), text))
    numbers = pd.to_numeric(pd.Series(texts, texts), errors="coerce")
    return numbers.sort_values(kind="stable").index.tolist()


def figure_of(values: list[float]) -> Figure | None:
    """From one value for each seed."""
    if not values:
        return None
    return {"mean": fmean(values), "sd": stdev(values) if values[1:] else None, "seeds": values}


def _mean(counts: Sequence[Mapping[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for count in counts for name in count)
    return {name: fmean(count.get(name, 0) for count in counts) for name in names}


def _figures(own: pd.DataFrame, has_domain: bool) -> dict[str, Any]:
    def averages(
        rounds: pd.DataFrame, measure: Callable[..., Figure | None], *how: Any
    ) -> dict[str, Any]:
        return {name: measure(part, *how) for name, part in scopes(rounds, has_domain).items()}

    monitored = own[own["monitored"]]
    return _accuracy(own, has_domain) | {
        "matrix": _matrix(own),
        "pooled": averages(own, _with_interval, POOLED),
        "first_mentions": averages(own[own["mention"] == 1], _over_seeds, "correct"),
        "later_mentions": averages(own[own["mention"] > 1], _over_seeds, "correct"),
        "steered": averages(monitored, _over_seeds, "steered"),
        "changed": averages(monitored, _over_seeds, "changed"),
        "empty": _over_seeds(own, "empty", POOLED),
    }


def _accuracy(rounds: pd.DataFrame, has_domain: bool) -> dict[str, Any]:
    """With the share of failed rounds and, where people played the same rounds, how they did."""
    figures = {name: _with_interval(own, CELLS) for name, own in scopes(rounds, has_domain).items()}
    figures["failed"] = _over_seeds(rounds, "failed", POOLED)
    if "human_correct" in rounds:
        figures["people"] = _over_seeds(rounds.dropna(subset="human_correct"), "human_correct")
    return figures


def _by_value(
    rounds: pd.DataFrame, column: str, heard: Mapping[str, pd.DataFrame], has_domain: bool
) -> dict[str, Any]:
    groups = {str(value): own for value, own in rounds.groupby(column, observed=True)}
    figures = {}
    for value in in_order(groups):
        own = groups[value]
        plays = own.groupby(["seed", "listener"], observed=True).ngroups
        figures[value] = _accuracy(own, has_domain) | {"rounds": len(own) // plays}
        if column == "repetition":
            others = {name: _accuracy(of.loc[own.index], has_domain) for name, of in heard.items()}
            figures[value] |= _messages(own) | {"transfer": others}
    return figures


def _messages(rounds: pd.DataFrame) -> dict[str, Figure | None]:
    """Each of `MEASURES`, over the rounds that have it. They all weigh the same."""
    figures = {}
    for measure in MEASURES:
        own = rounds.dropna(subset=measure)
        figures[measure] = figure = figure_of(own.groupby("seed")[measure].mean().tolist())
        if figure:
            centre, _, high = mean(own, measure, POOLED)
            # Across pairs each game is on both sides, which at most doubles the error.
            reach = (high - centre) * (2 if measure == "across" else 1)
            most = 100 if measure in ("within", "across") else math.inf
            interval = [max(centre - reach, 0), min(centre + reach, most)]
            figure["interval"] = None if math.isnan(reach) else interval
    return figures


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
