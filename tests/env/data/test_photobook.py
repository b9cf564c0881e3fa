"""The real data. These tests skip without it, and download one ResNet-50 with it."""

import numpy as np
import pytest
from support import read_run, run_command

from refgame_agents import Zoo
from refgame_env import Utterances, rules
from refgame_env.game.vocabulary import SPECIALS, UNK

SIZES = {
    "appliances": [2967, 661, 451, 231],
    "food": [3841, 856, 574, 411],
    "indoor": [8332, 1840, 1253, 663],
    "outdoor": [11400, 2512, 1716, 799],
    "vehicles": [5063, 1108, 754, 309],
}


def test_the_splits_are_the_authors(photobook):
    assert photobook.splits == ("train", "val", "test_seen", "test_unseen")
    sizes = {d: [len(photobook.split(s, d)) for s in photobook.splits] for d in photobook.domains}
    assert sizes == SIZES
    assert len(np.unique(photobook.rounds.images)) == len(photobook.gallery) == 319
    assert len(set(photobook.split("test_unseen").target_image)) == 17
    assert len(set(photobook.round_names)) == len(photobook.rounds)


def test_training_utterances_survive_the_vocabulary(photobook):
    vocabulary, texts = photobook.vocabulary, photobook.utterances[photobook.split("train").ids]
    assert len(vocabulary) - len(SPECIALS) == 5084
    tokens = vocabulary.encode(texts)
    assert UNK not in tokens
    assert vocabulary.decode(tokens) == texts.tolist()


def test_a_previous_mention_is_the_chains_last_word_on_the_same_photo(photobook):
    rounds = photobook.rounds
    later = np.flatnonzero(rounds.mention > 1)
    assert np.array_equal(rounds.previous[later], photobook.utterances[later - 1])
    assert np.array_equal(rounds.target_image[later], rounds.target_image[later - 1])
    assert set(rounds.previous[rounds.mention == 1]) == {""}
    assert (photobook.split("test_seen").mention > 1).mean() == pytest.approx(0.64, abs=0.01)


def test_the_blind_listener_is_well_above_chance(photobook):
    rounds = rules.deal(photobook.split("test_seen"), seed=0)
    listener = Zoo(photobook, preset="quick").listener("blind")
    scores = rules.listen(
        listener, photobook.gallery, rounds.images, Utterances([""] * len(rounds))
    )
    assert (rules.choose(scores) == rounds.target).mean() == pytest.approx(0.277, abs=0.01)


def test_data_prints_table_1(photobook, capsys):
    status, out, _ = run_command(capsys, "data")
    assert status == 0
    assert "food 12.4% 5,682 1,664 36" in " ".join(out.split())


def test_resnet_50_puts_photos_of_one_domain_together(photobook):
    features, rounds = photobook.gallery.features, photobook.rounds
    assert (features.shape, features.dtype) == ((319, 2048), np.float32)
    directions = features / np.linalg.norm(features, axis=1, keepdims=True)
    nearest = (directions @ directions.T - np.eye(319)).argmax(axis=1)
    domain = np.empty(319, np.int64)
    domain[rounds.images] = rounds.domain[:, None]
    assert (domain[nearest] == domain).mean() > 0.7  # chance is about 0.25


def test_listeners_understand_people_better_in_their_own_domain(photobook, tmp_path, capsys):
    arguments = "--preset=quick", "--speakers=human", "--limit=1000", "--out", tmp_path
    status, out, err = run_command(capsys, "benchmark", *arguments)
    assert status == 0, err
    records, results = read_run(tmp_path)
    assert len(records) == 5 * 1000
    figures = results["summary"]["human"]
    assert figures["ind"]["mean"] > figures["ood"]["mean"] + 5
    assert "Table 3" in out
    assert "83.1" in out
