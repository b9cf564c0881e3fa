"""Figures 4, 8 and 9: which words adaptation brings in, and which of them succeed."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
from scipy.stats import ttest_ind_from_stats

from refgame_experiments import statistics
from refgame_experiments.analyses import curves
from refgame_experiments.analyses.cells import PAPER, beside_paper, noted, reported
from refgame_experiments.analyses.conditions import Conditions
from refgame_experiments.analyses.config import NotApplicable
from refgame_experiments.analyses.frames import HUMAN
from refgame_experiments.analyses.ratings import with_ages
from refgame_experiments.analyses.words import owners_of_words, with_domain_words
from refgame_experiments.render.outputs import Outputs, Plot
from refgame_experiments.render.plotting import legend_above, panels
from refgame_experiments.runs import paper
from refgame_experiments.statistics import POOLED, Estimate
from refgame_experiments.table import MISSING, p_value

# By column: its name in a table, and on an axis.
_MEASURES = {
    "age": ("Age", "Age of acquisition (years)"),
    "image_words": ("Image words", "Image-domain words (%)"),
    "listener_words": ("Listener words", "Listener-domain words (%)"),
}
DOMAIN_WORDS = "A word belongs to a domain if people used it in that domain only."


def figure4a(given: Conditions) -> Outputs:
    said, which = adapted(given.studied.rounds)
    rated, coverage = with_ages(said, given.ratings)
    title = "Figure 4a: age of acquisition in utterances that succeed and fail"
    theirs = paper.SUCCESS_T if given.studies_the_papers_speaker else {}
    return noted(by_outcome(rated, title, f"{which} {coverage}", theirs), given.studied.note)


def figure4b(given: Conditions) -> Outputs:
    said, which = adapted(given.studied.rounds)
    counted = with_domain_words(said, owners_of_words(given.corpus))
    title = "Figure 4b: domain-specific words in utterances that succeed and fail"
    theirs = paper.SUCCESS_T if given.studies_the_papers_speaker else {}
    return noted(by_outcome(counted, title, f"{which} {DOMAIN_WORDS}", theirs), given.studied.note)


def figure8(given: Conditions) -> Outputs:
    rated, coverage = with_ages(curves.hardest(given.steps)[0], given.ratings)
    title = "Figure 8: mean age of acquisition of an utterance's words"
    return noted(over_steps(rated, title, coverage), given.studied.note)


def figure9(given: Conditions) -> Outputs:
    counted = with_domain_words(given.steps, owners_of_words(given.corpus))
    title = "Figure 9: domain-specific words (% of an utterance)"
    return noted(over_steps(counted, title, DOMAIN_WORDS), given.studied.note)


def adapted(rounds: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The utterances that Figure 4 is about, and a sentence that says which."""
    if not rounds["monitored"].any():
        return rounds, "All utterances."
    steered = rounds[rounds["steps"] > 0]
    forecast = [trace[-1].simulator_choice for trace in steered["trace"]]
    convincing = steered[steered["target"] == forecast]
    if convincing.empty:
        raise NotApplicable("no utterance was steered until the simulator chose the target")
    return convincing, "Utterances that were steered until the simulator chose the target."


def over_steps(steps: pd.DataFrame, title: str, note: str) -> Outputs:
    """Figures 8 and 9, for the measures that are columns of `steps`."""
    steps, scope = curves.hardest(steps)
    measures = [column for column in _MEASURES if column in steps]
    kept = curves.by_step(steps.dropna(subset=measures))
    figure, grid = panels(len(measures), size=(3.6 if measures[1:] else 4.6, 2.9))
    columns = {}
    for axes, measure in zip(grid, measures, strict=True):
        name = _MEASURES[measure][0]
        columns[name] = curves.curve(kept, partial(_mean, column=measure))
        curves.draw(axes, columns[name], "Speaker")
        _label(axes, measure)
        start = steps.loc[steps["step"] == 0, measure]
        columns[f"Change in {name.lower()}"] = {
            step: change
            for step, rows in kept.items()
            if step not in (HUMAN, 0)
            and (change := _mean(rows.assign(gap=rows[measure] - start[rows.index]), "gap"))
        }
    legend_above(figure)
    note = (
        f"{scope} {note} {curves.SURVIVORS} A change is against the same rounds at step 0. "
        f"{curves.BANDS}"
    )
    plot = Plot(title, figure, note)
    return {"": plot, "values": curves.values_table(plot, kept, columns, digits=2)}


def by_outcome(said: pd.DataFrame, title: str, note: str, theirs: Mapping[str, float]) -> Outputs:
    """Figure 4 and section 7.3's t-tests, for the measures that are columns of `said`."""
    measures = [column for column in _MEASURES if column in said]
    said = said.dropna(subset=measures)
    scopes = {"OOD": said[said["scope"] == "OOD"], "All": said}
    outcomes = {name: (s[s["correct"]], s[~s["correct"]]) for name, s in scopes.items()}
    outcomes = {name: pair for name, pair in outcomes.items() if min(map(len, pair)) > 1}
    if not outcomes:
        raise NotApplicable("it needs two adapted utterances that succeeded and two that failed")

    figure, grid = panels(len(measures), size=(3.6, 2.9))
    rows = []
    for axes, measure in zip(grid, measures, strict=True):
        means = [[statistics.mean(s, measure, POOLED) for s in pair] for pair in outcomes.values()]
        _draw(axes, means, [f"{scope} rounds" for scope in outcomes])
        _label(axes, measure)
        for (scope, (won, lost)), pair in zip(outcomes.items(), means, strict=True):
            gap = statistics.difference(won, lost, measure, POOLED).estimate
            row = [_MEASURES[measure][0], scope, *(f"{mean.mean:.2f}" for mean in pair)]
            test = _t_test(won[measure], lost[measure])
            rows.append([*row, gap.text(2, "+"), *test, reported(theirs, measure)])
    legend_above(figure)

    counts = "; ".join(
        f"{scope}: {len(won):,} succeeded and {len(lost):,} failed"
        for scope, (won, lost) in outcomes.items()
    )
    note = f"{note} {counts}. Bars and brackets are 95% intervals."
    tests = beside_paper(
        f"{title}, tested",
        ["Measure", "Rounds", "Succeeded", "Failed", "Difference", "t", "p", f"{PAPER}'s t"],
        rows,
        f"{note} Student's t takes utterances to be independent; the interval does not."
        + " The paper does not say which rounds it tests." * bool(theirs),
        text_columns=2,
    )
    return {"": Plot(title, figure, note), "tests": tests}


def _mean(rows: pd.DataFrame, column: str) -> Estimate | None:
    rows = rows.dropna(subset=column)
    return statistics.mean(rows, column, POOLED) if len(rows) else None


def _t_test(first: pd.Series, second: pd.Series) -> tuple[str, str]:
    if first.nunique() == second.nunique() == 1:
        return MISSING, MISSING
    test = ttest_ind_from_stats(*(x for s in (first, second) for x in (s.mean(), s.std(), len(s))))
    return f"{test.statistic:.2f}", p_value(test.pvalue)


def _label(axes: Any, measure: str) -> None:
    axes.set_ylabel(_MEASURES[measure][1])
    if measure != "age":  # a share
        curves.from_zero(axes)


def _draw(axes: Any, means: Sequence[Sequence[Estimate]], scopes: list[str]) -> None:
    """`means` has a pair for each scope: where the listener was right, and where it was wrong."""
    for side, (outcome, marker) in enumerate([("Succeeded", "o"), ("Failed", "s")]):
        mean, _, high = (pd.Series(field) for field in zip(*(p[side] for p in means), strict=True))
        places = mean.index + (side - 0.5) * 0.3
        axes.errorbar(places, mean, high - mean, fmt=marker, capsize=3, label=outcome)
    axes.set_xticks(range(len(scopes)), scopes)
    axes.set_xlim(-0.6, len(scopes) - 0.4)
