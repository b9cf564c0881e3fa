"""What the kit gives, refuses and counts."""

import numpy as np
import pytest
from support import TINY_SIZES, entries, some_rounds, tiny_zoo
from torch import nn

from refgame_agents import Listener, Speaker
from refgame_env import RefgameError

pytestmark = pytest.mark.usefixtures("empty_home")

ONCE_EACH = {split: TINY_SIZES[split] for split in ("train", "val")}


class Plain(Speaker):
    def speak(self, view):
        return [""] * len(view)


class Oracle(Plain):
    oracle = True


class Untold(Plain):
    told_audience = False


class Counting(Listener):
    """Picks the place that the utterance's length gives."""

    def listen(self, view):
        return np.eye(3)[[len(text) % 3 for text in view.texts]]


def kit_of(speaker=Plain, listener=Counting, audience="sea"):
    return tiny_zoo().speaker(speaker, audience, listener).kit


def test_ask_gives_the_listeners_choices_and_counts_them():
    kit = kit_of()
    assert kit.ask(kit.data("train")[:3], ["ab", "", "a"]).tolist() == [2, 0, 1]
    assert kit.ask(kit.view(kit.data("val")[:2]), ["a", "a"]).tolist() == [1, 1]
    assert kit.choices_seen == {"train": 3, "val": 2}


@pytest.mark.parametrize("texts", ["ab", ["one"], [1, 2], None])
def test_ask_wants_one_text_per_round(texts):
    kit = kit_of()
    with pytest.raises(RefgameError):
        kit.ask(kit.data("train")[:2], texts)
    assert not kit.choices_seen


def test_test_rounds_are_refused_to_all_but_oracles():
    rounds, kit = some_rounds(tiny_zoo(), 2, "test_seen"), kit_of()
    mixed = kit.workbench.dataset.rounds[[kit.data("train").ids[0], *rounds.ids]]
    for attempt in (
        lambda: kit.data("test_seen"),
        lambda: kit.human_utterances(rounds),
        lambda: kit.ask(mixed, ["a"] * 3),
        lambda: tiny_zoo().listener(Counting, "sea").kit.data("test_seen"),
    ):
        with pytest.raises(RefgameError, match="test_seen rounds are for reporting"):
            attempt()
    assert not kit.choices_seen

    oracle = kit_of(Oracle)
    assert oracle.ask(mixed, ["a"] * 3).tolist() == [1, 1, 1]
    assert oracle.choices_seen == {"train": 1, "test_seen": 2}


@pytest.mark.parametrize(("speaker", "audience"), [(Untold, "sea"), (Plain, None)])
def test_a_speaker_that_is_not_told_its_audience_cannot_learn_about_it(speaker, audience):
    kit = kit_of(speaker, audience=audience)
    assert kit.audience is None
    for attempt in kit.simulator, lambda: kit.ask(kit.data("val")[:1], ["a"]):
        with pytest.raises(RefgameError, match="needs to be told its audience"):
            attempt()


def test_a_simulators_choices_count_also_when_it_comes_from_the_cache(empty_home):
    zoo = tiny_zoo()
    stamps = []
    for source in zoo, zoo, tiny_zoo():  # trained, then from memory, then from disk
        kit = source.speaker(Plain, audience="sea").kit
        kit.ask(kit.data("val")[:1], ["cod"])
        assert kit.simulator() is kit.simulator()
        assert kit.choices_seen == ONCE_EACH | {"val": ONCE_EACH["val"] + 1}
        stamps.append([path.stat().st_ino for path in entries(empty_home, "simulator")])
    assert len(stamps[0]) == 1
    assert stamps[0] == stamps[1] == stamps[2]


def test_a_simulator_that_a_cached_stage_used_counts_once():
    class Student(Plain):
        fingerprint = "1"

        def __init__(self, kit):
            kit.trained("own", __name__, (), lambda: nn.Linear(1, 1), lambda _: kit.simulator())
            kit.simulator()

    assert kit_of(Student, "domain").choices_seen == ONCE_EACH
    assert kit_of(Student, "domain").choices_seen == ONCE_EACH


@pytest.mark.parametrize("listeners", [("domain", "general"), ("general", "domain")])
def test_the_general_simulator_counts_only_if_the_general_listener_is_scored(listeners):
    for listener in listeners:  # the second finds the simulator in the cache
        seen = ONCE_EACH if listener == "general" else {}
        assert kit_of("self-aware", listener).choices_seen == seen


def test_the_general_listeners_choices_count_however_they_are_reached():
    untold, practising = kit_of(Untold, "general"), kit_of(Untold, "general")
    untold.simulator(general=True)
    practising.practice_kit("farm").simulator(general=True)
    assert untold.choices_seen == practising.choices_seen == ONCE_EACH


def test_a_simulator_learns_a_plug_in_listener_but_is_not_kept_without_a_fingerprint(empty_home):
    assert kit_of("audience-aware").choices_seen == ONCE_EACH
    assert not entries(empty_home, "simulator")

    class Vouched(Counting):
        fingerprint = "1"

    assert kit_of("audience-aware", Vouched).choices_seen == ONCE_EACH
    assert len(entries(empty_home, "simulator")) == 1


def test_domains_are_checked():
    with pytest.raises(RefgameError, match="unknown domain 'moon'; choose from farm, sea"):
        kit_of(audience="moon")
    with pytest.raises(RefgameError, match="needs audience= one of farm, sea"):
        tiny_zoo().listener("domain")
