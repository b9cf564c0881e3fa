"""Repeated games: how they are made, their history, and the partners in them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick, tiny_dataset

import refgame_env as rg
from refgame_env import Chain, Dataset, Exchange, Game, History, Mention, RefgameError, rules
from refgame_env.game.schedule import games_of, limit_games, said_by_people
from refgame_env.sb3 import ListenerVecEnv
from refgame_experiments.runs.records import to_frame, to_records

TINY = tiny_dataset()
SPLIT = TINY.split("val")


def recorded(*lengths):
    """People's games with the pictures 0 to 2, of which they got only the first round wrong."""
    chains = [
        Chain(
            "train", "all", [Mention(f"{g}.{n}", f"say {g}.{n}", [0, 1, 2], n % 3) for n in rounds]
        )
        for g, rounds in enumerate(map(range, lengths))
    ]
    places = [n for length in lengths for n in range(length)]
    return Dataset(
        "recorded",
        TINY.gallery,
        chains,
        "recorded",
        human_correct=[n > 0 for n in places],
        repetition=[n // 3 + 1 for n in places],
        game_names=[f"pair {game}" for game in range(len(lengths))],
    )


class Counting:
    """Plays either role, and says how long the history is."""

    def __init__(self):
        self.events, self.views = [], []

    def speak(self, view):
        self.views.append(view)
        return [str(len(history)) for history in view.history]

    def listen(self, view):
        self.views.append(view)
        return -view.images

    def reset(self):
        self.events.append("reset")


class Learning(Counting):
    def observe(self, view, *feedback):
        self.events.append(view.games.tolist())


@quick
@given(st.lists(st.integers(0, len(SPLIT) - 1), min_size=1), st.integers(1, 4), st.integers(0, 99))
def test_each_candidate_is_the_target_once_in_each_repetition(rows, repetitions, seed):
    stored = SPLIT[sorted(set(rows))]
    games = rules.deal(rules.repeat(stored, repetitions), seed)
    sets = []
    for game in (games[own] for own in games_of(games)):
        pictures = sorted(game.images[0].tolist())
        sets.append(tuple(pictures))
        assert np.sort(game.images).tolist() == [pictures] * len(game)
        assert game.repetition.tolist() == sorted([*range(1, repetitions + 1)] * 3)
        assert np.sort(game.target_image.reshape(-1, 3)).tolist() == [pictures] * repetitions
    assert sorted(sets) == sorted(set(map(tuple, np.sort(stored.images).tolist())))
    assert len(set(games.keys.tolist())) == len(games)

    for text, target in zip(said_by_people(TINY, games), games.target_image, strict=True):
        assert TINY.gallery.ids[target] in text if target in stored.target_image else text == ""


def test_neither_the_targets_place_nor_their_order_carries_over():
    games = rules.deal(rules.repeat(SPLIT[0], 2000), seed=0)
    places = games.target[games.target_image == 0]
    firsts = games.target_image[::3]
    for column in (places, firsts):
        assert np.mean(column[1:] == column[:-1]) == pytest.approx(1 / 3, abs=0.04)


@quick
@given(st.integers(1, 3), st.integers(1, 80))
def test_a_limit_takes_whole_games_evenly_and_a_larger_one_keeps_them(repetitions, limit):
    games, length = rules.repeat(SPLIT, repetitions), 3 * repetitions
    kept = limit_games(games, limit)
    assert len(kept) == min(max(limit // length, 1) * length, len(games))
    assert {len(own) for own in games_of(kept)} == {length}
    assert np.ptp(np.bincount(kept.domain, minlength=2)) <= length
    assert set(kept.keys) <= set(limit_games(games, limit + length).keys)
    assert np.array_equal(rules.repeat(SPLIT, repetitions, limit).keys, kept.keys)


def test_too_many_repetitions_are_refused_before_they_are_made():
    with pytest.raises(RefgameError, match="fewer games or repetitions"):
        rules.repeat(SPLIT, 10**12)


@quick
@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 2)), max_size=30))
def test_a_history_never_changes_however_it_is_continued(moves):
    known = [(History(), [])]
    for number, (which, target) in enumerate(moves):
        history, rounds = known[which % len(known)]
        exchange = Exchange((5, 6, 7), str(number), target, None)
        known.append((history.after(exchange), [*rounds, exchange]))
    for history, rounds in known:
        assert (list(history), history[-2:], len(history)) == (rounds, rounds[-2:], len(rounds))
        about = [exchange for exchange in rounds if exchange.target == 1]
        assert history.about(6) == about
        assert history.last_mention(6) == (len(about), about[-1].utterance if about else "")


@pytest.mark.parametrize("recall", [True, False])
def test_both_players_see_the_game_so_far_and_the_speaker_its_own_last_words(recall):
    speaker, listener, games = Counting(), Counting(), rules.deal(rules.repeat(SPLIT, 2), 0)
    played = rules.play(speaker, listener, TINY.gallery, games, recall)
    assert len(speaker.views) == len(listener.views) == 6, "the games are batched"
    columns = games.images.tolist(), played.utterances.texts, games.target, played.choices
    rounds = [
        Exchange(tuple(images), *rest)
        for images, *rest in zip(*columns, games.repetition, strict=True)
    ]
    for step, (said, heard) in enumerate(zip(speaker.views, listener.views, strict=True)):
        for row, own in enumerate(games_of(games)):
            before = [rounds[earlier] for earlier in own[:step]]
            assert said.history[row] == heard.history[row] == before
            assert said.repetition[row] == heard.repetition[row] == step // 3 + 1
            last = [e.utterance for e in before if e.target_image == rounds[own[step]].target_image]
            assert said.previous[row] == (last[0] if last and recall else "")


def test_a_learner_has_one_game_at_a_time_unless_it_keeps_them_apart():
    games = rules.deal(recorded(2, 3).rounds, 0)
    rules.play(Counting(), listener := Learning(), TINY.gallery, games)
    assert listener.events == ["reset", [0], [0], "reset", [0], [0], [0]]

    listener = Learning()
    listener.keeps_games_apart = True
    played = rules.play(Counting(), listener, TINY.gallery, games)
    assert listener.events == ["reset", [0, 1], [0, 1], [1]]
    assert played.utterances.texts == ["0", "1", "0", "1", "2"]


@pytest.mark.parametrize("listener", [Counting(), Learning()])
def test_new_partners_have_no_history(listener):
    games = rules.swap_partner(rules.deal(rules.repeat(SPLIT[0], 3), 0), after=2)
    played = rules.play(Counting(), listener, TINY.gallery, games)
    assert played.utterances.texts == list("012345012")
    assert played.rounds.repetition.tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 3]


def test_the_driver_swaps_a_player_in_mid_game():
    speaker, first, second = Learning(), Learning(), Learning()
    game, rounds = Game(TINY.gallery, speaker, first), rules.repeat(SPLIT[0], 1)
    for row in range(3):
        game.deal(rounds[row])
        game.step()
        if row == 2:
            game.swap(listener=second)
            game.step()
        game.step()
    assert game.state.utterances.texts == ["0"]
    assert speaker.events == [[0], [0], "reset", [0]]
    assert (first.events, second.events) == ([[0], [0]], ["reset", [0]])


def test_an_environment_swaps_its_partner_in_mid_game():
    env = rg.ListenerEnv(TINY, speaker=Counting(), repetitions=2)
    env.reset(seed=0)
    for _ in range(4):
        before, *_ = env.step(0)
    after = env.swap_partner(Counting())
    views = [rg.listener_view(TINY.gallery, seen) for seen in (before, after)]
    assert [(v.texts, len(v.history[0]), v.repetition[0]) for v in views] == [
        (["4"], 4, 2),
        (["0"], 0, 2),
    ]
    assert [env.step(0)[2] for _ in range(2)] == [False, True]

    env = rg.ReferenceParallelEnv(TINY, repetitions=2)
    env.reset(seed=0)
    for _ in range(8):
        env.step({"speaker_0": "that", "listener_0": 0})
    view = rg.speaker_view(TINY.gallery, env.swap_partner()["speaker_0"])
    assert (view.previous, view.history) == ([""], ([],))


def test_a_listener_observes_the_target_only_after_it_has_chosen():
    env = rg.ReferenceParallelEnv(TINY, repetitions=1)
    seen, last = env.reset(seed=0)[0], (-1, -1)
    while env.agents:
        target = seen["speaker_0"]["target"].item()
        heard = env.step({"speaker_0": "a"})[0]["listener_0"]
        assert heard in env.observation_space("listener_0")
        assert (heard["last_target"], heard["last_choice"]) == last
        seen, last = env.step({"listener_0": 2})[0], (target, 2)


def test_an_environment_replays_peoples_games_in_order():
    env, games = rg.ListenerEnv(recorded(2, 7, 4)), []
    for _ in range(3):
        (seen, _), texts, done = env.reset(), [], False
        while not done:
            assert seen in env.observation_space
            texts += rg.listener_view(TINY.gallery, seen).texts
            seen, _, done, *_ = env.step(0)
        games.append(texts)
    assert sorted(games) == [[f"say {g}.{n}" for n in range(k)] for g, k in enumerate((2, 7, 4))]

    loose = rg.ListenerEnv(recorded(2, 7), rounds_per_episode=1)
    assert "repetition" not in loose.reset()[0]


def test_a_batch_of_games_ends_with_its_shortest():
    env = ListenerVecEnv(recorded(2, 5), num_envs=2)
    is_longer = [text == "say 1.0" for text in rg.listener_view(TINY.gallery, env.reset()).texts]
    assert not env.step([0, 0])[2].any()
    _, _, dones, infos = env.step([0, 0])
    assert dones.all()
    assert [info["TimeLimit.truncated"] for info in infos] == is_longer


def test_records_say_which_game_and_how_people_did():
    dataset, player = recorded(2, 4), Counting()

    def frame(rounds):
        played = rules.play(player, player, TINY.gallery, rules.deal(rounds, 0))
        return to_frame(to_records(dataset, 0, "speaker", "listener", played))

    replayed = frame(dataset.rounds)
    assert replayed.game.tolist() == ["pair 0"] * 2 + ["pair 1"] * 4
    assert replayed.repetition.tolist() == [1, 1, 1, 1, 1, 2]
    assert replayed.human_correct.tolist() == [0, 1, 0, 1, 1, 1]

    made = frame(rules.repeat(dataset.rounds, 2))
    assert (set(made.game), made.repetition.max()) == ({"0.0"}, 2)
    assert "human_correct" not in made
    assert "game" not in frame(dataset.rounds.without_games())


def test_moves_that_are_passed_to_a_game_are_checked():
    dataset = tiny_dataset()
    game = Game(dataset.gallery)
    with pytest.raises(RefgameError, match="deal a round first"):
        game.view()
    game.deal(rules.deal(dataset.split("val")[:2], 0))
    for turn, wrong, right in (
        ("speaker", ["ab", ["one"], [1, 2]], ["cod", "hen"]),
        ("listener", [[0], [0, 3], [0, -2], [0.5, 1], "ab", rg.Scores([[0, 1]] * 2)], [2, 0]),
    ):
        for move in wrong:
            with pytest.raises(RefgameError):
                game.step(move)
            assert game.turn == f"{turn}_0"
        game.step(right)
    assert game.state.choices.tolist() == [2, 0]
