"""Why a run's figures may mislead. Every table and export of the run carries these sentences."""

from collections.abc import Collection, Iterator, Mapping
from statistics import fmean
from typing import Any

_NEAR_CHANCE = 0.2
"""The share of the way from chance to perfect that a player must have come."""
FEW = 0.5
"""A percentage of rounds that is too small to sway a result."""


def is_near_chance(accuracy: float, candidates: int) -> bool:
    """`accuracy` is a percentage."""
    chance = 100 / candidates
    return accuracy < chance + _NEAR_CHANCE * (100 - chance)


def flags(results: Mapping[str, Any], speakers: Collection[str] | None = None) -> list[str]:
    """From any run's `results.json`: what concerns the listeners, and these speakers or all."""
    if "benchmark" not in results:
        return []
    summary = {
        name: figures
        for name, figures in results["summary"].items()
        if speakers is None or name in speakers
    }

    # The control is there to place the blame, so it adds nothing to a failed validation.
    rounds = "validation" if _deaf(results, "validation") else "control"
    split = "validation" if rounds == "validation" else results["benchmark"]["split"]
    found = {
        f"NEAR CHANCE on people's utterances in {split} rounds": _deaf(results, rounds),
        "NEAR CHANCE with a listener that understands people": _unintelligible(results, summary),
        "No test of transfer, as speakers could ask it": [
            f"{row['listener']} (seed {row['seed']})" for row in results.get("within_reach", [])
        ],
        "Failed rounds, which count as lost": list(_failures(summary)),
        "Empty utterances": [
            f"{name} ({_percent(share)})"
            for name, own in summary.items()
            if (share := _mean(own, "empty")) >= FEW
        ],
        "May use test rounds, as an oracle": [n for n, own in summary.items() if own["oracle"]],
    }
    return [f"{what}: {', '.join(who)}." for what, who in found.items() if who]


def _deaf(results: Mapping[str, Any], rounds: str) -> list[str]:
    rows = (row for row in results.get(rounds, []) if row["near_chance"])
    return [f"{row['listener']} ({row['accuracy']:.0f}%, seed {row['seed']})" for row in rows]


def _unintelligible(results: Mapping[str, Any], summary: Mapping[str, Any]) -> list[str]:
    """Speakers near chance, and clearly below people, where the listener understands people.

    Only its own domain counts, since outside it chance is what the benchmark expects.
    """
    if not (control := results.get("control")):
        return []
    people, candidates = fmean(row["accuracy"] for row in control), results["candidates"]
    scope = "ind" if results["listener_has_domain"] else "overall"
    return [
        f"{name} ({figure['mean']:.0f}%, against people's {people:.0f}%)"
        for name, own in summary.items()
        if (figure := own[scope]) and figure["interval"] and figure["interval"][1] < people
        if is_near_chance(figure["mean"], candidates) and not is_near_chance(people, candidates)
    ]


def _failures(summary: Mapping[str, Any]) -> Iterator[str]:
    for name, own in summary.items():
        if share := _mean(own, "failed"):
            yield f"{name} ({_percent(share)})"
        for listener, heard in own.get("transfer", {}).items():
            if _mean(heard, "failed") > share:
                yield f"{name} with {listener} ({_percent(_mean(heard, 'failed'))})"


def _mean(figures: Mapping[str, Any], measure: str) -> float:
    """0 for a run that is older than the measure."""
    return figures[measure]["mean"] if measure in figures else 0


def _percent(value: float) -> str:
    return "under 0.1%" if value < 0.1 else f"{value:.1f}%".replace(".0%", "%")
