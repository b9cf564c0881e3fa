"""Parts of a round, in the form that `rounds.js` draws."""

import math
from collections.abc import Iterable
from itertools import groupby


def shown_steps(steps: Iterable[tuple[str, int]]) -> list[tuple[str, int, int]]:
    """Each monitoring step's utterance and simulator choice, with how many in a row were alike."""
    return [(text, int(choice), len(list(alike))) for (text, choice), alike in groupby(steps)]


def shown_scores(scores: Iterable[float | None]) -> list[float | None]:
    """Four digits of each. None stands for an infinite score, which JSON cannot hold."""
    return [float(f"{s:.4g}") if s is not None and math.isfinite(s) else None for s in scores]
