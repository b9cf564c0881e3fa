import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import quick, some_rounds

from refgame_agents import Zoo
from refgame_agents.models.spelling import Speller
from refgame_env import Chain, Dataset, Gallery, Mention, Utterances, rules


class Rods(Gallery):
    """Three features in units far apart: length, something irrelevant, and a constant."""

    has_pictures = False

    def picture(self, image):
        raise NotImplementedError

    def _compute_features(self):
        noise = np.random.default_rng(0).normal(size=len(self))
        return np.c_[np.arange(len(self)) / 1e4, noise * 1e3, np.ones(len(self))].astype("f")


@pytest.fixture(scope="module")
def rods(home):
    """Every word fits every rod in some round, so only comparing them helps."""
    rng, chains = np.random.default_rng(0), []
    for number in range(700):
        images = np.sort(rng.choice(200, 3, replace=False)).tolist()
        text = f"the {('shortest', 'middle', 'longest')[number % 3]} one"
        mention = Mention(str(number), text, images, number % 3)
        chains.append(Chain("train" if number < 500 else "val", "rods", [mention]))
    dataset = Dataset("rods", Rods(list(map(str, range(200))), "rods"), chains, "rods")
    changes = {"precision": "float64", "contextual.epochs": 6}
    return Zoo(dataset, preset="quick", device="cpu", settings=changes)


def hear(zoo, images, texts):
    listener = zoo.listener("contextual")
    return rules.listen(listener, zoo.dataset.gallery, np.array(images), Utterances(texts))


def test_it_learns_comparisons_from_features_in_any_units(rods):
    rounds = some_rounds(rods, 200)
    scores = hear(rods, rounds.images, rods.dataset.utterances[rounds.ids])
    assert (rules.choose(scores) == rounds.target).mean() > 0.85


def test_it_plays_more_and_fewer_candidates_than_it_trained_on(rods):
    texts = ["the shortest one", "the longest one"]
    for images in [10, 190], [5, 60, 70, 80, 100, 110, 120, 130, 195]:
        assert rules.choose(hear(rods, [images] * 2, texts)).tolist() == [0, len(images) - 1]


@settings(quick, max_examples=20)
@given(st.lists(st.integers(0, 199), min_size=2, max_size=12, unique=True), st.data())
def test_neither_the_order_nor_the_batch_changes_a_score(rods, images, data):
    text = data.draw(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30))
    order = data.draw(st.permutations(range(len(images))))
    alone = hear(rods, [images], [text])[0]
    shuffled = hear(rods, [np.array(images)[order], images], [text, "the longest " * 20])[0]
    assert shuffled == pytest.approx(alone[order], abs=1e-9)


def test_a_new_word_shares_pieces_with_known_ones():
    speller = Speller(["blue bluer bluest bluish", "red red"])
    words, pieces = speller.spell(["Bluey-red zzz", "blue"], torch.device("cpu"))
    known = [set(row) - {0} for row in pieces.tolist()]
    bluey, red, zzz, blue = (known[word] for word in words[words != 0])
    assert bluey & blue and red and not red & blue and not zzz
