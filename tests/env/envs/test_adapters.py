"""Every way to play is the same game: the same transcripts, and the same calls to `observe`."""

import json
from collections import defaultdict

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import quick, tiny_zoo

import refgame_env as rg
from refgame_agents import Listener, Speaker
from refgame_agents.loading.loader import load
from refgame_env import Scores, rules
from refgame_env.game.schedule import games_of
from refgame_env.game.state import LISTENER, SPEAKER
from refgame_env.sb3 import ListenerVecEnv, SpeakerVecEnv
from refgame_experiments.play.live_game import LiveGame
from refgame_experiments.runs.match import play_match

ZOO = tiny_zoo()
DATASET, GALLERY = ZOO.dataset, ZOO.dataset.gallery
SPLIT = DATASET.split("val")
CALLS = defaultdict(list)
"""What each role has observed, a round at a time."""


def number(view, row, text=""):
    """Depends on all of a round's history, and on the order of its candidates."""
    seen = [view.images[row].tolist(), int(view.repetition[row]), list(view.history[row]), text]
    return sum(place * byte for place, byte in enumerate(repr(seen).encode()))


class Talker(Speaker):
    """Its words depend on all that it is shown, and with `fails` some are too long."""

    keeps_games_apart = True
    fails = False

    def speak(self, view):
        own = zip(view.target, view.rounds.mention, view.previous, view.rounds.keys, strict=True)
        numbers = [number(view, row, " ".join(map(str, seen))) for row, seen in enumerate(own)]
        return [f"é {n}" * (200 if self.fails and n % 7 == 0 else 1) for n in numbers]

    def observe(self, view, utterances, choices):
        record(SPEAKER, view, utterances.texts, view.target, choices)


class Hearer(Listener):
    """Its choice depends on all that it is shown, and with `fails` it sometimes makes none."""

    has_domain = False
    keeps_games_apart = True
    fails = False

    def listen(self, view):
        numbers = np.array([number(view, row, text) for row, text in enumerate(view.texts)])
        errors = ["unreadable" if self.fails and n % 5 == 0 else None for n in numbers]
        return Scores(np.sin(numbers[:, None] * np.arange(1, 4)), errors)

    def observe(self, view, targets, choices):
        record(LISTENER, view, view.texts, targets, choices)


def record(role, view, texts, targets, choices):
    columns = view.images.tolist(), texts, targets.tolist(), choices.tolist()
    CALLS[role] += zip(*columns, map(list, view.history), strict=True)


def lines(state):
    """A transcript's or a finished state's rounds."""
    rounds = state.rounds
    columns = rounds.images.tolist(), state.utterances.texts, rounds.target.tolist()
    return list(zip(*columns, state.choices.tolist(), state.rewards.tolist(), strict=True))


def through_rules(speaker, listener, rounds, seed, options):
    return lines(rules.play(speaker, listener, GALLERY, rounds))


def through_benchmark(speaker, listener, rounds, seed, options):
    match = play_match(ZOO, load(Speaker, Talker), load(Listener, Hearer), rounds)
    places = {name: place for place, name in enumerate(GALLERY.ids)}
    return [
        (
            [places[name] for name in r["candidates"]],
            r["utterance"],
            r["target"],
            rg.NO_CHOICE if "error" in r else r["choice"],
            float(r["choice"] == r["target"]),
        )
        for r in map(json.loads, match.lines.splitlines())
    ]


def through_page(role):
    """The person at the page answers as that role's agent would."""

    def play(speaker, listener, rounds, seed, options):
        played = []
        for rows in games_of(rounds) if options["repetitions"] else [range(len(rounds))]:
            partner = {"listener": listener} if role == SPEAKER else {"speaker": speaker}
            live = LiveGame(DATASET, [rounds[row] for row in rows], **partner)
            while True:
                if live.can_choose:
                    live.choose(listener.listen(live._game.view()).choices.item())
                elif not live.is_answered:
                    live.say(*speaker.speak(live._game.view()))
                if live.is_over:
                    break
                live.deal()
            played += [line for state in live.played for line in lines(state)]
        return played

    return play


def through_parallel(speaker, listener, rounds, seed, options, wrap=lambda env: env):
    env, played = wrap(rg.ReferenceParallelEnv(DATASET, **options)), []
    while len(played) < len(rounds):
        seen, _ = env.reset(seed=None if played else seed)
        while env.agents:
            actions = {SPEAKER: speaker.act(seen[SPEAKER]), LISTENER: listener.act(seen[LISTENER])}
            seen, rewards, *_ = env.step(actions)
            if env.episodes.shown.turn is None:
                played += lines(env.episodes.shown)
                assert rewards == dict.fromkeys(actions, played[-1][-1])
    return played


def through_equal_spaces(*arguments):
    return through_parallel(*arguments, wrap=rg.EqualSpaces)


def through_aec(speaker, listener, rounds, seed, options):
    env, played = rg.ReferenceAECEnv(DATASET, **options), []
    while len(played) < len(rounds):
        env.reset(seed=None if played else seed)
        for agent in env.agent_iter():
            seen, _, terminated, _, _ = env.last()
            player = speaker if agent == SPEAKER else listener
            env.step(None if terminated else player.act(seen))
            if agent == LISTENER and not terminated:
                played += lines(env.episodes.shown)
                assert env.rewards[SPEAKER] == played[-1][-1]
    return played


def through_gymnasium(role):
    def play(speaker, listener, rounds, seed, options):
        player, partner = (
            (speaker, {"listener": listener})
            if role == "Speaker"
            else (listener, {"speaker": speaker})
        )
        env, played = (
            gymnasium.make(f"refgame/{role}-v0", dataset=DATASET, **partner, **options),
            [],
        )
        while len(played) < len(rounds):
            (seen, _), done = env.reset(seed=None if played else seed), False
            while not done:
                seen, reward, done, _, _ = env.step(player.act(seen))
                played += lines(env.unwrapped.episodes.shown)
                assert reward == played[-1][-1]
        return played

    return play


def through_vector(make):
    """The learner is a policy, not an agent, so only its partner observes."""

    def play(speaker, listener, rounds, seed, options):
        is_speaker, is_sb3 = "Speaker" in make.__name__, hasattr(make, "step_wait")
        partner = {"listener": listener} if is_speaker else {"speaker": speaker}
        env, played = make(DATASET, num_envs=2, **partner, **options), []
        if is_sb3:
            env.seed(seed)
        seen = env.reset() if is_sb3 else env.reset(seed=seed)[0]
        while len(played) < len(rounds):
            if is_speaker:
                action = rg.Utterances(speaker.speak(rg.speaker_view(GALLERY, seen)))
            else:
                action = listener.listen(rg.listener_view(GALLERY, seen)).choices
            seen, rewards, *_ = env.step(action)
            played += lines((env.env if is_sb3 else env).episodes.shown)
            assert rewards.tolist() == [line[-1] for line in played[-2:]]
        return played

    return play


ADAPTERS = {
    "benchmark": (through_benchmark, {SPEAKER, LISTENER}),
    "page speaker": (through_page(SPEAKER), {LISTENER}),
    "page listener": (through_page(LISTENER), {SPEAKER}),
    "parallel": (through_parallel, {SPEAKER, LISTENER}),
    "equal spaces": (through_equal_spaces, {SPEAKER, LISTENER}),
    "aec": (through_aec, {SPEAKER, LISTENER}),
    "speaker": (through_gymnasium("Speaker"), {SPEAKER, LISTENER}),
    "listener": (through_gymnasium("Listener"), {SPEAKER, LISTENER}),
    "vector speaker": (through_vector(rg.SpeakerVectorEnv), {LISTENER}),
    "vector listener": (through_vector(rg.ListenerVectorEnv), {SPEAKER}),
    "sb3 speaker": (through_vector(SpeakerVecEnv), {LISTENER}),
    "sb3 listener": (through_vector(ListenerVecEnv), {SPEAKER}),
}


def one_pass(seed, repetitions):
    """What an environment plays first, as the benchmark deals it."""
    return rules.deal(rules.repeat(SPLIT, repetitions) if repetitions else SPLIT, seed)


@settings(quick, max_examples=12)
@given(st.integers(0, 2**63), st.none() | st.integers(1, 3), st.booleans())
def test_every_adapter_plays_the_same_games(seed, repetitions, fails):
    def play(adapter, listener_fails):
        CALLS.clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Talker, "fails", fails)
            patch.setattr(Hearer, "fails", listener_fails)
            players = ZOO.speaker(Talker), ZOO.listener(Hearer)
            played = adapter(*players, rounds, seed, {"split": "val", "repetitions": repetitions})
        return sorted(played), {role: sorted(calls, key=repr) for role, calls in CALLS.items()}

    rounds = one_pass(seed, repetitions)
    for name, (adapter, observers) in ADAPTERS.items():
        # A policy's or a person's action is a place among the candidates, which cannot fail.
        listener_fails = fails and observers != {SPEAKER}
        expected, expected_calls = play(through_rules, listener_fails)
        assert expected_calls[SPEAKER] == expected_calls[LISTENER]
        chosen = [line[:4] for line in expected if line[3] != rg.NO_CHOICE]
        assert sorted(call[:4] for call in expected_calls[SPEAKER]) == chosen

        played, calls = play(adapter, listener_fails)
        assert played == expected, name
        assert calls == {role: expected_calls[role] for role in observers}, name
