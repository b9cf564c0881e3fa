"""The networks' shortcuts compute what the plain forms would."""

import numpy as np
import pytest
import torch
from support import some_rounds
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from refgame_agents.models.speaker import LstmDecoder, with_end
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
    torch.testing.assert_close(
        stepwise[ended != PAD], model.net.logits(model.net.force(plan, ended)[ended != PAD])
    )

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
    model = zoo.language_model.copy()
    model.net.requires_grad_(trainable)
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


def test_the_frozen_decoder_agrees_in_float32_whatever_the_number_of_rows(zoo, view):
    model = zoo.language_model.copy()
    model.net.float()
    for count in 1, 15, 17, 70:
        plan = model.encode(view).select(torch.arange(count) % len(view))
        words = torch.full((count,), SOS)
        frozen, plain = model.decoder(plan), LstmDecoder(model.net, plan)
        torch.testing.assert_close(frozen.advance(words), plain.advance(words))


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
