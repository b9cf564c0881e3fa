"""Intervals and tests: against plain forms, SciPy, and simulation."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from interval_coverage import WORLDS, World, coverage, simulate
from support import quick

from refgame_env import RefgameError
from refgame_experiments import statistics

ALONE = (), ("picture",)


def independent(values):
    return pd.DataFrame({"value": values, "picture": range(len(values))})


def test_independent_rounds_get_students_interval_and_paired_test():
    first, second = np.random.default_rng(0).normal(size=(2, 30))
    test = scipy.stats.ttest_rel(first, second)
    gap, p = statistics.difference(independent(first), independent(second), "value", *ALONE)
    assert [gap.low, gap.high, p] == pytest.approx([*test.confidence_interval(), test.pvalue])
    _, *interval = statistics.mean(independent(first), "value", *ALONE)
    assert interval == pytest.approx(scipy.stats.ttest_1samp(first, 0).confidence_interval())


@quick
@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=2, max_size=25))
def test_the_jackknife_is_the_mean_of_cells_with_each_picture_left_out(rows):
    rounds = pd.DataFrame(rows, columns=["value", "cell", "picture"])
    pictures = rounds["picture"].unique()
    estimate = statistics.mean(rounds, "value", ["cell"], ["picture"])
    assert estimate.mean == pytest.approx(rounds.groupby("cell")["value"].mean().mean())
    if len(pictures) == 1:
        assert math.isnan(estimate.low)
        return
    without = [rounds[rounds["picture"] != p].groupby("cell")["value"].mean() for p in pictures]
    error = np.std([cells.mean() for cells in without]) * math.sqrt(len(pictures) - 1)
    reach = scipy.stats.t.ppf(0.975, len(pictures) - 1) * error
    assert estimate.high - estimate.mean == pytest.approx(reach, abs=1e-9)


def test_playing_the_same_rounds_again_does_not_narrow_the_interval():
    rounds, _ = simulate(WORLDS[0], np.random.default_rng(0))
    copies = pd.concat([rounds.assign(seed=seed) for seed in range(5)])
    assert statistics.mean(copies, "correct") == pytest.approx(statistics.mean(rounds, "correct"))


def test_rounds_of_games_get_students_interval_over_whole_games():
    random = np.random.default_rng(0)
    values = random.normal(size=(9, 1)) + random.normal(size=(2, 9, 24))  # 9 games of 24 rounds
    game, place = np.divmod(np.arange(9 * 24), 24)
    where = {"game": game, "picture": place % 4, "seed": 0, "listener": "", "domain": ""}
    first, second = (pd.DataFrame(where | {"value": side.ravel()}) for side in values)
    alone = scipy.stats.ttest_1samp(values[0].mean(axis=1), 0)
    assert statistics.mean(first, "value")[1:] == pytest.approx(alone.confidence_interval())
    paired = scipy.stats.ttest_rel(*values.mean(axis=2))
    assert statistics.difference(first, second, "value").p == pytest.approx(paired.pvalue)


@pytest.mark.parametrize("correct", [True, False])
def test_a_perfect_score_is_still_uncertain_and_within_bounds(correct):
    mean, low, high = statistics.percentage(independent([correct] * 20), "value", *ALONE)
    assert 0 <= low <= mean == 100 * correct <= high <= 100
    assert 10 < high - low < 25


@pytest.mark.parametrize("gap", [1, 0.1, 0])
@pytest.mark.parametrize("count", [2, 3, 12])
def test_a_gap_that_never_varies_gets_the_sign_test_and_no_interval(gap, count):
    second = np.random.default_rng(0).normal(size=count)
    sides = independent(second + gap), independent(second)
    estimate, p = statistics.difference(*sides, "value", *ALONE)
    assert estimate.text(sign="+") == f"{gap:+.1f}"
    assert p == pytest.approx(scipy.stats.binomtest(count, count).pvalue if gap else 1)


def test_a_selection_of_no_rounds_is_refused():
    nothing = pd.DataFrame(columns=["correct", "picture", *statistics.CELLS])
    with pytest.raises(RefgameError, match="no rounds"):
        statistics.percentage(nothing)


def test_a_figure_is_shown_the_same_however_it_was_summed():
    assert len({statistics.Estimate(58.25 + e, 0, 1).text() for e in (-1e-14, 0, 1e-14)}) == 1


def test_a_difference_in_points_stays_within_what_it_can_be():
    assert statistics.Estimate(0.5, -0.7, 1.7).in_points().text() == "50.0 [-70.0, 100.0]"


def test_holm_steps_down_and_passes_over_what_was_not_tested():
    corrected = statistics.holm([0.04, math.nan, 0.01, 0.03, 0.6])
    assert corrected == pytest.approx([0.09, math.nan, 0.04, 0.09, 0.6], nan_ok=True)


@pytest.mark.parametrize("seeds", [2, 3])
def test_nothing_is_bolder_than_students_t_over_the_seeds_alone(seeds):
    random, world = np.random.default_rng(0), World("", rounds=120, seeds=seeds, by_seed=0.03)
    for _ in range(15):
        sides = list(simulate(world, random))
        first, second = (side.groupby("seed")["correct"].mean() for side in sides)
        if (first - second).round(9).nunique() == 1:
            continue
        test = scipy.stats.ttest_rel(first, second)
        gap, p = statistics.difference(*sides, "correct", statistics.POOLED)
        assert gap.high >= test.confidence_interval().high - 1e-9 and p >= test.pvalue - 1e-9
        assert (p < 0.05) == (not gap.low <= 0 <= gap.high)


@pytest.mark.parametrize("name", ["1 seed", "2 seeds that differ", "Study of 8"])
def test_intervals_cover_at_about_their_stated_rate(name):
    [world] = [world for world in WORLDS if world.name == name]
    for covered in coverage(world._replace(rounds=min(world.rounds, 600)), repeats=200):
        assert 92 <= covered <= 99
