import numpy as np
import pytest
import torch
from support import run_command, some_rounds, tiny_zoo

from refgame_agents import Listener, Speaker, Zoo
from refgame_env import ListenerEnv, RefgameError, SpeakerEnv, rules, shapes_v0


class Unseeded(Listener):
    def __init__(self, kit):
        super().__init__(kit)
        self.taste = np.random.default_rng().random(len(kit.gallery))

    def listen(self, view):
        return self.taste[view.images]


def test_a_speaker_asks_the_very_listener_that_scores_it(zoo):
    rounds, human = some_rounds(zoo, 50), zoo.speaker("human", "food", listener=Unseeded)
    played = rules.play(human, zoo.listener(Unseeded, "food"), zoo.dataset.gallery, rounds)
    assert (human.kit.ask(rounds, played.utterances.texts) == played.choices).all()


def test_check_notices_an_unseeded_listener(capsys):
    outcome = run_command(capsys, "check", f"{__file__}:Unseeded")
    assert outcome.status == 1 and "kit.seed" in outcome.out


def test_agents_of_another_dataset_are_refused():
    other = tiny_zoo()
    speaker, listener = other.speaker("human"), other.listener("blind")
    observations, _ = shapes_v0.parallel_env().reset(seed=0)
    for mistake in (
        lambda: speaker.act(observations["speaker_0"]),
        lambda: SpeakerEnv("shapes", listener=listener),
        lambda: ListenerEnv("shapes", speaker=speaker),
    ):
        with pytest.raises(RefgameError, match="different datasets"):
            mistake()


@pytest.mark.parametrize(("fingerprint", "trainings"), [(None, 2), ("1", 1)])
def test_a_plug_in_trains_its_own_network_through_the_kit(fingerprint, trainings, empty_home):
    trained = []

    class Learner(Speaker):
        def __init__(self, kit):
            def train(net):
                trained.append(kit.ask(kit.data("train")[:3], ["cow"] * 3))

            self.net = kit.trained("mine", __name__, 3, lambda: torch.nn.Linear(2, 2), train)

        def speak(self, view):
            return view.previous

    Learner.fingerprint = fingerprint
    first, second = (tiny_zoo().speaker(Learner, "farm") for _ in range(2))
    assert len(trained) == trainings
    assert torch.equal(first.net.weight, second.net.weight)
    assert first.kit.choices_seen == second.kit.choices_seen == {"train": 3}
    tiny_zoo(**{"simulator.epochs": 2}).speaker(Learner, "farm")  # which `train` might have read
    assert len(trained) == trainings + 1


def test_slips_are_refused(zoo):
    with pytest.raises(RefgameError, match="seed"):
        Zoo("shapes", seed="0")
    with pytest.raises(RefgameError, match="cannot have the domain"):
        zoo.listener("food", audience="indoor")
    with pytest.raises(RefgameError, match="unknown encoder"):
        Zoo("shapes", settings={"encoder": "resnet"})
