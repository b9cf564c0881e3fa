"""The paths for a single round, for a GPU and for a large vocabulary."""

import numpy as np
import pytest
import torch
from support import some_rounds
from torch.overrides import TorchFunctionMode

from refgame_agents import Listener, Zoo
from refgame_agents.models import decoding, layers
from refgame_agents.models.speaker import SpeakerNet, additive_energies
from refgame_agents.training import lstm
from refgame_env import RefgameError, SpeakerView, rules
from refgame_env.game.vocabulary import EOS, SOS


class HostSyncs(TorchFunctionMode):
    """Counts the calls for which a host would wait on a GPU: those that need a tensor's values."""

    COPIES = ("__array__", "__bool__", "__float__", "__index__", "__int__", "cpu", "item", "tolist")
    READS = (*COPIES, "numpy", "masked_scatter", "masked_select", "nonzero", "unique")

    def __init__(self):
        super().__init__()
        self.count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        index = args[1] if name in ("__getitem__", "__setitem__") else ()
        parts = index if isinstance(index, tuple) else (index,)
        is_masked = any(torch.is_tensor(part) and part.dtype == torch.bool for part in parts)
        self.count += name in self.READS or is_masked
        return function(*args, **kwargs or {})


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    def switch():
        for module in decoding, layers:
            monkeypatch.setattr(module, "is_host", lambda device: False)

    return switch


def view_of(zoo, count):
    return SpeakerView(zoo.dataset.gallery, some_rounds(zoo, count))


@pytest.mark.parametrize("top_p", [0, 0.3, 0.9, 1])
def test_a_single_round_says_what_it_would_in_a_batch(zoo, top_p):
    model, view = zoo.language_model, view_of(zoo, 60)

    def said(part):
        return model.texts(model.sample(model.encode(part), part.rounds.keys, top_p))

    assert [text for one in view.batches(1) for text in said(one)] == said(view)


@pytest.mark.parametrize("name", ["baseline", "audience-aware", "rsa"])
def test_a_gpus_path_says_the_same(zoo, as_on_a_gpu, name):
    speaker, view = zoo.speaker(name, "food"), view_of(zoo, 120)
    expected = rules.speak(speaker, view.gallery, view.rounds).texts
    as_on_a_gpu()
    assert rules.speak(speaker, view.gallery, view.rounds).texts == expected


@pytest.mark.parametrize("max_tokens", [8, 30, 300])
@pytest.mark.parametrize("rounds", [2, 200])
def test_a_gpu_waits_a_few_times_for_utterances_of_any_length(zoo, as_on_a_gpu, rounds, max_tokens):
    model, view = zoo.language_model.copy(), view_of(zoo, rounds)
    model.max_tokens = max_tokens
    model.net.to_words.bias[EOS] -= 3
    plan = model.encode(view)
    as_on_a_gpu()
    with HostSyncs() as syncs:
        tokens = model.sample(plan, view.rounds.keys)
    assert tokens.shape[1] >= 8
    assert 0 < syncs.count <= 10


def test_a_step_of_steering_on_a_gpu_waits_a_few_times(zoo, as_on_a_gpu):
    speaker, view = zoo.speaker("audience-aware", "food"), view_of(zoo, 300)
    as_on_a_gpu()
    with HostSyncs() as syncs:
        said = speaker.speak(view)
    steps = max(len(trace.texts) for trace in said.traces)
    assert steps > 3
    assert syncs.count <= 20 * steps


def test_additive_attention_is_the_papers():
    memory, queries, weight = torch.randn(3, 5, 7, generator=torch.Generator().manual_seed(0))
    expected = (memory + queries).tanh() @ weight[0]
    found = additive_energies(memory, queries, weight[0])
    torch.testing.assert_close(found.softmax(dim=0), expected.softmax(dim=0))


def test_dropout_keeps_its_share_and_the_mean():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        dropped = layers.Dropout(0.25)(torch.ones(100_000))
    assert dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    assert dropped.mean() == pytest.approx(1, abs=0.01)


@pytest.fixture
def few_words(monkeypatch):
    monkeypatch.setattr(lstm, "_FEWEST_SPOKEN_WORDS", 8)
    return Zoo("shapes", preset="quick", settings={"speaker.coverage": 0.8}).language_model


def test_a_speaker_says_the_words_that_cover_a_share_of_peoples(zoo, few_words):
    said = zoo.dataset.utterances[zoo.dataset.split("train").ids]
    tokens = few_words.tokens(said)
    tokens, spoken = tokens[tokens > 0], few_words.spoken_words
    assert (tokens < spoken - 1).float().mean() < 0.8 <= (tokens < spoken).float().mean()
    view = view_of(zoo, 200)
    assert few_words.sample(few_words.encode(view), view.rounds.keys, top_p=1).max() < spoken
    assert SpeakerNet.from_weights(few_words.net.state_dict()).to_words.out_features == spoken


def test_its_rare_words_have_logits_and_a_score(zoo, few_words):
    plan, words = few_words.encode(view_of(zoo, 2)), len(few_words.vocabulary)
    first = few_words.decoder(plan).advance(torch.full((2,), SOS)).softmax(dim=1)
    assert first.shape == (2, words)
    assert first[:, few_words.spoken_words :].max() == 0
    score = few_words.score(plan, torch.full((2, 1), words - 1))
    assert ((score > -40) & (score < -np.log(words))).all()


@pytest.mark.parametrize("pictures", [4, 40])
def test_a_context_is_the_same_from_few_pictures_as_from_many(pictures):
    random = torch.Generator().manual_seed(0)
    features = torch.randn(pictures, 5, generator=random)
    places, layer = torch.randint(pictures, (9, 3), generator=random), torch.nn.Linear(15, 7)
    expected = layer(features[places].flatten(1))
    torch.testing.assert_close(layers.see_in_place(layer, features, places), expected)


def test_decoding_is_allowed_among_deterministic_algorithms_and_takes_tensors(zoo):
    model, view = zoo.language_model, view_of(zoo, 5)
    torch.use_deterministic_algorithms(True)
    try:
        tokens = model.sample(model.encode(view), view.rounds.keys)
    finally:
        torch.use_deterministic_algorithms(False)
    assert model.vocabulary.decode(tokens) == model.texts(tokens)


def test_a_listener_is_shown_no_more_rounds_than_it_takes(zoo):
    sizes = []

    class Small(Listener):
        rounds_at_once = 8

        def listen(self, view):
            sizes.append(len(view))
            return np.zeros(view.images.shape)

    speaker, rounds = zoo.speaker("baseline", "food", Small), some_rounds(zoo, 20)
    speaker.kit.ask(rounds, ["red"] * 20)
    rules.play(speaker, zoo.listener(Small, "food"), zoo.dataset.gallery, rounds)
    assert sizes == [8, 8, 4] * 2
    Small.rounds_at_once = "8"
    with pytest.raises(RefgameError, match="rounds_at_once must be an integer"):
        speaker.kit.ask(rounds, ["red"] * 20)
