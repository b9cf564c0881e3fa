"""No agent changes another's results, no key serves a stale one, and the process is left alone."""

import json
import os
import pickle
import subprocess
import sys
import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import entries, some_rounds, tiny_dataset, tiny_zoo

from refgame_agents import Kit, Listener, Speaker, Zoo
from refgame_agents.loading.catalog import NEED_A_DOWNLOAD, SPEAKERS
from refgame_agents.loading.loader import load
from refgame_agents.speakers.baseline import BaselineSpeaker
from refgame_agents.speakers.guided import GuidedSpeaker
from refgame_env import ListenerEnv, RefgameError, rules
from refgame_env.support import devices
from refgame_experiments.runs.match import play_match

pytestmark = pytest.mark.usefixtures("empty_home")


def spoil(*tensors):
    for tensor in tensors:
        tensor.data.mul_(-3)  # through `data`, which torch's count of edits does not see


class Vandal(GuidedSpeaker):
    """Changes all that its kit gives it, before and after the stages that it shares."""

    def __init__(self, kit):
        model = kit.language_model
        spoil(*model.net.parameters(), model.features, kit.workbench.features)
        with warnings.catch_warnings(action="ignore"):
            torch.from_numpy(kit.gallery.features).mul_(-3)
        for text_only in False, True:
            spoil(*kit.simulator(text_only=text_only).net.parameters())
        super().__init__(kit)

    def speak(self, view):
        self.kit.language_model.max_tokens = 1
        self.kit.language_model.drafts(view, 32).zero_()
        return super().speak(view)


def said(zoo, name):
    speaker = zoo.speaker(name, "sea")
    return rules.speak(speaker, zoo.dataset.gallery, some_rounds(zoo, 16)).texts


def test_an_agent_that_changes_its_kit_changes_no_other_agent(tmp_path, monkeypatch):
    names = "baseline", "audience-aware", "rerank", "guided"
    zoo = tiny_zoo()
    before = zoo.dataset.gallery.features.copy()
    spoil(*zoo.language_model.net.parameters())
    spoil(*zoo.listener("sea").net.parameters())
    said(zoo, Vandal)
    np.testing.assert_array_equal(zoo.dataset.gallery.features, before)
    beside_it, from_its_cache = ([said(z, name) for name in names] for z in (zoo, tiny_zoo()))
    monkeypatch.setenv("REFGAME_HOME", str(tmp_path / "clean"))
    assert beside_it == from_its_cache == [said(tiny_zoo(), name) for name in names]


def test_other_practice_rounds_are_not_served_the_usual_lexicon():
    class Mirrored(GuidedSpeaker):
        def practice_rounds(self):  # the same ids, with other targets
            rounds = super().practice_rounds()
            return replace(rounds, target=(rounds.target + 1) % 3)

    usual, mirrored = (tiny_zoo().speaker(name, "sea") for name in ("guided", Mirrored))
    assert not torch.equal(usual.guides[0].lexicon.words, mirrored.guides[0].lexicon.words)


def test_equal_settings_and_options_have_equal_keys(empty_home):
    tiny_zoo(preset="default").speaker("audience-aware", "sea")
    before = entries(empty_home)
    tiny_zoo(preset="default", **{"simulator.dropout": 0}).speaker("audience-aware", "sea")
    assert entries(empty_home) == before
    assert load(Speaker, "rsa").key == load(Speaker, "rsa[alpha=6]").key
    assert load(Speaker, "rsa").key != load(Speaker, "rsa[alpha=6.5]").key


def test_a_subclass_does_not_inherit_saying_the_same_to_all():
    class Greeter(BaselineSpeaker):
        def speak(self, view):
            return [self.kit.audience] * len(view)

    zoo = tiny_zoo()
    match = play_match(zoo, load(Speaker, Greeter), load(Listener, "domain"), some_rounds(zoo, 2))
    assert all(r["utterance"] == r["listener"] for r in map(json.loads, match.lines.splitlines()))


@pytest.mark.parametrize(
    ("declared", "asks", "seen"),
    [(None, 0, None), (0, 0, {}), (None, 2, {"train": 2}), (9, 2, {"train": 2, "declared": 9})],
)
def test_a_plug_ins_choices_are_what_it_declares_and_asks_for_or_else_unknown(declared, asks, seen):
    class Pretrained(Speaker):
        choices_seen = declared

        def speak(self, view):
            self.kit.ask(self.kit.data("train")[:asks], ["cod"] * asks)
            return view.previous

    zoo = tiny_zoo()
    match = play_match(zoo, load(Speaker, Pretrained), load(Listener, "blind"), some_rounds(zoo, 2))
    assert match.facts["choices_seen"] == seen


@pytest.mark.parametrize("name", ["audience-aware", "rerank", "lookup", "guided", "online", "ppo"])
def test_every_learner_keeps_to_one_budget_of_choices(name):
    assert tiny_zoo(choices=20).speaker(name, "sea").kit.choices_seen.total() == 20


def test_asking_beyond_the_budget_is_refused():
    with pytest.raises(RefgameError, match="budget of 20 choices"):
        tiny_zoo(choices=20).speaker("guided[choices=24]", "sea")


def test_choices_that_were_seen_elsewhere_count_against_the_budget(tmp_path):
    tiny_zoo().speaker("rerank", "sea").save(tmp_path / "kept")
    with pytest.raises(RefgameError, match="more than the budget of 20"):
        tiny_zoo(choices=20).speaker(tmp_path / "kept", "sea")


def test_what_a_listener_learns_in_one_match_does_not_reach_the_next():
    class Forgetless(Listener):
        has_domain, heard = False, 0

        def listen(self, view):
            return np.eye(3)[[min(self.heard, 2)] * len(view)]

        def observe(self, view, targets, choices):
            self.heard += 1

    zoo = tiny_zoo()
    players = load(Speaker, "human"), load(Listener, Forgetless)
    for _ in range(2):
        lines = play_match(zoo, *players, some_rounds(zoo, 4)).lines.splitlines()
        assert [json.loads(line)["choice"] for line in lines] == [0, 1, 2, 2]


def test_a_listeners_spelling_does_not_change_what_is_learned_from_it(tmp_path, monkeypatch):
    nets = []
    for home, name in enumerate(["general", "general[seed=0]"]):
        monkeypatch.setenv("REFGAME_HOME", str(tmp_path / str(home)))
        nets.append(tiny_zoo().speaker("rerank", None, name).simulator.net)
    assert torch.equal(*(net.hear.weight for net in nets))


def test_a_listener_can_come_from_another_seed():
    def weights(zoo, *name, **options):
        return zoo.listener(*name, **options).net.hear.weight

    zoo, theirs = tiny_zoo(), weights(tiny_zoo(seed=3), "sea")
    for ours in weights(zoo, "sea[seed=3]"), weights(zoo, "domain", "sea", seed=3):
        assert torch.equal(ours, theirs)
    assert not torch.equal(weights(zoo, "sea"), theirs)
    assert zoo.listener("sea[seed=0]") is zoo.listener("sea")
    simulators = [zoo.speaker("rerank", "sea", f"domain[seed={n}]").kit.stages for n in (0, 3)]
    assert ["listener/sea[seed=3]" in stages for stages in simulators] == [False, True]


def test_a_domain_named_general_does_not_hide_that_listener():
    dataset = tiny_dataset()
    dataset.domains = ("general", "sea")
    zoo = Zoo(dataset, preset="quick")
    everyone, narrow = zoo.listener("general"), zoo.listener("domain", audience="general")
    assert everyone.net.known.sum() > narrow.net.known.sum()


def test_the_settings_name_the_encoder_that_made_a_given_datasets_features():
    dataset = tiny_dataset()
    dataset.gallery.encoder = "timm/resnet18.a1_in1k"
    assert Zoo(dataset, preset="paper").settings.encoder == "timm/resnet18.a1_in1k"
    with pytest.raises(RefgameError, match="features come from timm/resnet18"):
        Zoo(dataset, settings={"encoder": "timm/resnet50.a1_in1k"})


@pytest.mark.parametrize("name", [name for name in SPEAKERS if name not in NEED_A_DOWNLOAD])
def test_a_speaker_and_an_environment_that_holds_it_pickle(name):
    zoo = tiny_zoo(choices=32)
    env = ListenerEnv(zoo.dataset, speaker=zoo.speaker(name, "sea"))
    copy = pickle.loads(pickle.dumps(env))
    heard = [one.reset(seed=0)[0]["utterance_bytes"] for one in (env, copy)]
    np.testing.assert_array_equal(*heard)


def test_a_zoo_changes_nothing_in_its_process():
    program = """
import ctypes, os, torch
from refgame_agents import Zoo
ctypes.CDLL, before = None, dict(os.environ)
Zoo("shapes").listener("blind")
assert dict(os.environ) == before
"""
    clean = {name: value for name, value in os.environ.items() if "CACHE_CAPACITY" not in name}
    subprocess.run([sys.executable, "-c", program], env=clean, check=True)


def test_a_gpu_without_kernels_is_passed_over_or_refused(monkeypatch, capsys):
    def no_kernels(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available\nmore")

    resolve = devices.resolve_device.__wrapped__
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernels)
    assert resolve("auto").type == "cpu" and "no kernel image" in capsys.readouterr().err
    with pytest.raises(RefgameError, match=r"'cuda:1' is not available here \(CUDA error: no"):
        resolve("cuda:1")
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(*shape))
    assert resolve("cuda:1") == torch.device("cuda", 1)


def test_nothing_trains_under_autocast_on_cuda():
    zoo = tiny_zoo()
    zoo.device = torch.device("cuda")
    assert not zoo.new_workbench().trains_in_bfloat16
    assert Kit(zoo).settings.precision == "mixed"


def test_nothing_trains_in_bfloat16_where_onednn_is_kept_from_it(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    for cap, expected in ("AVX2", False), ("AVX512_CORE_BF16", True):
        monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", cap)
        assert tiny_zoo().workbench.trains_in_bfloat16 == expected
