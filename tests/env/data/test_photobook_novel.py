from itertools import combinations

import numpy as np
import pytest

from refgame_env import RefgameError, load_dataset


@pytest.fixture(scope="module")
def novel(photobook):
    return load_dataset("photobook-novel")


def test_no_photo_is_in_two_splits_and_every_domain_is_in_each(novel):
    assert novel.splits == ("train", "val", "test_unseen")
    splits = [novel.split(name) for name in novel.splits]
    assert [len(np.unique(rounds.images)) for rounds in splits] == [176, 59, 84]
    for one, other in combinations(splits, 2):
        assert not np.isin(one.images, other.images).any()
    assert all(len(np.unique(rounds.domain)) == 5 for rounds in splits)


def test_its_rounds_are_photobooks_own(novel, photobook):
    def rounds_of(dataset):
        images, targets = dataset.rounds.images.tolist(), dataset.rounds.target.tolist()
        return set(zip(dataset.utterances, map(tuple, images), targets, strict=True))

    assert rounds_of(novel) < rounds_of(photobook)
    left_out = np.bincount(photobook.rounds.domain) - np.bincount(novel.rounds.domain)
    assert dict(zip(novel.domains, left_out, strict=True)) == dict.fromkeys(novel.domains, 0) | {
        "appliances": 1496
    }


def test_an_agent_made_for_photobook_is_refused(novel, photobook):
    with pytest.raises(RefgameError, match="different datasets"):
        novel.gallery.require_same(photobook.gallery)
