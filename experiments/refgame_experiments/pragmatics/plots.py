"""The figures of `refgame pragmatics`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from refgame_experiments.pragmatics.config import DA, DS, ENSEMBLE, TEACHERS
from refgame_experiments.pragmatics.speaker_scores import Score
from refgame_experiments.pragmatics.summary import Summary
from refgame_experiments.pragmatics.uncertainty import Hearing
from refgame_experiments.render.outputs import Plot
from refgame_experiments.render.plotting import COLOURS, legend_above, panels
from refgame_experiments.statistics import Estimate

_COLOURS = dict(zip((None, *TEACHERS), ("#888888", *COLOURS), strict=False))
_NAMES = {None: "no listener", DS: "domain-specific (ds)", DA: "domain-agnostic (da)"}
_MARKERS = {DS: "s", ENSEMBLE: "D", DA: "o"}
_CHANCE = 100 / 3
_GUIDE: dict[str, Any] = {"color": "#555555", "linestyle": ":", "linewidth": 1}
_BARS_NOTE = "With 95% intervals. The dotted line is chance."


def plots(summary: Summary) -> dict[str, Plot]:
    return {
        "entropy": _entropy(summary.listeners),
        "reliability": _reliability(summary.listeners),
        "objectives": _objectives(summary.speakers),
    }


def _entropy(hearings: Sequence[Hearing]) -> Plot:
    figure, grid = panels(rows=2, size=(7.2, 2.2), sharex=True)
    for axes, measure, digits in zip(grid, ("entropy", "accuracy"), (2, 0), strict=True):
        _bars(axes, {(h.utterances, h.listener): getattr(h, measure) for h in hearings}, digits)
    grid[0].set(ylabel="Entropy (1 is a guess)", ylim=(0, 1))
    grid[1].set(ylabel="Accuracy (%)", ylim=(0, 100))
    grid[1].axhline(_CHANCE, **_GUIDE)
    legend_above(figure)
    return Plot("The listeners' uncertainty and accuracy", figure, _BARS_NOTE)


def _reliability(hearings: Sequence[Hearing]) -> Plot:
    sets = list(dict.fromkeys(hearing.utterances for hearing in hearings))
    figure, grid = panels(3, -(-len(sets) // 3), size=(2.5, 2.4), sharey=True)
    figure.get_layout_engine().set(hspace=0.08)  # type: ignore[union-attr, call-arg]
    for axes, name in zip(grid, sets, strict=False):
        axes.plot([0, 100], [0, 100], **_GUIDE)
        axes.set(title=name, xlim=(30, 106), ylim=(0, 113), xlabel="Confidence (%)")
    for hearing in hearings:
        axes, colour = grid[sets.index(hearing.utterances)], _COLOURS[hearing.listener]
        bins = [(b.share, b.confidence, b.accuracy) for b in hearing.reliability if b.share >= 1]
        share, *points = np.array(bins).T
        axes.plot(*points, color=colour, linewidth=1, label=_label(hearing.listener))
        # Hollow, and of different shapes, because confident listeners land on the same spot.
        marker = _MARKERS[hearing.listener]
        axes.scatter(*points, s=2 * share, marker=marker, facecolors="none", edgecolors=colour)
    for axes in grid[::3]:
        axes.set_ylabel("Accuracy (%)")
    for axes in grid[len(sets) :]:
        axes.set_visible(False)
    legend_above(figure)
    note = (
        "A calibrated listener follows the diagonal. A mark's area is its share of the rounds, and "
        "bins with under 1% of them are left out."
    )
    return Plot("Reliability diagrams", figure, note)


def _objectives(scores: Sequence[Score]) -> Plot:
    figure, grid = panels(rows=2, size=(7.6, 2.2), sharex=True)
    trained = {
        (f"{c.captions:,} captions\n{c.updates} updates", c.teacher): score
        for score in scores
        if (c := score.condition)
    }
    for axes, measure in zip(grid, ("held_out", "in_domain"), strict=True):
        _bars(axes, {key: getattr(score, measure) for key, score in trained.items()})
    grid[0].set(ylabel="Held-out listeners (%)", ylim=(0, 100))
    grid[0].axhline(_CHANCE, **_GUIDE)
    grid[1].set(ylabel="In-domain words (%)", ylim=(0, 100))
    legend_above(figure)
    note = f"A colour is the listener in the pragmatic term. {_BARS_NOTE}"
    return Plot("Speakers, by what they learned from", figure, note)


def _bars(axes: Any, bars: dict[tuple[str, str | None], Estimate | None], digits: int = 0) -> None:
    """Bars by (group, teacher). Each has its figure, or a zero would look like a bar not run."""
    groups = list(dict.fromkeys(group for group, _ in bars))
    teachers = [name for name in _COLOURS if any(name == teacher for _, teacher in bars)]
    width = 0.8 / len(teachers)
    for place, name in enumerate(teachers):
        shown = [(at, *bar) for at, group in enumerate(groups) if (bar := bars.get((group, name)))]
        at, mean, low, high = np.array(shown).reshape(-1, 4).T
        drawn = axes.bar(
            at - 0.4 + (place + 0.5) * width,
            mean,
            width,
            yerr=np.abs([mean - low, high - mean]),
            color=_COLOURS[name],
            label=_label(name),
            error_kw={"linewidth": 1},
        )
        axes.bar_label(drawn, fmt=f"%.{digits}f", fontsize=6.5, padding=1)
    axes.set_xticks(range(len(groups)), groups, fontsize=7.5)


def _label(teacher: str | None) -> str | None:
    return _NAMES.get(teacher, teacher)
