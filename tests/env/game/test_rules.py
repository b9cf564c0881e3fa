"""The rules, and the randomness that they deal with."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import quick, tiny_dataset

from refgame_env import RefgameError, SpeakerView, Utterances, load_dataset, rules
from refgame_env.game.randomness import KEY_LIMIT, derive, derive_seed, uniform

TINY = tiny_dataset()
seeds, visits = st.integers(0, 2**63), st.integers(0, 1000)
row_lists = st.lists(st.integers(0, len(TINY.rounds) - 1), min_size=1, max_size=12)


def play(said, scores):
    speaker = SimpleNamespace(speak=lambda view: said)
    listener = SimpleNamespace(listen=lambda view: scores)
    return rules.play(speaker, listener, TINY.gallery, TINY.rounds[:2])


@quick
@given(seeds, visits, row_lists)
def test_dealing_shuffles_each_round_alone_and_keeps_its_target(seed, visit, rows):
    stored = TINY.rounds[rows]
    dealt, among_all = rules.deal(stored, seed, visit), rules.deal(TINY.rounds, seed, visit)[rows]
    assert np.array_equal(np.sort(dealt.images), np.sort(stored.images))
    assert np.array_equal(dealt.target_image, stored.target_image)
    assert np.array_equal(dealt.images, among_all.images)
    assert np.array_equal(dealt.keys, among_all.keys)


def test_the_target_lands_in_every_place_equally_often():
    dealt = rules.deal(load_dataset("shapes").rounds, seed=0)
    np.testing.assert_allclose(np.bincount(dealt.target) / len(dealt), [1 / 6] * 6, atol=0.012)


def test_each_seed_round_and_visit_has_its_own_key():
    keys = [rules.deal(TINY.rounds, seed, visit).keys for seed in range(5) for visit in range(5)]
    assert len(np.unique(keys)) == 25 * len(TINY.rounds)


@quick
@given(st.lists(st.tuples(*[st.floats(allow_nan=False)] * 3), min_size=2, max_size=2))
def test_the_first_best_score_is_the_choice_and_only_the_target_is_rewarded(scores):
    transcript = play(["a", "b"], scores)
    choices = [row.index(max(row)) for row in scores]
    assert transcript.choices.tolist() == choices
    assert transcript.rewards.tolist() == [float(choice == 0) for choice in choices]


def test_scores_may_be_any_torch_tensor():
    scores = torch.eye(3, dtype=torch.bfloat16)[1:].requires_grad_()
    assert play(np.array(["a", "b"]), scores).choices.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("said", "scores", "problem"),
    [
        ("ab", np.zeros((2, 3)), "a list of strings"),
        (["a"], np.zeros((2, 3)), "2 utterances for 2 rounds, not 1"),
        (["a", None], np.zeros((2, 3)), "must be a string"),
        (["a", "b"], np.zeros((3, 2)), r"shape \(2, 3\), not \(3, 2\)"),
        (["a", "b"], np.full((2, 3), np.nan), "NaN"),
        (["a", "b"], "first", "an array of numbers"),
    ],
)
def test_illegal_moves_are_explained(said, scores, problem):
    with pytest.raises(RefgameError, match=problem):
        play(said, scores)


def test_players_that_write_to_their_views_cannot_change_the_rounds():
    class Vandal:
        def speak(self, view):
            view.target[:] = 9
            return Utterances([""] * len(view))

        def listen(self, view):
            view.images[:] = 0
            return view.images

    rounds = rules.deal(TINY.rounds, 0)
    rules.play(Vandal(), Vandal(), TINY.gallery, rounds)
    assert np.array_equal(rounds.target_image, TINY.rounds.target_image)


@quick
@given(seeds, st.text(), st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=8))
def test_a_key_is_the_same_alone_and_in_an_array(seed, label, numbers):
    keys = derive(seed, label, np.array(numbers)).tolist()
    assert keys == [derive_seed(seed, label, number) for number in numbers]
    assert all(0 <= key < KEY_LIMIT for key in keys)


def test_draws_are_uniform_and_neighbouring_streams_are_unrelated():
    draws = uniform(np.arange(3)[:, None], np.arange(20_000))
    counts, _ = np.histogram(draws, bins=10, range=(0, 1))
    np.testing.assert_allclose(counts / draws.size, 0.1, atol=0.005)
    np.testing.assert_allclose(np.corrcoef([*draws, np.roll(draws[0], 1)]), np.eye(4), atol=0.03)


@quick
@given(row_lists)
def test_a_views_randomness_depends_on_the_round_alone(rows):
    view = SpeakerView(TINY.gallery, rules.deal(TINY.rounds, 0))
    assert np.array_equal(view[rows].uniform(4), view.uniform(4)[rows])
    assert not np.array_equal(view[rows].uniform(4, stream=1), view[rows].uniform(4))
    assert view[rows].rng(0).random() == view.rng(rows[0]).random()
