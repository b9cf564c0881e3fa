"""Why a run's figures may mislead. Every table and export of the run carries these sentences."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

_NEAR_CHANCE = 0.2
"""The share of the way from chance to perfect that a player must have come."""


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

    def shares(measure: str) -> Iterable[str]:
        means = {name: (own.get(measure) or {}).get("mean") for name, own in summary.items()}
        return (f"{name} ({_percent(mean)})" for name, mean in means.items() if mean)

    def listeners(rounds: str) -> Iterable[str]:
        rows = (row for row in results.get(rounds, []) if row["near_chance"])
        return (f"{row['listener']} ({row['accuracy']:.0f}%, seed {row['seed']})" for row in rows)

    found = {
        "NEAR CHANCE on people's utterances in validation rounds": listeners("validation"),
        "NEAR CHANCE on people's utterances in the rounds played": listeners("control"),
        "NEAR CHANCE with a listener that understands people": (
            name for name, own in summary.items() if own.get("near_chance")
        ),
        "Failed rounds, which count as lost": shares("failed"),
        "Empty utterances": shares("empty"),
        "May use test rounds, as an oracle": (n for n, own in summary.items() if own["oracle"]),
    }
    return [f"{what}: {listed}." for what, who in found.items() if (listed := ", ".join(who))]


def _percent(value: float) -> str:
    return "under 0.1%" if value < 0.1 else f"{value:.1f}%".replace(".0%", "%")
