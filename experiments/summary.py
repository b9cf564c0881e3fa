"""From a run's records to its figures. Accuracies are percentages."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any, NamedTuple

from refgame_experiments.records import Record

Figure = dict[str, Any]
"""`mean`, `sd` (None for one seed) and `seeds`, the value for each."""


class _Group(NamedTuple):
    seed: int
    listener: str
    domain: str
    is_first_mention: bool


Counts = dict[_Group, list[int]]
"""How many rounds were won, and how many were played."""


def summarize(records: Iterable[Record], has_domain: bool) -> dict[str, Any]:
    """The figures of each speaker."""
    correct: dict[str, Counts] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    steered: dict[str, Counts] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    changed: dict[str, Counts] = defaultdict(lambda: defaultdict(lambda: [0, 0]))
    for record in records:
        group = _Group(record.seed, record.listener, record.domain, record.mention == 1)
        _add(correct[record.speaker][group], record.choice == record.target)
        if record.trace:
            _add(steered[record.speaker][group], record.steps > 0)
            _add(changed[record.speaker][group], record.utterance != record.trace[0].utterance)

    summary = {}
    for speaker, counts in correct.items():
        first = {group: count for group, count in counts.items() if group.is_first_mention}
        later = {group: count for group, count in counts.items() if not group.is_first_mention}
        summary[speaker] = _averages(counts, has_domain) | {
            "matrix": _matrix(counts),
            "pooled": _averages(counts, has_domain, pooled=True),
            "first_mentions": _averages(first, has_domain),
            "later_mentions": _averages(later, has_domain),
            "steered": _averages(steered[speaker], has_domain),
            "changed": _averages(changed[speaker], has_domain),
        }
    return summary


def _add(count: list[int], won: bool) -> None:
    count[0] += won
    count[1] += 1


def _averages(counts: Counts, has_domain: bool, pooled: bool = False) -> dict[str, Any]:
    """IND is the mean of the matrix's diagonal, OOD of its other cells, `overall` of all."""
    inside = {group: count for group, count in counts.items() if group.listener == group.domain}
    outside = {group: count for group, count in counts.items() if group not in inside}
    return {
        "ind": _over_seeds(inside, pooled) if has_domain else None,
        "ood": _over_seeds(outside, pooled) if has_domain else None,
        "overall": _over_seeds(counts, pooled),
    }


def _matrix(counts: Counts) -> dict[str, dict[str, Figure | None]]:
    cells: dict[str, dict[str, Counts]] = defaultdict(lambda: defaultdict(dict))
    for group, count in sorted(counts.items()):
        cells[group.listener][group.domain][group] = count
    return {
        listener: {domain: _over_seeds(cell) for domain, cell in row.items()}
        for listener, row in cells.items()
    }


def _over_seeds(counts: Counts, pooled: bool = False) -> Figure | None:
    """Each cell of the matrix weighs the same; or, if `pooled`, each round does."""
    cells: dict[int, dict[object, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    for group, count in sorted(counts.items()):
        cells[group.seed][None if pooled else (group.listener, group.domain)].append(count)
    return figure_of([fmean(map(_percentage, seed.values())) for seed in cells.values()])


def figure_of(values: list[float]) -> Figure | None:
    """From one value for each seed."""
    if not values:
        return None
    return {"mean": fmean(values), "sd": stdev(values) if values[1:] else None, "seeds": values}


def _percentage(counts: Sequence[list[int]]) -> float:
    return 100 * sum(won for won, _ in counts) / sum(played for _, played in counts)
