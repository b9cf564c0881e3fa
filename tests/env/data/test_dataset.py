"""A dataset's further columns, people's outcomes and recorded games."""

import pickle

import numpy as np
import pytest
from support import tiny_dataset

from refgame_env import Chain, Dataset, Mention, RefgameError


def made(targets_of_games, **extras):
    chains = [
        Chain("test", "all", [Mention(f"{i}", f"take {i}", [0, 1], t) for i, t in enumerate(game)])
        for game in targets_of_games
    ]
    return Dataset("made", tiny_dataset().gallery, chains, "made", **extras)


def test_in_a_recorded_game_the_previous_mention_is_of_the_same_target():
    dataset = made([[0, 1, 1, 0], [1, 1]], repetition=[1, 1, 2, 2, 1, 2])
    assert dataset.rounds.game.tolist() == [0, 0, 0, 0, 1, 1]
    assert dataset.game_names == ("1", "2")
    assert dataset.rounds.mention.tolist() == [1, 1, 2, 2, 1, 2]
    assert dataset.rounds.previous.tolist() == ["", "", "take 1", "take 0", "", "take 0"]


def test_columns_are_text_and_an_unknown_outcome_is_nan():
    dataset = made([[0], [1], [0]], columns={"level": [1, 2, 1]}, human_correct=[True, None, 0.5])
    assert dataset.column("level").tolist() == ["1", "2", "1"]
    np.testing.assert_equal(dataset.human_correct, [1, np.nan, 0.5])
    assert dataset.rounds.game is dataset.rounds.repetition is None
    with pytest.raises(RefgameError, match="choose from level"):
        dataset.column("colour")


def test_a_column_of_another_length_is_refused():
    with pytest.raises(RefgameError, match="level has 1 values for 2 rounds"):
        made([[0], [1]], columns={"level": ["a"]})


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"target": -1}, "a target must be a place from 0 to 1, unlike in round odd"),
        ({"target": 2}, "a target must be a place"),
        ({"target": 0.5}, "must be integers"),
        ({"images": [0, -1]}, "gallery indices"),
        ({"images": [0, 10**6]}, "gallery indices"),
        ({"images": [0, 1, 2]}, "every round needs 2 candidates, unlike in round odd"),
        ({"utterance": None}, "must be a string"),
    ],
)
def test_a_round_that_cannot_be_played_is_refused(wrong, complaint):
    sound = Mention("sound", "a cod", [0, 1], 0)
    chain = Chain("test", "all", [sound, sound._replace(name="odd", **wrong)])
    with pytest.raises(RefgameError, match=complaint):
        Dataset("made", tiny_dataset().gallery, [chain], "made")


def test_a_gallerys_arrays_are_read_only_also_after_pickling():
    gallery = tiny_dataset().gallery
    assert gallery.features.dtype == np.float32
    for one in gallery, pickle.loads(pickle.dumps(gallery)):
        assert not (one.ids.flags.writeable or one.features.flags.writeable)
