"""`device` reaches every network, and what one device cached serves another."""

from contextlib import nullcontext

import pytest
import torch
from other_device import other_device
from support import entries, some_rounds, tiny_dataset

from refgame_agents import Zoo
from refgame_agents.loading.catalog import NEED_A_DOWNLOAD, SPEAKERS
from refgame_env import rules

pytestmark = pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")

NAMES = [name for name in SPEAKERS if name not in (*NEED_A_DOWNLOAD, "ppo")]


@pytest.fixture
def gpu():
    """A real one where there is one."""
    return nullcontext if torch.cuda.is_available() else other_device


def play(name, device):
    zoo = Zoo(tiny_dataset(), 0, "quick", device, {"precision": "float64"})
    listener = zoo.listener("farm")
    assert listener.net.embed.weight.is_cpu == zoo.language_model.net.energy.weight.is_cpu
    assert listener.net.embed.weight.is_cpu == (device == "cpu")
    speaker = zoo.speaker(name, "farm")
    played = rules.play(speaker, listener, zoo.dataset.gallery, some_rounds(zoo, 10))
    return played.utterances.texts, played.choices.tolist()


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("devices")


@pytest.mark.parametrize("name", [*NAMES, "rsa[literal=simulator]"])
def test_a_speaker_trained_on_one_device_plays_the_same_on_another(name, gpu, cache, monkeypatch):
    monkeypatch.setenv("REFGAME_HOME", str(cache))
    with gpu():
        elsewhere = play(name, "cuda")
    cached = entries(cache)
    assert play(name, "cpu") == elsewhere
    assert entries(cache) == cached


def test_the_stand_in_refuses_what_a_gpu_would():
    with other_device():
        here, there = torch.ones(2), torch.ones(2, device="meta")
        assert (there + there).cpu().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            here + there
        with pytest.raises((RuntimeError, TypeError), match="numpy"):
            there.numpy()
