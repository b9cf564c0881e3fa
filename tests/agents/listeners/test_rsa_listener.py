from fractions import Fraction as F
from typing import NamedTuple

import numpy as np
import pytest
import torch
from scipy.special import softmax
from support import some_rounds, tiny_zoo

from refgame_agents import Listener
from refgame_agents.listeners.clip_ensemble import COSINES_TO_LOGITS
from refgame_env import ListenerView, RefgameError, Reply, Scores, Utterances, rules
from refgame_env.game.players import learns
from refgame_env.game.vocabulary import Vocabulary

# Three faces: one plain, one with glasses, and one with glasses and a hat.
WORDS = ["face", "glasses", "hat"]
TRUTH = {"face": [1, 1, 1], "glasses": [0, 1, 1], "hat": [0, 0, 1]}


class Literal(Listener):
    has_domain = False

    def listen(self, view):
        return np.where([TRUTH[text.split()[0]] for text in view.texts], 0, -np.inf)


class Plan(NamedTuple):
    target: torch.Tensor

    def select(self, rows):
        return Plan(self.target[rows])


class Urns:
    """A language model that draws one word from its target's urn. Its samples empty the urn."""

    device, vocabulary = torch.device("cpu"), Vocabulary(WORDS)

    def __init__(self, urns):
        self.urns = self.tokens(urns)

    def tokens(self, texts):
        return torch.tensor(self.vocabulary.encode(texts))

    def texts(self, tokens):
        return self.vocabulary.decode(tokens.numpy())

    def encode(self, view):
        return Plan(torch.tensor(view.target))

    def score(self, plan, tokens):
        return (self.urns[plan.target] == tokens).double().mean(dim=1).log()

    def sample(self, plan, keys, top_p):
        return self.urns[plan.target, torch.arange(len(keys)) % self.urns.shape[1], None]


def hear(listener, texts):
    images = np.tile(np.arange(3), (len(texts), 1))
    return listener.listen(ListenerView(listener.kit.gallery, images, Utterances(texts)))


def s1(urns, alpha, texts, base=Literal):
    listener = tiny_zoo().listener("rsa", base=base, alpha=alpha, samples=len(urns[0].split()))
    listener.model = Urns(urns)
    return np.exp(hear(listener, texts).values)


def test_with_a_uniform_language_model_it_is_the_textbooks():
    # For the second face, L0 is 1/3 on "face" and 1/2 on "glasses", so S1 is 2/5 and 3/5.
    # For the third it is 1/3, 1/2 and 1, so S1 is 2/11, 3/11 and 6/11.
    expected = [[1, F(2, 5), F(2, 11)], [0, F(3, 5), F(3, 11)], [0, 0, F(6, 11)]]
    assert s1(["face glasses hat"] * 3, 1, WORDS) == pytest.approx(np.array(expected, float))


def test_it_weighs_the_language_model_and_alpha_exactly():
    urns = ["face face glasses hat", "face face face glasses", "face glasses glasses hat"]
    second = F(1, 4) * F(1, 2) ** 2 / (F(3, 4) * F(1, 3) ** 2 + F(1, 4) * F(1, 2) ** 2)
    third = F(2, 4) * F(1, 2) ** 2 / (F(1, 4) * F(1, 3) ** 2 + F(2, 4) * F(1, 2) ** 2 + F(1, 4))
    assert (second, third) == (F(3, 7), F(9, 29))
    for scores in s1(urns, 2, ["glasses", "glasses unheard-of"]):
        assert scores == pytest.approx([0, float(second), float(third)])


@pytest.mark.parametrize("name", ["clip", "lay"])
def test_a_base_that_scores_by_cosines_counts_as_much_as_one_that_gives_logits(name, tiny_clip):
    listener = tiny_zoo().listener("rsa", "farm", base=f"{name}[model={tiny_clip}]", samples=3)
    listener.model = Urns(["face glasses hat"] * 3)
    logits = {word: 5.0 * np.array(truth) for word, truth in TRUTH.items()}
    listener.base.listen = lambda view: [logits[text] / COSINES_TO_LOGITS for text in view.texts]
    weights = softmax(list(logits.values()), axis=1) ** listener.alpha
    assert np.exp(hear(listener, WORDS).values) == pytest.approx(weights / weights.sum(axis=0))


def test_a_round_that_the_base_fails_is_lost_and_all_its_replies_are_kept():
    class Hatless(Literal):
        def listen(self, view):
            errors = ["no hats" if text == "hat" else None for text in view.texts]
            return Scores(super().listen(view), errors, [[Reply(t, 1, 1)] for t in view.texts])

    listener = tiny_zoo().listener("rsa", base=Hatless, samples=3)
    listener.model = Urns(["face glasses hat"] * 3)
    scores = hear(listener, ["hat", "face"])
    assert scores.errors == ["no hats", None] and scores.choices.tolist() == [-1, 0]
    assert [len(replies) for replies in scores.replies] == [10, 10]


def test_a_base_that_learns_is_shown_only_the_real_rounds():
    class Learner(Listener):
        has_domain = False

        def __init__(self, kit):
            self.heard = []

        def listen(self, view):
            return np.zeros(view.images.shape)

        def observe(self, view, targets, choices):
            self.heard += view.texts

    zoo = tiny_zoo()
    listener = zoo.listener("rsa", base=Learner)
    played = rules.play(zoo.speaker("human"), listener, zoo.dataset.gallery, some_rounds(zoo, 4))
    assert listener.base.heard == played.utterances.texts
    assert not learns(zoo.listener("rsa[base=blind]"))


@pytest.mark.parametrize("name", ["rsa", "rsa[base=domain,samples=200]"])
def test_with_real_networks_a_round_does_not_depend_on_its_batch(zoo, name):
    listener, rounds = zoo.listener(name, "food"), some_rounds(zoo, 3)
    texts = [*zoo.dataset.utterances[rounds.ids[:2]], ""]
    view = ListenerView(zoo.dataset.gallery, rounds.images, Utterances(texts))
    alone = [listener.listen(view[row]).values[0] for row in range(3)]
    assert listener.listen(view).values == pytest.approx(np.array(alone), abs=1e-9)


def test_more_samples_than_memory_holds_are_refused(zoo):
    with pytest.raises(RefgameError, match="4096"):
        zoo.listener("rsa[samples=100000000]")
