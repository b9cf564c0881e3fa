"""What is chosen for a folder that leaves out domains, splits or distractors."""

import shutil

import numpy as np
import pytest
from folders import make, name, problems, rows
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from refgame_env import load_dataset
from refgame_env.data.folder import distractors


def shown(dataset, split):
    return set(dataset.split(split).images.ravel().tolist())


def targets(dataset, split):
    return set(dataset.split(split).target_image.tolist())


@quick
@given(
    st.integers(16, 40).map(lambda third: 3 * third),
    st.integers(1, 3),
    st.sets(st.sampled_from(["domain", "split", "distractors", "chain"])).map(sorted),
)
def test_whatever_is_left_out_no_row_is_lost_and_no_picture_leaks(
    tmp_path_factory, pictures, each, columns
):
    table = rows(pictures, each, columns)
    dataset = load_dataset(make(tmp_path_factory.mktemp("any"), table, pictures=pictures))
    assert len(dataset.rounds) == len(table)
    ids = dataset.gallery.ids[dataset.rounds.target_image]
    for number, image, text in zip(dataset.round_names, ids, dataset.utterances, strict=True):
        assert [image, text] == list(table[int(number) - 1].values())[:2]
    assert dataset.splits == ("train", "val", "test_unseen")
    assert sum(len(shown(dataset, split)) for split in dataset.splits) == pictures
    assert all(len(dataset.split(s, d)) for s in dataset.splits for d in dataset.domains)
    assert (np.diff(np.sort(dataset.rounds.images)) > 0).all()
    said = " ".join(dataset.notes)
    for column, word in ("domain", "cluster"), ("split", "To make"), ("distractors", "were drawn"):
        assert (word in said) == (column not in columns)


def test_clusters_are_the_kinds_of_picture(tmp_path):
    dataset = load_dataset(make(tmp_path, rows(90), pictures=90, toml="domains = 3"))
    assert dataset.domains == ("cluster-1", "cluster-2", "cluster-3")
    assert len(set(zip(dataset.rounds.domain, dataset.rounds.target_image % 3, strict=True))) == 3


@pytest.mark.parametrize("block", [4096, 200])
def test_distractors_are_like_the_target_but_do_not_give_it_away(block, tmp_path, monkeypatch):
    monkeypatch.setattr(distractors, "_BLOCK", block)
    folder = make(tmp_path, rows(600, 2), pictures=600, toml="domains = 1\ncandidates = 4")
    dataset = load_dataset(folder)
    rounds = dataset.split("train")
    assert rounds.images.shape == (960, 4)
    assert (rounds.images % 3 == rounds.target_image[:, None] % 3).mean() > 0.9
    assert len(np.unique(np.sort(rounds.images), axis=0)) > 800
    points = dataset.gallery.features[rounds.images]
    most_central = np.linalg.norm(points - points.mean(axis=1, keepdims=True), axis=2).argmin(
        axis=1
    )
    assert (most_central == rounds.target).mean() == pytest.approx(1 / 4, abs=0.04)


def test_copies_of_a_picture_stay_together_and_never_share_a_round(tmp_path):
    folder = make(tmp_path, rows(60), pictures=60, draw=True, toml="domains = 1")
    for picture in range(30):
        shutil.copy(folder / name(picture), folder / name(picture + 30))
    dataset = load_dataset(folder)
    assert dataset.round_splits[:30].tolist() == dataset.round_splits[30:].tolist()
    assert (np.diff(np.sort(dataset.rounds.images % 30)) > 0).all()


def test_distractors_that_tie_all_pictures_together_change_in_training_only(tmp_path):
    table = [
        row | {"distractors": f"{name((p + 1) % 48)}|{name((p + 2) % 48)}"}
        for p, row in enumerate(rows())
    ]
    dataset = load_dataset(make(tmp_path, table))
    held_out = targets(dataset, "val") | targets(dataset, "test")
    assert not held_out & shown(dataset, "train")
    for p, images in enumerate(dataset.rounds.images.tolist()):
        assert len(set(images)) == 3
        for given_image, image in zip([p, (p + 1) % 48, (p + 2) % 48], images, strict=True):
            assert (image != given_image) == (given_image in held_out and p not in held_out)
    assert "are replaced" in " ".join(dataset.notes)


def test_rows_without_distractors_get_as_many_as_the_others(tmp_path):
    table = rows(columns=["split", "distractors"])
    table[0]["distractors"] = ""
    dataset = load_dataset(make(tmp_path, table))
    assert set(dataset.rounds.images[0]) < targets(dataset, "train")
    assert dataset.rounds.images[1].tolist() == [1, 2, 0]


def test_a_missing_val_is_of_the_same_kind_as_the_test(tmp_path):
    table = rows(each=6, columns=["domain"])
    by_caption = [row | {"split": "test" if n < 48 else "train"} for n, row in enumerate(table)]
    dataset = load_dataset(make(tmp_path, by_caption))
    assert dataset.split("test").ids.tolist() == list(range(48))
    assert dataset.split_name() == "test_seen"
    assert targets(dataset, "val") <= targets(dataset, "train")

    by_picture = [row | {"split": "test" if n % 48 < 9 else "train"} for n, row in enumerate(table)]
    dataset = load_dataset(make(tmp_path, by_picture))
    assert dataset.split_name() == "test_unseen"
    assert not shown(dataset, "dev") & shown(dataset, "train")


def test_a_chain_gives_each_mention_the_one_before_it(tmp_path):
    dataset = load_dataset(make(tmp_path, rows(each=2, columns=["chain"])))
    assert dataset.rounds.mention.tolist() == [1, 2] * 48
    assert dataset.rounds.previous[:4].tolist() == ["", "The cow, take 0.", "", "The cod, take 0."]


def test_few_pictures_give_few_candidates_or_a_reason(tmp_path):
    dataset = load_dataset(make(tmp_path, rows(12)))
    assert (dataset.domains, dataset.candidate_count) == (("all",), 3)
    assert "too few to draw rounds of 2" in problems(make(tmp_path, rows(5)))[0]
    assert "'cod' has too few" in problems(make(tmp_path, rows(6, 9, ["domain"])))[0]
    assert "no 40 clusters" in problems(make(tmp_path, rows(), toml="domains = 40"))[0]
    assert "candidates" in problems(make(tmp_path, rows(), toml="candidate = 4"))[0]


def test_the_vocabulary_is_bounded_and_says_so(tmp_path):
    whole = load_dataset(make(tmp_path, rows()))
    bounded = load_dataset(make(tmp_path, rows(), toml="words = 5"))
    assert set(whole.vocabulary.words[5:]) == {"the", "cow", "cod", "owl", ",", "take", "0", "."}
    assert bounded.vocabulary.words == whole.vocabulary.words[:10]
    assert bounded.fingerprints != whole.fingerprints
    assert "5 commonest of train's 8 words" in bounded.notes[-1]
