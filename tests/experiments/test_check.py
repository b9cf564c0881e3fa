"""`refgame check` passes sound agents, and explains each kind of broken one."""

import itertools
import sys

import numpy as np
import pytest
from support import TINY_SIZES, run_command, tiny_dataset

from refgame_agents import Listener, Speaker
from refgame_experiments.check import check_agent


class GoodSpeaker(Speaker):
    def speak(self, view):
        return [view.rng(row).choice(["red", "blue"]) for row in range(len(view))]


class GoodLearner(GoodSpeaker):
    def observe(self, view, utterances, choices):
        self.last = choices


class GoodListener(Listener):
    def listen(self, view):
        return view.features.sum(axis=2)


class Mute(Speaker):
    pass


class Deaf(Listener):
    pass


class NoAgent:
    pass


class NoKit(GoodSpeaker):
    def __init__(self):
        pass


class OneString(Speaker):
    def speak(self, view):
        return "red"


class Restless(Speaker):
    counter = itertools.count()

    def speak(self, view):
        return [str(next(self.counter))] * len(view)


class ByRow(Speaker):
    def speak(self, view):
        return [f"row {row}" for row in range(len(view))]


class NeedsPrevious(Speaker):
    def speak(self, view):
        return [text.split()[0] for text in view.previous]


class BadObserver(GoodSpeaker):
    def observe(self, view, utterances, choices):
        raise KeyError("memory")


class Transposed(GoodListener):
    def listen(self, view):
        return super().listen(view).T


class NotANumber(GoodListener):
    def listen(self, view):
        return super().listen(view) * np.nan


class Cumulative(GoodListener):
    def listen(self, view):
        return super().listen(view).cumsum(axis=0)


class BatchCentred(GoodListener):
    def listen(self, view):
        return super().listen(view) - super().listen(view).mean()


class NeedsWords(GoodListener):
    def listen(self, view):
        return super().listen(view) + np.array([[1 / len(text)] for text in view.texts])


class Quits(Speaker):
    def speak(self, view):
        sys.exit()


class QuitsWhenBuilt(GoodListener):
    def __init__(self, kit):
        sys.exit(0)


class Verbose(Speaker):
    def speak(self, view):
        return ["word " * 300] * len(view)


class BadPupil(GoodListener):
    def observe(self, view, targets, choices):
        raise KeyError("names")


class NeverForgets(GoodListener):
    rounds = 0

    def listen(self, view):
        return super().listen(view) + self.rounds

    def observe(self, view, targets, choices):
        self.rounds += len(view)


class GoodPupil(NeverForgets):
    def reset(self):
        self.rounds = 0


class BadHistorian(Speaker):
    def speak(self, view):
        return [history[-1].text if history else "" for history in view.history]


BROKEN = {
    Quits: "sys.exit(",
    QuitsWhenBuilt: "sys.exit(",
    Verbose: "it fails round 0",
    BadPupil: "KeyError: 'names'",
    NeverForgets: "after reset()",
    BadHistorian: "no attribute 'text'",
    Mute: "must define speak",
    Deaf: "must define listen",
    NoAgent: "must subclass",
    NoKit: "cannot be built as Class(kit, **options)",
    OneString: "must return a list of strings",
    Restless: "another answer when repeated",
    ByRow: "depends on the order of the batch",
    NeedsPrevious: "IndexError",
    BadObserver: "KeyError: 'memory'",
    Transposed: "shape (10, 6), not (6, 10)",
    NotANumber: "NaN",
    Cumulative: "depends on the order of the batch",
    BatchCentred: "depends on the other rounds in the batch",
    NeedsWords: "on the utterance ''",
}


@pytest.mark.parametrize("agent", BROKEN)
def test_a_broken_agent_is_explained(capsys, agent):
    status, out, _ = run_command(capsys, "check", f"{__file__}:{agent.__name__}")
    *passed, failure = out.splitlines()
    assert status == 1
    assert all(line.startswith("ok") for line in passed)
    assert failure.startswith("FAIL")
    assert BROKEN[agent] in failure


@pytest.mark.parametrize(
    "name",
    [
        *(f"{__name__}:{agent.__name__}" for agent in (GoodSpeaker, GoodLearner, GoodListener)),
        f"{__name__}:GoodPupil",
        "audience-aware[steps=2]",
        "domain",
        "toys:Scorekeeper",  # which has no memory until it is reset
    ],
)
def test_a_sound_agent_passes(capsys, name):
    status, out, _ = run_command(capsys, "check", name)
    assert status == 0, out
    assert out.splitlines()[-1] == "ok    it acts in an environment"


@pytest.mark.parametrize("agent", [GoodSpeaker, GoodListener])
def test_a_dataset_with_few_validation_rounds_will_do(capsys, monkeypatch, empty_home, agent):
    monkeypatch.setitem(TINY_SIZES, "val", 4)  # a cache would take it for the usual one
    assert check_agent(f"{__name__}:{agent.__name__}", tiny_dataset(), "quick")
    assert "it gives 4 rounds" in capsys.readouterr().out
