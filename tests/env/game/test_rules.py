"""The rules, and the randomness that they deal with."""

import pickle
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import quick, tiny_dataset, tiny_zoo

from refgame_env import (
    NO_CHOICE,
    RefgameError,
    Reply,
    Scores,
    SpeakerEnv,
    SpeakerView,
    Utterances,
    load_dataset,
    rules,
)
from refgame_env.game.randomness import KEY_LIMIT, derive, derive_seed, uniform
from refgame_env.game.utterances import Trace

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


class Spy:
    """Keeps all that it is given."""

    def __init__(self):
        self.views = []

    def listen(self, view):
        self.views.append(view)
        return np.eye(3)[[0] * len(view)]

    def observe(self, view, targets, choices):
        self.views.append(view)


@pytest.mark.parametrize(
    ("text", "problem"), [("\0", "NUL"), ("é" * 513, "1024 bytes"), ("\ud800", "valid Unicode")]
)
@pytest.mark.parametrize("form", [list, Utterances])
def test_an_impossible_utterance_loses_its_round_unheard(text, problem, form):
    speaker = SimpleNamespace(speak=lambda view: form([("a", text)[i] for i in view.rounds.ids]))
    played = rules.play(speaker, spy := Spy(), TINY.gallery, TINY.rounds[:2])
    assert played.utterances.texts == ["a", ""]
    assert played.choices.tolist() == [0, NO_CHOICE]
    assert played.rewards.tolist() == [1, 0], "though the first candidate is the target"
    assert played.errors[0] is None
    assert played.errors[1].startswith("speaker: ") and problem in played.errors[1]
    assert [view.texts for view in spy.views] == [["a"], ["a"]]


def test_each_player_can_fail_rounds_and_attach_replies():
    said = Utterances(list("abc"), errors=["refused", None, None], replies=[[Reply("no")], [], []])
    scores = Scores([[1, 0, 0], [np.nan] * 3], [None, "unreadable"], [[], [Reply("hm", 5, 1)]])
    players = SimpleNamespace(speak=lambda view: said, listen=lambda view: scores)
    played = rules.play(players, players, TINY.gallery, TINY.rounds[:3])
    assert played.errors == ["speaker: refused", None, "listener: unreadable"]
    assert played.choices.tolist() == [NO_CHOICE, 0, NO_CHOICE]
    assert played.utterances.replies == [[Reply("no")], [], []]
    assert list(map(list, played.listener_replies)) == [[], [], [Reply("hm", 5, 1)]]


@pytest.mark.parametrize("column", ["traces", "errors", "replies"])
def test_too_few_traces_errors_or_replies_are_explained(column):
    with pytest.raises(RefgameError, match=f"2 rounds need 2 {column}, not 1"):
        Utterances(["a", "b"], **{column: [[]]})


@pytest.mark.parametrize("crash", [sys.exit, lambda: 1 / 0])
@pytest.mark.parametrize("method", ["speak", "listen", "observe"])
def test_a_crash_names_the_agent_and_the_round(crash, method):
    class Player:
        def speak(self, view):
            return [""]

        def listen(self, view):
            return view.images

    setattr(Player, method, lambda *_: crash())
    with pytest.raises(RefgameError, match=r"(exit|Zero).*er Player, in round 7\)"):
        rules.play(Player(), Player(), TINY.gallery, TINY.rounds[7])


def test_a_listener_gets_the_text_alone():
    class Text(str):
        secret = "SECRET"

    def speak(view):
        trace = Trace(["SECRET"], [0], np.zeros((1, 1)))
        return Utterances([Text("cow")], [trace], replies=[[Reply("SECRET")]])

    spy, speaker, rounds = Spy(), SimpleNamespace(speak=speak), TINY.rounds[:1]
    rules.listen(spy, TINY.gallery, rounds.images, rules.speak(speaker, TINY.gallery, rounds))
    played = rules.play(speaker, spy, TINY.gallery, rounds)
    env = SpeakerEnv(TINY, listener=spy)
    env.reset()
    env.step([*TINY.vocabulary.encode_one("cow"), 3, 7, 7])  # the ids after <eos> are not said

    assert len(spy.views) == 5
    for view in spy.views:
        assert view.texts == ["cow"] and type(view.texts[0]) is str
        assert view.utterances.traces is None
        assert pickle.dumps(view.utterances) == pickle.dumps(Utterances(["cow"]))
        view.utterances.texts[0] = "pig"
    assert played.utterances.texts == ["cow"]


def test_utterances_are_a_sequence_of_their_texts():
    said = Utterances(list("abc"), errors=[None, None, "refused"])
    assert (said, said[1], [*said]) == (["a", "b", ""], "b", ["a", "b", ""])
    assert said[[2, 0]].errors == said[::-2].errors == ["refused", None]


def test_listen_takes_a_list_of_texts():
    scores = rules.listen(spy := Spy(), TINY.gallery, TINY.rounds.images[:2], ["a", "b"])
    assert (scores.shape, spy.views[0].texts) == ((2, 3), ["a", "b"])
    with pytest.raises(RefgameError, match="2 utterances for 2 rounds, not 1"):
        rules.listen(spy, TINY.gallery, TINY.rounds.images[:2], ["a"])


def test_an_agent_made_for_other_pictures_is_refused():
    zoo, other = tiny_zoo(), load_dataset("shapes")
    speaker, listener, rounds = zoo.speaker("copy-previous"), zoo.listener("blind"), TINY.rounds[:2]
    anyone = SimpleNamespace(speak=lambda view: ["a", "b"], listen=lambda view: view.images)
    for call in (
        lambda: rules.play(anyone, listener, other.gallery, rounds),
        lambda: rules.play(speaker, anyone, other.gallery, rounds),
        lambda: rules.speak(speaker, other.gallery, rounds),
        lambda: rules.listen(listener, other.gallery, rounds.images, Utterances(["a", "b"])),
    ):
        with pytest.raises(RefgameError, match="different datasets"):
            call()


def test_a_number_of_candidates_that_an_agent_cannot_play_is_explained(zoo):
    rounds = zoo.dataset.rounds[:2]
    fewer = replace(rounds, images=rounds.images[:, :3], target=rounds.target % 3)
    with pytest.raises(RefgameError, match="built for 6 candidates, and was shown 3"):
        rules.play(zoo.speaker("baseline"), zoo.listener("food"), zoo.dataset.gallery, fewer)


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
