"""The networks' shortcuts compute what the plain forms would."""

import copy

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from support import some_rounds
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from refgame_agents.models.speaker import SpeakerNet, with_end
from refgame_agents.models.stepping import LstmDecoder
from refgame_agents.models.wide import ContextLinear, Dropout, in_round_numbers
from refgame_agents.presets import preset
from refgame_env import SpeakerView, Utterances, rules
from refgame_env.game.vocabulary import NO_MENTION, PAD, SOS


@pytest.fixture(scope="module")
def view(zoo):
    view = SpeakerView(zoo.dataset.gallery, some_rounds(zoo, 30))
    assert "" in view.previous
    assert len({len(text.split()) for text in view.previous}) > 3
    return view


def test_stepwise_logits_equal_teacher_forced_ones(zoo, view):
    model = zoo.language_model
    plan, tokens = model.encode(view), model.tokens(zoo.dataset.utterances[view.rounds.ids])
    ended, decoder = with_end(tokens), model.decoder(plan)
    inputs = [torch.full((len(view),), SOS), *tokens.T]
    stepwise = torch.stack([decoder.advance(words) for words in inputs], dim=1)
    torch.testing.assert_close(stepwise[ended != PAD], model.net.force(plan, ended))

    log_probs = stepwise.log_softmax(dim=2).gather(2, ended[..., None]).squeeze(2)
    torch.testing.assert_close(model.score(plan, tokens), (log_probs * (ended != PAD)).sum(dim=1))
    assert stepwise.softmax(dim=2)[..., [PAD, SOS, NO_MENTION]].max() == 0


def test_a_frozen_decoder_follows_repeated_and_dropped_rows(zoo, view):
    model = zoo.language_model
    plan = model.encode(view)
    frozen, plain = model.decoder(plan), LstmDecoder(model.net, plan)
    for rows in [*range(30)], [29, 3, 3, 7, 0], [1, 4]:
        words = torch.arange(len(rows)) + 5
        for decoder in frozen, plain:
            decoder.keep(torch.tensor(rows))
        torch.testing.assert_close(frozen.advance(words), plain.advance(words))


@pytest.mark.parametrize("trainable", [True, False])
def test_a_copy_of_the_language_model_speaks_with_its_latest_weights(zoo, view, trainable):
    model = copy.copy(zoo.language_model)
    model.net = copy.deepcopy(model.net).requires_grad_(trainable)
    plan = zoo.language_model.encode(view)
    assert (model.sample(plan, view.rounds.keys) != 9).any()
    with torch.no_grad():
        model.net.to_words.bias[9] = 1e3
    assert (model.sample(plan, view.rounds.keys) == 9).all()


def test_gradients_reach_h0_through_a_decoder(zoo, view):
    plan = zoo.language_model.encode(view)
    plan.h0.requires_grad_()
    zoo.language_model.decoder(plan).advance(torch.full((len(view),), SOS))[:, 9].sum().backward()
    assert plan.h0.grad.abs().sum(dim=1).all()


def test_a_long_batch_is_encoded_as_its_parts_are(zoo):
    view = SpeakerView(zoo.dataset.gallery, some_rounds(zoo, 300))
    whole, part = zoo.language_model.encode(view), zoo.language_model.encode(view[200:220])
    torch.testing.assert_close(whole.h0[200:220], part.h0)
    real = ~whole.padding[200:220]
    torch.testing.assert_close(whole.memory[200:220][real], part.memory[~part.padding])


@pytest.mark.parametrize("rounds", [0, 1, 4, 23])
def test_a_wide_speaker_has_the_values_and_gradients_of_torchs_layers(rounds, monkeypatch):
    torch.manual_seed(rounds)
    size = replace(preset("paper", "photobook").speaker, embedding=8, attention=6, dropout=0)
    net = SpeakerNet(30, 3, 5, size).double()
    features, target = torch.randn(rounds, 3, 5).double(), torch.randint(3, (rounds,))
    is_word = torch.arange(6) < torch.randint(7, (2, rounds, 1))
    previous, tokens = torch.randint(5, 30, (2, rounds, 6)) * is_word

    def outcome():
        log_probs = net.log_probs(net.encode(features, target, previous), with_end(tokens))
        return log_probs, torch.autograd.grad(log_probs.sin().sum(), list(net.parameters()))

    wide = outcome()
    monkeypatch.setattr("refgame_agents.models.wide._WIDE", 2 * size.hidden)
    torch.testing.assert_close(wide, outcome())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_wide_context_layer_has_the_values_and_gradients_of_torchs(dtype):
    torch.manual_seed(0)
    layer, values = ContextLinear(40, 512, dtype=dtype), torch.randn(7, 40, dtype=dtype)

    def outcome(result):
        return result, torch.autograd.grad(result.sin().sum(), list(layer.parameters()))

    plain = torch.nn.Linear.forward(layer, values)
    torch.testing.assert_close(outcome(layer(values)), outcome(plain), atol=1e-4, rtol=1e-4)


def test_rounding_the_number_of_rows_adds_few_and_changes_none():
    given = set()
    for rows in range(1, 600):
        values = torch.arange(rows)[:, None]
        result = in_round_numbers(lambda padded: given.add(len(padded)) or padded + 1, values)
        assert torch.equal(result, values + 1)
        assert max(given) <= rows * 1.125
    assert len(given) < 60


def test_wide_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = Dropout(0.3), torch.ones(201, 513)
    dropped = dropout(ones)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.7])
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert torch.equal(dropout.eval()(ones), ones)


def test_the_speakers_two_lstms_are_a_packed_bilstm(zoo, view):
    net, starts = zoo.language_model.net, []
    with net.read_forward.register_forward_pre_hook(lambda _, inputs: starts.append(inputs[1])):
        plan = zoo.language_model.encode(view)

    sizes = net.read_forward.input_size, net.read_forward.hidden_size
    bilstm = torch.nn.LSTM(*sizes, batch_first=True, bidirectional=True, dtype=torch.float64)
    backward = {f"{name}_reverse": value for name, value in net.read_backward.state_dict().items()}
    bilstm.load_state_dict(net.read_forward.state_dict() | backward)
    tokens = zoo.language_model.tokens(view.previous)
    tokens[tokens[:, 0] == PAD, 0] = NO_MENTION
    real = tokens != PAD
    packed = pack_padded_sequence(net.embed(tokens), real.sum(dim=1), True, enforce_sorted=False)
    outputs, (last, _) = bilstm(packed, tuple(state.repeat(2, 1, 1) for state in starts[0]))

    assert torch.equal(plan.padding, ~real)
    memory = net.to_memory(pad_packed_sequence(outputs, batch_first=True)[0])
    torch.testing.assert_close(plan.memory[real], memory[real])
    torch.testing.assert_close(plan.h0, net.to_h0(torch.cat(tuple(last), dim=1)).tanh())


def test_a_domain_listener_hears_other_domains_words_as_unknown(zoo, view):
    dataset = zoo.dataset
    food, vehicles = (
        set(" ".join(dataset.utterances[dataset.split("train", domain).ids]).split())
        for domain in ("food", "vehicles")
    )

    def hears(listener, word):
        said = Utterances([f"the {word}", "the zyxxy"])
        scores = rules.listen(listener, dataset.gallery, view.images[[0, 0]], said)
        return not np.allclose(*scores, rtol=0, atol=1e-12)

    narrow, general = zoo.listener("food"), zoo.listener("general")
    assert vehicles - food
    assert {word for word in food | vehicles if hears(narrow, word)} == food
    assert all(hears(general, word) for word in food | vehicles)


def test_the_simulator_reads_both_the_utterance_and_h0(zoo, view):
    model, simulator = zoo.language_model, zoo.speaker("audience-aware", audience="food").simulator
    scene, h0 = simulator.look(view), model.encode(view).h0
    red, blue = (model.tokens([text] * len(view)) for text in ("red", "blue"))
    scores = simulator(scene, red, h0)
    assert not torch.allclose(scores, simulator(scene, blue, h0))
    assert not torch.allclose(scores, simulator(scene, red, h0.flip(0)))
