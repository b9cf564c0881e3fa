"""Training: it learns, it is repeatable, and it keeps to itself."""

import pickle
import random

import numpy as np
import pytest
import torch
from support import some_rounds, tiny_zoo

from refgame_agents.presets import preset
from refgame_env import RefgameError, SpeakerView, rules
from refgame_experiments.render.plotting import training_curves

pytestmark = pytest.mark.usefixtures("empty_home")


def global_random_state():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return random.getstate(), pickle.dumps(numpy_state), torch.get_rng_state().tolist()


def test_training_and_playing_leave_global_random_state_alone():
    before, zoo = global_random_state(), tiny_zoo()
    players = zoo.speaker("noise", audience="sea"), zoo.listener("sea")
    rules.play(*players, zoo.dataset.gallery, some_rounds(zoo, 8))
    assert global_random_state() == before


def test_the_seed_alone_decides_the_weights(tmp_path, monkeypatch):
    def weights(seed, global_seed):
        monkeypatch.setenv("REFGAME_HOME", str(tmp_path / f"{seed}-{global_seed}"))
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(global_seed)
            net = tiny_zoo(seed).speaker("audience-aware", audience="sea").simulator.net
        return torch.nn.utils.parameters_to_vector(net.parameters())

    first = weights(0, global_seed=1)
    assert torch.equal(first, weights(0, global_seed=2))
    assert not torch.equal(first, weights(1, global_seed=1))


def test_the_paper_preset_is_table_4():
    paper = preset("paper", "photobook")
    table_4 = {
        "learning_rate": [0.0001, 0.0001, 0.0004],
        "batch_size": [3, 64, 32],
        "dropout": [0.3, 0.2, 0],
        "attention": [512, 512, 1024],
        "hidden": [512, 512, 1024],
        "patience": [30, 30, 5],
    }
    networks = paper.speaker, paper.listener, paper.simulator
    assert {name: [getattr(net, name) for net in networks] for name in table_4} == table_4
    assert (paper.speaker.embedding, paper.listener.embedding) == (1024, 768)
    assert (paper.top_p, paper.steering.rate, paper.steering.steps) == (0.9, 0.75, 24)
    assert (paper.encoder, paper.projection) == ("torchvision/resnet152", 0)


def test_the_paper_presets_three_networks_learn():
    epochs = {"speaker.epochs": 2, "listener.epochs": 6, "simulator.epochs": 4}
    stages = tiny_zoo(preset="paper", **epochs).speaker("audience-aware", "sea").kit.stages
    assert set(stages) == {"speaker", "listener/sea", "simulator/sea"}
    assert all(stage["curve"]["loss"][-1] < stage["curve"]["loss"][0] for stage in stages.values())


def test_a_stage_keeps_its_curve_and_its_best_epoch_through_the_cache():
    trained, loaded = (
        tiny_zoo(**{"simulator.epochs": 5}).speaker("self-aware").kit.stages for _ in range(2)
    )
    assert trained == loaded and set(loaded) == {"speaker", "listener/general", "simulator/general"}
    curve = loaded["simulator/general"]["curve"]
    assert len(curve["loss"]) == len(curve["validation"]) == 5
    assert curve["validation"][curve["chosen_epoch"]] == max(curve["validation"])


def test_networks_that_are_first_asked_for_in_inference_mode_train_and_play():
    zoo = tiny_zoo()
    view = SpeakerView(zoo.dataset.gallery, some_rounds(zoo, 8))
    with torch.inference_mode():
        speaker = zoo.speaker("audience-aware", audience="sea")
        texts = speaker.speak(view).texts
    assert any(texts) and texts == speaker.speak(view).texts


def test_training_that_diverges_says_so():
    changes = {"listener.learning_rate": 1e6, "listener.weight_decay": 1e6, "listener.epochs": 20}
    with pytest.raises(RefgameError, match="diverged; lower its learning_rate"):
        tiny_zoo(**changes).listener("sea")


def test_ppo_and_the_lexicons_keep_their_curves():
    zoo = tiny_zoo()
    curve = zoo.speaker("ppo[rounds=1024]", "sea").kit.stages["ppo/sea"]["curve"]
    assert len(curve["loss"]) == len(curve["validation"]) == curve["chosen_epoch"] + 1 == 2
    assert all(curve["loss"]) and all(0 < success <= 1 for success in curve["validation"])
    stages = zoo.speaker("guided", "sea").kit.stages
    assert stages["lexicon/sea"]["curve"]["loss"]
    curve = stages["common-sense"]["curve"]
    assert curve["loss"][-1] < curve["loss"][0]
    assert [axes.get_title() for axes in training_curves({0: curve}).axes] == ["Training loss"]
