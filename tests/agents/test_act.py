"""What the base classes do for a plug-in that writes one method."""

import json
from typing import ClassVar

import numpy as np
from support import play_episode, some_rounds

from refgame_agents import Listener, Speaker
from refgame_agents.loading.loader import load
from refgame_env import shapes_v0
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


def test_a_learning_speaker_gets_the_choices_of_one_round_episodes(zoo):
    speaker, listener = zoo.speaker(Learner), zoo.listener(Scribe, audience="food")
    env = shapes_v0.parallel_env()
    played = [
        (shown["round"].item(), text, choice)
        for seed in (0, None, None, None)
        for shown, text, choice, _ in play_episode(env, speaker, listener, seed)
    ]
    assert speaker.seen == played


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
