"""The shapes world has the structure that the phenomenon needs."""

import numpy as np
import pytest

from refgame_env import load_dataset
from refgame_env.data.shapes import generate_shapes
from refgame_env.data.shapes_gallery import COLOURS, pixel_features
from refgame_env.data.silhouettes import OBJECTS

SHAPES = load_dataset("shapes")
# An id is size-colour-noun-place.
TRAITS = np.array([image_id.split("-") for image_id in SHAPES.gallery.ids])


def test_the_world_is_the_same_every_time():
    again = generate_shapes.__wrapped__()
    assert np.array_equal(again.utterances, SHAPES.utterances)
    assert np.array_equal(again.rounds.images, SHAPES.rounds.images)
    assert np.array_equal(again.gallery.ids, SHAPES.gallery.ids)


def test_it_plays_photobooks_game():
    assert (len(SHAPES.domains), SHAPES.candidate_count) == (5, 6)
    assert SHAPES.splits == ("train", "val", "test_seen", "test_unseen")
    assert len(set(SHAPES.round_names)) == len(SHAPES.rounds)


@pytest.mark.parametrize("domain", SHAPES.domains)
def test_a_domain_has_its_own_nouns_and_shares_all_other_words(domain):
    words = set(" ".join(SHAPES.utterances[SHAPES.split("train", domain).ids]).split())
    others = {noun for name, nouns in OBJECTS.items() if name != domain for noun in nouns}
    assert words == set(SHAPES.vocabulary.words[5:]) - others
    assert words >= {*OBJECTS[domain], *COLOURS}


def test_every_utterance_is_true_of_its_target_and_of_no_distractor():
    rounds, telling = SHAPES.rounds, set(TRAITS.ravel())
    for text, images, target in zip(SHAPES.utterances, rounds.images, rounds.target, strict=True):
        words = telling.intersection(text.split())
        assert [place for place in range(6) if words <= set(TRAITS[images[place]])] == [target]


def test_a_later_mention_follows_the_previous_one_about_the_same_target():
    rounds = SHAPES.rounds
    later = np.flatnonzero(rounds.mention > 1)
    assert 0.4 < len(later) / len(rounds) < 0.8
    assert np.array_equal(rounds.previous[later], SHAPES.utterances[later - 1])
    assert np.array_equal(rounds.target_image[later], rounds.target_image[later - 1])
    assert set(rounds.previous[rounds.mention == 1]) == {""}


def test_unseen_targets_are_never_targets_in_training():
    trained, seen, unseen = (
        set(SHAPES.split(split).target_image) for split in ("train", "test_seen", "test_unseen")
    )
    assert seen <= trained
    assert unseen
    assert unseen.isdisjoint(trained)


def test_pictures_have_their_colour_and_features_come_from_the_pixels():
    gallery = SHAPES.gallery
    for image in range(0, len(gallery), 7):
        picture = gallery.picture(image)
        assert (picture == COLOURS[TRAITS[image, 1]]).all(axis=2).any()
        assert np.array_equal(gallery.features[image], pixel_features(picture))
    assert np.isfinite(gallery.features).all()
    assert len(np.unique(gallery.features, axis=0)) == len(gallery)
