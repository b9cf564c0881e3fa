"""Colors in Context. The tests of the real data skip without it."""

import os
from collections import Counter

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

from refgame_env import RefgameError, colors_v0, load_dataset
from refgame_env.data.colors import SOURCE, Colour, ColourGallery, cielab

needs_data = pytest.mark.skipif(
    not os.environ.get(SOURCE.variable), reason=f"needs Colors in Context: set {SOURCE.variable}"
)


@pytest.fixture(scope="module")
def colors():
    return load_dataset("colors")


@needs_data
def test_the_splits_and_peoples_accuracy_are_the_papers(colors):
    ids = {split: colors.split(split).ids for split in colors.splits}
    assert {split: len(rows) for split, rows in ids.items()} == {
        "train": 15665,
        "val": 15670,
        "test": 15659,
    }
    assert colors.human_correct[ids["val"]].mean() == pytest.approx(0.9040, abs=5e-5)
    assert colors.human_correct[ids["test"]].mean() == pytest.approx(0.9107, abs=5e-5)
    assert Counter(colors.column("condition")) == {"far": 15782, "split": 15693, "close": 15519}
    assert len(set(colors.round_names)) == len(colors.rounds)


@needs_data
def test_a_round_is_stored_as_the_listener_saw_it(colors):
    row = colors.round_names.tolist().index("1124-1-1")
    shown = colors.gallery.ids[colors.rounds.images[row]].tolist()
    assert shown == ["hsl-248-92-50", "hsl-226-81-50", "hsl-283-87-50"]
    assert (colors.rounds.target[row], colors.column("click")[row]) == (1, "0")
    assert np.bincount(colors.rounds.target) / len(colors.rounds) == pytest.approx(1 / 3, abs=0.01)


@needs_data
def test_the_environment_plays_it(colors):
    parallel_api_test(colors_v0.parallel_env(), num_cycles=8)


def test_a_missing_copy_names_the_variable(tmp_path, monkeypatch):
    monkeypatch.setenv(SOURCE.variable, str(tmp_path))
    with pytest.raises(RefgameError, match=r"train_corpus_monroe.csv is missing.*COLORS_SOURCE"):
        load_dataset("colors")


def test_a_patch_has_its_colour_and_greys_share_their_features():
    colours = [Colour(120, 100, 50), Colour(210, 50, 50), Colour(10, 0, 50), Colour(200, 0, 50)]
    gallery = ColourGallery(colours, "four")
    assert np.all(gallery.picture(0) == (0, 255, 0))
    assert np.all(gallery.picture(1) == (64, 127, 191))
    assert gallery.features[2] == pytest.approx(gallery.features[3])


def test_cielab_gives_the_known_values_of_white_black_red_and_blue():
    lab = cielab(np.array([[1.0, 1, 1], [0, 0, 0], [1, 0, 0], [0, 0, 1]]))
    known = [[100, 0, 0], [0, 0, 0], [53.24, 80.09, 67.20], [32.30, 79.19, -107.86]]
    assert lab == pytest.approx(np.array(known), abs=0.05)
