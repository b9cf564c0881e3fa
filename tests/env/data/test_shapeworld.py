"""ShapeWorld's generator, its truth conditions, and the reader of the community's files."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import pettingzoo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import quick

from refgame_env import RefgameError, load_dataset, shapeworld_v0
from refgame_env.data import shapeworld_files
from refgame_env.data.shapeworld import COLOURS, KINDS, Counts, generate_shapeworld, referents
from refgame_env.data.shapeworld_files import read_shapeworld

WORLD = load_dataset("shapeworld")
TRAITS = np.array([name.split("-")[:2] for name in WORLD.gallery.ids])
SMALL = Counts(24, 24, 24), Counts(20, 20, 20)


def test_each_caption_is_the_shortest_that_is_unique():
    rounds = WORLD.rounds
    for text, images, target in zip(WORLD.utterances, rounds.images, rounds.target, strict=True):
        (colour, shape), others = TRAITS[images[target]], np.delete(TRAITS[images], target, axis=0)
        assert [colour, shape] not in others.tolist()
        if shape not in others:
            assert text == shape
        else:
            assert text == f"{colour} {shape if colour in others else 'shape'}"
    assert np.bincount(rounds.target).min() > 0.3 * len(rounds)


def test_the_pools_share_no_picture():
    train, val, seen, unseen = (set(WORLD.split(split).images.flat) for split in WORLD.splits)
    assert seen <= train
    assert len(train | val | unseen) == len(train) + len(val) + len(unseen)
    drawn = {WORLD.gallery.picture(image).tobytes() for image in range(len(WORLD.gallery))}
    assert len(drawn) == len(WORLD.gallery)


def test_a_picture_shows_what_its_id_says():
    for image in range(0, len(WORLD.gallery), 5):
        picture, (colour, shape) = WORLD.gallery.picture(image), TRAITS[image]
        assert tuple(picture.max(axis=(0, 1))) == COLOURS[colour]
        ink = picture.max(axis=2) / picture.max()
        points = np.argwhere(ink)
        short, long = np.linalg.eigvalsh(
            np.cov(points.T, aweights=ink[ink > 0], ddof=0) - np.eye(2) / 12
        )
        assert (long > 1.5 * short) == (shape in ("rectangle", "ellipse"))
        # Area over the root of the moments' product: 12 for any box, and 4 pi for any ellipse.
        roundness = ink.sum() / np.sqrt(short * long)
        assert shape in ("rectangle",) or (roundness > 12.4) == (shape != "square")


def test_a_seed_fixes_the_world():
    first, again, other = (generate_shapeworld.__wrapped__(*SMALL, seed) for seed in (1, 1, 2))
    assert first.fingerprints == again.fingerprints != other.fingerprints
    assert np.array_equal(first.rounds.images, again.rounds.images)
    assert np.array_equal(first.gallery.features, again.gallery.features)
    assert not np.array_equal(first.gallery.picture(0), other.gallery.picture(0))


def test_a_pool_too_small_for_every_kind_is_refused():
    with pytest.raises(RefgameError, match="24 pictures"):
        generate_shapeworld(Counts(24, 2, 24))


@quick
@given(st.lists(st.sampled_from(KINDS), min_size=3, max_size=3), st.sampled_from(KINDS))
def test_an_utterance_is_true_where_all_its_words_are(shown, said):
    ids, (colour, shape) = [f"{c}-{s}-test-0.1" for c, s in shown], said
    by_colour, by_shape = referents(f"{colour} shape", ids), referents(f"a test {shape}", ids)
    assert by_colour == [place for place in range(3) if shown[place][0] == colour]
    assert by_shape == [place for place in range(3) if shown[place][1] == shape]
    assert set(referents(f"{colour} {shape}", ids)) == set(by_colour) & set(by_shape)
    assert referents("", ids) == [0, 1, 2]


def test_it_is_playable_through_the_environments():
    env = shapeworld_v0.parallel_env(split="test_unseen", observation="pixels")
    places = set()
    for seed in range(12):
        shown = env.reset(seed=seed)[0]["speaker_0"]
        target = shown["target"].item()
        env.step({"speaker_0": "red shape", "listener_0": 0})
        assert env.step({"speaker_0": "", "listener_0": target})[1]["speaker_0"] == 1
        places.add(target)
    assert places == {0, 1, 2}
    assert type(pettingzoo.make("aec", "refgame/shapeworld-v0")) is type(shapeworld_v0.env())


def save_games(path, count=30, shade=200, **changes):
    """As the community's are: the target comes first. It is the only one of its shade."""
    pictures = np.zeros((count, 3, 64, 64, 3), np.uint8)
    pictures[:, :, 20:30, 20:30] = 150
    pictures[:, 0, 20:30, 20:30] = shade
    arrays = {
        "imgs": pictures,
        "labels": np.tile([1, 0, 0], (count, 1)),
        "langs": ["square"] * count,
    }
    np.savez_compressed(path, **{k: v for k, v in (arrays | changes).items() if v is not None})
    return path


def test_files_are_read_with_their_candidates_shuffled(tmp_path):
    files = {
        "train": [save_games(tmp_path / "a.npz")],
        "val": [save_games(tmp_path / "b.npz", 9, 250)],
    }
    dataset = read_shapeworld(files, {"val": 4})
    shades = [dataset.gallery.picture(image).max() for image in dataset.rounds.target_image]
    assert shades == [200] * 30 + [250] * 4
    assert set(dataset.rounds.target) == {0, 1, 2}
    assert len(set(dataset.gallery.ids)) == 3 * 34
    assert dataset.fingerprints != read_shapeworld(files).fingerprints


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"langs": None}, "langs"),
        ({"langs": np.array([{"pickled": 1}] * 30)}, "allow_pickle"),
        ({"langs": [" "] * 30}, "one text for each game"),
        ({"langs": ["a\0b"] * 30}, "unprintable"),
        ({"labels": np.zeros((30, 3), "i4,i4")}, "labels must mark one"),
        ({"labels": np.ones((30, 3))}, "labels must mark one"),
        ({"labels": np.zeros(30)}, "labels must mark one"),
        ({"imgs": np.zeros((30, 3, 64, 64, 3))}, "uint8"),
        ({"imgs": np.zeros((30, 3, 64, 64, 3), np.uint8)}, "blank"),
    ],
)
def test_a_malformed_file_is_refused(tmp_path, changes, complaint):
    with pytest.raises(RefgameError, match=complaint):
        read_shapeworld({"train": [save_games(tmp_path / "bad.npz", **changes)]})


def test_other_bad_files_are_refused(tmp_path, monkeypatch):
    good = save_games(tmp_path / "good.npz")
    (tmp_path / "copy.npz").write_bytes(good.read_bytes())
    (tmp_path / "cut.npz").write_bytes(good.read_bytes()[:-99])
    for name, complaint in ("copy", "same games"), ("cut", "cannot read"), ("none", "no file"):
        with pytest.raises(RefgameError, match=complaint):
            read_shapeworld({"train": [good], "val": [tmp_path / f"{name}.npz"]})
    with pytest.raises(RefgameError, match="list of files"):
        read_shapeworld({"train": good})
    monkeypatch.setattr(shapeworld_files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(RefgameError, match="split it"):
        read_shapeworld({"train": [good]})


def test_a_game_may_not_come_again_in_another_file(tmp_path):
    good = save_games(tmp_path / "good.npz")
    pictures = np.load(save_games(tmp_path / "other.npz", shade=250))["imgs"]
    pictures[7] = np.load(good)["imgs"][0, ::-1]
    with pytest.raises(RefgameError, match="same games"):
        read_shapeworld({"train": [good], "val": [save_games(tmp_path / "b.npz", imgs=pictures)]})


def test_a_damaged_file_is_refused_or_gives_the_same_games(tmp_path):
    path, random = save_games(tmp_path / "games.npz", 2), np.random.default_rng(0)
    whole, read = path.read_bytes(), []
    for place in random.integers(len(whole), size=200):
        path.write_bytes(whole[:place] + random.bytes(1) + whole[place + 1 :])
        with suppress(RefgameError):
            read.append(read_shapeworld({"train": [path]}).utterances.tolist())
    assert 0 < len(read) < 200 and read == [["square"] * 2] * len(read)


def test_a_picture_too_faint_for_features_is_named(tmp_path):
    dataset = read_shapeworld({"train": [save_games(tmp_path / "faint.npz", shade=1)]})
    with pytest.raises(RefgameError, match="no shape stands out in the picture faint-0"):
        dataset.gallery.features  # noqa: B018


@pytest.mark.skipif("REFGAME_TEST_SHAPEWORLD" not in os.environ, reason="needs the .npz files")
def test_the_communitys_games_are_the_generators():
    path = min(Path(os.environ["REFGAME_TEST_SHAPEWORLD"]).glob("*.npz"))
    dataset = read_shapeworld({"train": [path]})
    assert set(dataset.utterances) <= set(WORLD.utterances)
    for text, image in zip(dataset.utterances, dataset.rounds.target_image, strict=True):
        if colour := COLOURS.get(text.split()[0]):
            assert tuple(dataset.gallery.picture(image).max(axis=(0, 1))) == colour
