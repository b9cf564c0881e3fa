"""The monitoring loop: Algorithm 1, its control, and its hooks."""

import numpy as np
import pytest
import torch
from algorithm_1 import algorithm_1
from support import some_rounds

from refgame_agents import MonitoringSpeaker, Zoo
from refgame_env import SpeakerView


@pytest.fixture(scope="module")
def zoo(home):
    """At the default preset: the quick one's simulator hardly heeds h0."""
    return Zoo("shapes", settings={"precision": "float64"})


@pytest.fixture(scope="module")
def view(zoo):
    return SpeakerView(zoo.dataset.gallery, some_rounds(zoo, 60))


def moves(trace):
    return np.diff(trace.h0, axis=0)


# A low rate takes many steps, so that rounds leave the batch at different times.
@pytest.mark.parametrize("rate", [0.5, 2.0])
@pytest.mark.parametrize(("name", "general"), [("audience-aware", False), ("self-aware", True)])
def test_batched_steering_is_algorithm_1(zoo, name, general, rate):
    speaker = zoo.speaker(name, audience="food", steps=12, rate=rate)
    # `self-aware` seldom has to steer, so make sure of some rounds in which it does.
    view = SpeakerView(zoo.dataset.gallery, some_rounds(zoo, 1400))
    steered = np.flatnonzero([len(trace.texts) > 1 for trace in speaker.speak(view).traces])
    view = view[np.union1d(steered[:20], np.arange(0, 1400, 35))]
    simulator = speaker.kit.simulator(general=general)
    said = speaker.speak(view)
    for row, trace in enumerate(said.traces):
        texts, h0 = algorithm_1(zoo.language_model, simulator, view[row], 12, rate)
        assert trace.texts == texts
        assert said.texts[row] == texts[-1]
        np.testing.assert_allclose(trace.h0, h0, atol=1e-5)  # traces are kept in float32
    assert any(len(set(trace.texts)) > 1 for trace in said.traces)
    if rate < 1 and not general:
        assert len({len(trace.texts) for trace in said.traces}) >= 4


def test_steering_starts_from_the_baseline_and_stops_when_the_simulator_is_right(zoo, view):
    traces = zoo.speaker("audience-aware", audience="food", steps=3, rate=0.05).speak(view).traces
    assert [trace.texts[0] for trace in traces] == zoo.speaker("baseline").speak(view)
    for trace, target in zip(traces, view.target, strict=True):
        assert target not in trace.simulator_choices[:-1]
        assert trace.simulator_choices[-1] == target or len(trace.texts) == 4
    assert max(len(trace.texts) for trace in traces) == 4


def test_listener_stop_stops_when_the_real_listener_is_right(zoo, view):
    speaker = zoo.speaker("listener-stop", audience="food", steps=3)
    traces = speaker.speak(view).traces
    for row, trace in enumerate(traces):
        rounds = view.rounds[[row] * len(trace.texts)]
        right = speaker.kit.ask(rounds, trace.texts) == rounds.target
        assert not right[:-1].any()
        assert right[-1] or len(right) == 4
    assert len({len(trace.texts) for trace in traces}) > 1


def test_steering_leaves_all_weights_untouched(zoo, view):
    speaker = zoo.speaker("audience-aware", audience="food")
    nets = torch.nn.ModuleList([zoo.language_model.net, speaker.simulator.net])
    before = {name: value.clone() for name, value in nets.state_dict().items()}
    assert any(len(trace.texts) > 1 for trace in speaker.speak(view).traces)
    torch.testing.assert_close(dict(nets.state_dict()), before, rtol=0, atol=0)
    assert all(parameter.grad is None for parameter in nets.parameters())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_steering_works_where_gradients_are_off(zoo, view, mode):
    speaker = zoo.speaker("audience-aware", audience="food")
    with mode():
        texts = speaker.speak(view).texts
    assert texts == speaker.speak(view).texts


def test_noise_steps_have_the_size_of_adams_but_not_their_direction(zoo, view):
    adam, noise = (
        zoo.speaker(name, audience="food").speak(view).traces
        for name in ("audience-aware", "noise")
    )
    # Only the first steps start from the same h0.
    pairs = [(moves(a)[0], moves(n)[0]) for a, n in zip(adam, noise, strict=True) if a.texts[1:]]
    assert len(pairs) >= 5
    aimed, random = np.array(pairs).swapaxes(0, 1)
    lengths = np.linalg.norm(aimed, axis=1)
    np.testing.assert_allclose(np.linalg.norm(random, axis=1), lengths, rtol=1e-4)
    assert abs(((aimed * random).sum(axis=1) / lengths**2).mean()) < 0.3
    several = next(moves(trace) for trace in noise if len(trace.texts) > 2)
    assert np.corrcoef(several[0], several[1])[0, 1] < 0.9


def test_the_loss_the_update_and_the_stopping_rule_can_be_overridden(zoo, view):
    class Shrinking(MonitoringSpeaker):
        def loss(self, draft):
            return draft.h0.square().sum(dim=1)

        def update(self, draft, gradient):
            return -gradient / 4  # with that loss, this halves h0

        def is_done(self, draft):
            return draft.target <= draft.step

    traces = zoo.speaker(Shrinking, audience="food", steps=9).speak(view).traces
    assert [len(trace.texts) - 1 for trace in traces] == view.target.tolist()
    for trace in traces:
        np.testing.assert_allclose(trace.h0[1:], trace.h0[:-1] / 2, rtol=1e-6)
