"""What the base classes do for a plug-in that writes one method."""

import copy
import json
from typing import ClassVar

import numpy as np
import pytest
from support import play_episode, some_rounds, tiny_zoo

from refgame_agents import Listener, Speaker
from refgame_agents.loading.loader import load
from refgame_env import (
    ListenerEnv,
    ReferenceParallelEnv,
    RefgameError,
    SpeakerEnv,
    rules,
    shapes_v0,
)
from refgame_experiments.runs.match import play_match

STRANGE = "Zyxxy,  naïve <eos> 🙂\n" + "and so on " * 40


class Stranger(Speaker):
    calls = 0

    def speak(self, view):
        self.calls += 1
        return [STRANGE] * len(view)


class Scribe(Listener):
    def __init__(self, kit):
        self.heard = []

    def listen(self, view):
        self.heard += view.texts
        return -view.images


class Learner(Speaker):
    everyone: ClassVar[list] = []

    def __init__(self, kit):
        super().__init__(kit)
        self.everyone.append(self)
        self.reset()

    def reset(self):
        self.seen = []

    def speak(self, view):
        return [f"after {len(self.seen)}"] * len(view)

    def observe(self, view, utterances, choices):
        self.seen += zip(view.rounds.ids.tolist(), utterances.texts, choices.tolist(), strict=True)


class Pupil(Scribe):
    def reset(self):
        self.seen = []

    def observe(self, view, targets, choices):
        self.seen += zip(view.texts, targets.tolist(), choices.tolist(), strict=True)


def test_a_string_with_unknown_words_reaches_a_plug_in_listener_whole(zoo):
    listener = zoo.listener(Scribe, audience="food")
    [(shown, _, choice, _)] = play_episode(
        shapes_v0.parallel_env(), zoo.speaker(Stranger), listener
    )
    assert listener.heard == [STRANGE]
    assert choice == shown["images"].argmin()


def test_act_computes_nothing_on_an_idle_turn(zoo):
    speaker, listener = zoo.speaker(Stranger), zoo.listener(Scribe, audience="food")
    listener.heard.clear()  # a zoo builds each listener once
    rounds = list(play_episode(shapes_v0.parallel_env(rounds_per_episode=3), speaker, listener))
    assert speaker.calls == len(listener.heard) == len(rounds) == 3


def test_a_learning_speaker_gets_each_choice_once_through_act(zoo):
    speaker, listener = zoo.speaker(Learner), zoo.listener(Scribe, audience="food")
    env = shapes_v0.parallel_env(rounds_per_episode=6)
    played = [(s["round"].item(), u, c) for s, u, c, _ in play_episode(env, speaker, listener)]
    assert [text for _, text, _ in played] == [f"after {count}" for count in range(6)]
    assert speaker.seen == played


@pytest.mark.parametrize("seeds", [(0, None, None, None), (0, 1, 2, 3), (5, 5, 5, 5)])
def test_a_learning_speaker_gets_the_choices_of_one_round_episodes(zoo, seeds):
    speaker, listener = zoo.speaker(Learner), zoo.listener(Scribe, audience="food")
    env = shapes_v0.parallel_env()
    played = [
        (shown["round"].item(), text, choice)
        for seed in seeds
        for shown, text, choice, _ in play_episode(env, speaker, listener, seed)
    ]
    assert speaker.seen == played


def test_a_partner_goes_on_learning_over_one_round_episodes(zoo):
    speaker = zoo.speaker(Learner)
    env = ListenerEnv(zoo.dataset, speaker=speaker)
    for episode in range(5):
        env.reset(seed=episode)
        env.step(episode)
    assert [seen[1:] for seen in speaker.seen] == [(f"after {n}", n) for n in range(5)]


@pytest.mark.parametrize("shown", [lambda observation: observation, dict], ids=["own", "arrays"])
def test_a_round_dealt_twice_running_gets_each_visits_own_choice(shown):
    zoo = tiny_zoo()
    zoo.dataset.round_splits[0] = "once"
    zoo.dataset.splits += ("once",)
    speaker, env = zoo.speaker(Learner), ReferenceParallelEnv(zoo.dataset, split="once")
    for choice in (2, 0, 1, 0):
        seen, _ = env.reset()
        while env.agents:
            said = speaker.act(shown(seen["speaker_0"]))
            seen, *_ = env.step({"speaker_0": said, "listener_0": choice})
    assert [choice for *_, choice in speaker.seen][:3] == [2, 0, 1]


@pytest.mark.parametrize("bare", [dict, copy.deepcopy])
def test_a_loop_that_cannot_give_feedback_is_shown_the_right_one(zoo, bare):
    speaker, env = zoo.speaker(Learner), shapes_v0.parallel_env()
    said = speaker.act(bare(env.reset(seed=0)[0]["speaker_0"]))
    heard = env.step({"speaker_0": said})[0]["listener_0"]
    with pytest.raises(RefgameError, match=r"act\(observations\[name\]\)"):
        zoo.listener(Pupil, audience="food").act(bare(heard))
    with pytest.raises(RefgameError, match=r"act\(observations\[name\]\)"):
        speaker.act(bare(env.reset(seed=1)[0]["speaker_0"]))


def test_a_game_is_not_played_without_its_history(zoo):
    seen = shapes_v0.parallel_env(repetitions=2).reset()[0]["speaker_0"]
    with pytest.raises(RefgameError, match="history"):
        zoo.speaker(Stranger).act(dict(seen))


def test_a_learning_listener_is_shown_each_target_and_choice(zoo):
    listener = zoo.listener(Pupil, audience="food")
    listener.reset()
    played = play_episode(
        shapes_v0.parallel_env(rounds_per_episode=4), zoo.speaker("human"), listener
    )
    expected = [(text, shown["target"].item(), choice) for shown, text, choice, _ in played]
    assert listener.seen == expected

    env = SpeakerEnv(zoo.dataset, listener=listener)
    seen, _ = env.reset(seed=0)
    env.step("this")
    assert listener.seen == [("this", seen["target"].item(), seen["images"].argmin())]


def test_a_learning_listener_starts_afresh_with_each_speaker_in_the_benchmark(zoo):
    class Counter(Pupil):
        has_domain = False

        def listen(self, view):
            return np.full(view.images.shape, len(self.seen))

    for _ in range(2):
        match = play_match(
            zoo, load(Speaker, "human"), load(Listener, Counter), some_rounds(zoo, 5)
        )
        assert [json.loads(line)["scores"][0] for line in match.lines.splitlines()] == [*range(5)]


def test_a_copy_of_an_environment_leaves_its_players_behind(zoo):
    speaker, env = zoo.speaker(Learner), shapes_v0.parallel_env()
    env.step({"speaker_0": speaker.act(env.reset(seed=0)[0]["speaker_0"])})
    speaker.kit = (_ for _ in ())  # which cannot be copied
    copy.deepcopy(env).step({"listener_0": 1})
    env.step({"listener_0": 2})
    assert [choice for *_, choice in speaker.seen] == [2]


def test_a_learning_speaker_gets_each_choice_once_in_the_benchmark(zoo, monkeypatch):
    monkeypatch.setattr(Learner, "everyone", [])
    match = play_match(zoo, load(Speaker, Learner), load(Listener, Scribe), some_rounds(zoo, 10))
    records = [json.loads(line) for line in match.lines.splitlines()]
    names = zoo.dataset.round_names
    for domain, speaker in zip(zoo.dataset.domains, Learner.everyone, strict=True):
        own = [r for r in records if r["listener"] == domain]
        assert [r["utterance"] for r in own] == [f"after {count}" for count in range(10)]
        assert [(names[row], text, choice) for row, text, choice in speaker.seen] == [
            (r["round_id"], r["utterance"], r["choice"]) for r in own
        ]
    assert match.facts["choices_seen"] is None  # it has not said what it learned elsewhere


def test_a_speaker_that_reads_its_audience_speaks_anew_to_each_listener(zoo):
    class Greeter(Speaker):
        fingerprint = "1"

        def speak(self, view):
            return np.full(len(view), f"hello {self.kit.audience}")

    match = play_match(zoo, load(Speaker, Greeter), load(Listener, Scribe), some_rounds(zoo, 5))
    said = {(r["listener"], r["utterance"]) for r in map(json.loads, match.lines.splitlines())}
    assert said == {(domain, f"hello {domain}") for domain in zoo.dataset.domains}


def test_an_observe_that_is_set_on_the_instance_is_called():
    zoo, seen = tiny_zoo(), []
    speaker = zoo.speaker("copy-previous")
    speaker.observe = lambda view, utterances, choices: seen.extend(choices)
    played = rules.play(speaker, zoo.listener("blind"), zoo.dataset.gallery, some_rounds(zoo, 3))
    assert seen == played.choices.tolist()


def test_a_swap_outside_games_resets_the_agents_that_act():
    zoo = tiny_zoo()
    players = {"speaker_0": zoo.speaker(Learner), "listener_0": zoo.listener("blind")}
    env = ReferenceParallelEnv(zoo.dataset, rounds_per_episode=4)
    observations, _ = env.reset(seed=0)
    for step in range(8):
        if step == 2:
            observations = env.swap_partner()
        actions = {name: players[name].act(observations[name]) for name in env.agents}
        observations = env.step(actions)[0]
    assert [text for _, text, _ in players["speaker_0"].seen] == ["after 0", "after 1", "after 2"]
