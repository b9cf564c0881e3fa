from fractions import Fraction as F

import numpy as np
import pytest
import torch

from refgame_agents.speakers.rsa import BayesRsa
from refgame_env import rules
from refgame_env.game.views import SpeakerView
from refgame_env.game.vocabulary import EOS, SOS

# S0(next word | candidate, last word) for two candidates and three words. Word 0 also starts.
S0 = [
    [[F(1, 2), F(1, 4), F(1, 4)], [F(1, 4), F(1, 4), F(1, 2)], [F(1, 3)] * 3],
    [[F(1, 4), F(1, 2), F(1, 4)], [F(1, 2), F(1, 4), F(1, 4)], [F(1, 3)] * 3],
]


class Bigrams:
    def __init__(self, candidates):
        self.tables = torch.from_numpy(np.array(S0, float)).log()[candidates]

    def advance(self, words):
        return self.tables[torch.arange(len(words)), words]

    def keep(self, rows):
        self.tables = self.tables[rows]


def normalised(weights):
    return [float(weight / sum(weights)) for weight in weights]


def test_bayes_rsa_matches_a_case_worked_out_exactly():
    rsa = BayesRsa(Bigrams([1, 0]), Bigrams([0, 1, 0, 1]), torch.tensor([1, 0]), 2, alpha=2)

    # L0(candidate 0 | word) is 2/3, 1/3 and 1/2.
    first = rsa.advance(torch.tensor([0, 0])).softmax(dim=1)
    assert first[1].tolist() == pytest.approx([F(32, 45), F(4, 45), F(9, 45)])
    assert first[0].tolist() == pytest.approx([F(4, 45), F(32, 45), F(9, 45)])

    # After word 1 the listener believes (1/3, 2/3), so L0(candidate 0 | word) is 1/5, 1/3 and 1/2.
    rsa.keep(torch.tensor([1]))
    second = rsa.advance(torch.tensor([1])).softmax(dim=1)
    expected = [F(1, 4) * F(1, 5) ** 2, F(1, 4) * F(1, 3) ** 2, F(1, 2) * F(1, 2) ** 2]
    assert second[0].tolist() == pytest.approx(normalised(expected))


@pytest.fixture
def view(zoo):
    return SpeakerView(zoo.dataset.gallery, rules.deal(zoo.dataset.split("val")[::60], 0))


@pytest.mark.parametrize("literal", ["speaker", "simulator"])
def test_no_rationality_is_the_baseline(zoo, view, literal):
    def speak(alpha):
        return zoo.speaker("rsa", "food", alpha=alpha, literal=literal, shortlist=999).speak(view)

    assert speak(0) == zoo.speaker("baseline").speak(view) != speak(5)


def test_the_simulator_weighs_each_word_after_the_prefix(zoo, view):
    speaker = zoo.speaker("rsa", "food", alpha=2, literal="simulator", shortlist=999)
    model, view = zoo.language_model, view[0]
    red, one = zoo.dataset.vocabulary.encode_one("red one")
    rsa, base = speaker._decoder(view), model.decoder(model.encode(view))
    for word in SOS, red:
        bonus = rsa.advance(torch.tensor([word])) - base.advance(torch.tensor([word]))
    for word, text in (one, "red one"), (EOS, "red"):
        belief = speaker.simulator.scores(view, [text]).log_softmax(dim=1)[0, view.target[0]]
        assert float(bonus[0, word]) == pytest.approx(2 * float(belief))


def test_any_shortlist_past_the_vocabulary_is_all_of_it(zoo, view):
    def speak(shortlist):
        return zoo.speaker("rsa", "food", literal="simulator", shortlist=shortlist).speak(view)

    assert speak(100_000_000) == speak(len(zoo.dataset.vocabulary))
