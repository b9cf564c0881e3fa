import itertools

import numpy as np
import pytest
import torch
from support import some_rounds, tiny_zoo

from refgame_agents import Kit, Zoo
from refgame_agents.guidance.fitting import common_sense, lexicon_of, new_net
from refgame_agents.guidance.search import Guide, Search, search
from refgame_agents.models.lexicon import Lexicon
from refgame_agents.training.stages import seeded
from refgame_env import SpeakerView, rules
from refgame_env.game.vocabulary import SPECIALS


@pytest.fixture(scope="module")
def budgeted():
    """Without a budget, `online` would practise on every training round with five listeners."""
    return Zoo("shapes", preset="quick", settings={"precision": "float64", "choices": 10_000})


def success(zoo, speaker, listener, rounds):
    return rules.play(speaker, listener, zoo.dataset.gallery, rounds).rewards.mean()


def learn(speaker, listener, rounds, batch):
    for view in speaker.kit.view(rounds).batches(batch):
        said = rules.speak(speaker, view.gallery, view.rounds)
        scores = rules.listen(listener, view.gallery, view.images, said)
        speaker.observe(view, said, rules.choose(scores))


def test_a_lexicon_scores_as_its_network_does(zoo):
    bench, rounds = zoo.workbench, some_rounds(zoo, 20)
    with seeded(Kit(zoo), "test"):
        net = new_net(bench).double().requires_grad_(False)
        net.energies.normal_()
    tokens = bench.tokens(["", *zoo.dataset.utterances[rounds.ids[1:]]])
    images = bench.tensor(rounds.images)
    expected = net(bench.features.double(), tokens, images)
    torch.testing.assert_close(lexicon_of(bench, net).scores(tokens, images), expected)


@pytest.mark.parametrize("prior_weight", [0, 1])
def test_a_wide_search_finds_the_best_of_all_utterances(zoo, prior_weight):
    model, words = zoo.language_model, len(SPECIALS) + 5
    view = SpeakerView(zoo.dataset.gallery, some_rounds(zoo, 4))
    sense = common_sense(zoo.speaker("baseline").kit)
    lexicon = Lexicon(sense.weights[:words], sense.words[:words] * 10, sense.pictures, prior_weight)
    found = search(model, view, [Guide(lexicon, 3)], Search(99, 2, 3, word_bonus=2))

    spoken = range(len(SPECIALS), words)
    options = [(*o, 0)[:3] for n in (2, 3) for o in itertools.permutations(spoken, n)]
    tokens = torch.tensor(options)
    for row in range(len(view)):
        alike = view[[row] * len(options)]
        decoder, fluency = model.decoder(model.encode(alike)), 0
        ended = torch.nn.functional.pad(tokens, (0, 1)).scatter(1, (tokens > 0).sum(1)[:, None], 3)
        for last, word in itertools.pairwise([torch.full((len(options),), 2), *ended.T]):
            log_probs = decoder.advance(last)[:, :words].log_softmax(dim=1)
            fluency += log_probs[range(len(options)), word].where(word > 0, 0)
        belief = lexicon.scores(tokens, torch.tensor(alike.images)).softmax(dim=1).mean(dim=2)
        objective = fluency + 3 * belief[:, view.target[row]].log() + 2 * (tokens > 0).sum(dim=1)
        assert tuple(found[row].tolist()) == options[objective.argmax()]


@pytest.mark.parametrize("name", ["guided", "lookup"])
def test_it_sees_one_choice_per_training_round_and_none_in_play(name):
    zoo = Zoo("shapes")
    speaker, listener = zoo.speaker(name, "food"), zoo.listener("food")
    rounds = some_rounds(zoo, 200, "test_seen")
    gain = success(zoo, speaker, listener, rounds) - success(
        zoo, zoo.speaker("baseline"), listener, rounds
    )
    assert gain > 0.2
    assert speaker.kit.choices_seen == {"train": len(zoo.dataset.split("train"))}


@pytest.mark.parametrize("choices", [4, 301])
def test_guided_keeps_to_its_budget_and_leaves_the_language_model_alone(zoo, choices):
    before = [weight.clone() for weight in zoo.language_model.net.parameters()]
    speaker = zoo.speaker("guided", "food", choices=choices)
    assert all(speaker.speak(speaker.kit.view(some_rounds(zoo, 5))))
    assert speaker.kit.choices_seen == {"train": choices}
    assert all(map(torch.equal, before, zoo.language_model.net.parameters()))


def test_online_finds_out_who_listens_and_forgets_on_reset(budgeted):
    speaker, rounds = budgeted.speaker("online", "outdoor"), some_rounds(budgeted, 60, "train")
    assert speaker.kit.audience is None
    view = speaker.kit.view(some_rounds(budgeted, 20))
    at_first = speaker.speak(view)
    learn(speaker, budgeted.listener("outdoor"), rounds, batch=5)
    assert budgeted.dataset.domains[speaker.belief.chances.argmax()] == "outdoor"
    speaker.reset()
    assert speaker.speak(view) == at_first


def test_online_improves_with_a_listener_that_it_never_met(budgeted):
    class Contrary:
        """Takes each colour for the next."""

        def listen(self, view):
            colours = ["red", "orange", "yellow", "green", "blue", "purple", "pink", "black"]
            heard = dict(zip(np.roll(colours, 1), colours, strict=True))
            return [
                [heard[name.split("-")[1]] in text.split() for name in names]
                for names, text in zip(view.image_ids, view.texts, strict=True)
            ]

    speaker, rounds = budgeted.speaker("online"), some_rounds(budgeted, 200)
    before = success(budgeted, speaker, Contrary(), rounds)
    practice = speaker.kit.data("train")
    learn(
        speaker,
        Contrary(),
        practice[np.random.default_rng(0).permutation(len(practice))[:1500]],
        100,
    )
    assert speaker.belief.chances.argmax() == len(budgeted.dataset.domains)
    assert success(budgeted, speaker, Contrary(), rounds) > before + 0.2


@pytest.mark.parametrize("precision", ["mixed", "bfloat16", "float32", "float64"])
def test_every_precision_speaks(precision):
    zoo = tiny_zoo(precision=precision)
    speaker = zoo.speaker("guided[choices=40]", zoo.dataset.domains[0])
    assert all(speaker.speak(speaker.kit.view(some_rounds(zoo, 20))))
