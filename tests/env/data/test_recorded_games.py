"""People's games: made-up ones in Refbank's schema, and the real ones where they are at hand."""

import os
from pathlib import Path

import numpy as np
import pytest
from folders import as_csv, problems
from hypothesis import given
from hypothesis import strategies as st
from support import quick, run_command

from refgame_env import load_dataset

SOURCES = {name: os.environ.get(f"REFGAME_{name.upper()}_SOURCE") for name in ("icca", "tangrams")}
TALL_BAR = """<svg viewBox="0 0 10 40" xmlns="http://www.w3.org/2000/svg">
<rect width="10" height="40" fill="{}"/></svg>"""


class Study:
    """Writes trials, with the pictures a, b and c, as Refbank's tables."""

    def __init__(self):
        self.tables = {"trials": [], "messages": [], "choices": []}

    def trial(self, target="a", said=("one",), chosen=None, **columns):
        name = str(len(self.tables["trials"]) + 1)
        trial = {"trial_id": name, "game_id": 1, "trial_num": name, "rep_num": 1, "target": target}
        trial |= {"option_set": "a;b;c", "describer": 1, "matchers": 2, "room_num": 1}
        trial |= {"stage_num": 1, "condition_id": 1, "exclude": "NA", "exclusion_reason": "NA"}
        self.tables["trials"].append(trial | columns)
        for number, text in enumerate(said, 1):
            role, _, text = text.rpartition(": ")
            message = {"role": role or "describer", "text": text, "message_number": number}
            self.tables["messages"].append(message | {"trial_id": name})
        for player, choice in enumerate([target] if chosen is None else chosen):
            row = {"trial_id": name, "choice_id": choice, "player_id": player}
            self.tables["choices"].append(row)
        return self

    def save(self, root, shuffle=list):
        folder = root / "harmonized_data" / "study"
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            (folder / f"{name}.csv").write_text(as_csv(shuffle(table)), encoding="utf-8")
        (root / "image_data/images").mkdir(parents=True, exist_ok=True)
        listing = "image_id,image_path\na,first.svg\nb,NA\n"
        (root / "image_data/image_metadata.csv").write_text(listing)
        for name, colour in ("first", "red"), ("b", "blue"), ("c", "black"):
            (root / f"image_data/images/{name}.svg").write_text(TALL_BAR.format(colour))
        return folder


def test_the_describers_messages_are_the_utterance_and_the_choices_its_outcome(tmp_path):
    study = Study().trial(said=["tall", "matcher: red?", "yes, red"], chosen="b")
    study.trial("b", chosen=["timed_out"]).trial("c", chosen=["NA"]).trial(chosen=[])
    study.trial(chosen="abaa", matchers="2;3;4;5", rep_num=2.0, trial_id=5.0)
    dataset = load_dataset(study.save(tmp_path))
    assert dataset.utterances[0] == "tall yes, red"
    np.testing.assert_equal(dataset.human_correct, [0, 0, np.nan, np.nan, 0.75])
    assert dataset.rounds.repetition.tolist() == [1, 1, 1, 1, 2]
    assert (dataset.splits, dataset.rounds.partner) == (("test_unseen",), None)
    assert "Choices that timed out count as misses: 1." in dataset.notes


def test_a_matcher_who_chooses_twice_is_one_matcher_in_the_notes_too(tmp_path):
    study = Study().trial(chosen=["timed_out"])
    study.tables["choices"].append(study.tables["choices"][0] | {"choice_id": "a"})
    dataset = load_dataset(study.save(tmp_path))
    assert dataset.human_correct.tolist() == [1]
    assert not any("several matchers" in note or "timed out" in note for note in dataset.notes)


@pytest.mark.parametrize(("matcher", "is_noted"), [(2, True), (3, False)])
def test_repetitions_that_are_numbered_anew_for_one_pair_are_noted(tmp_path, matcher, is_noted):
    study = Study().trial().trial(rep_num=2).trial(stage_num=2, matchers=matcher)
    notes = load_dataset(study.save(tmp_path)).notes
    assert any("rep_num goes back" in note for note in notes) == is_noted


def test_what_is_left_out_is_counted_with_its_reason(tmp_path):
    study = Study().trial().trial().trial(exclude="TRUE", exclusion_reason="a bot")
    study.trial(said=["matcher: hello?"]).trial(said=["word " * 300]).trial(option_set="a;b")
    study.trial(option_set="a;b;z").trial("z").trial(rep_num="NA")
    dataset = load_dataset(study.save(tmp_path))
    assert dataset.round_names.tolist() == ["1", "2"]
    left_out = [note for note in dataset.notes if note.endswith(": 1 trial of 1 game.")]
    reasons = "a bot", "nothing", "more than", "usual 3", "no file", "the target", "no repetition"
    assert all(reason in note for reason, note in zip(reasons, left_out, strict=True))


def test_a_new_partner_has_a_history_of_their_own_and_a_new_role_does_not(tmp_path):
    study = Study()
    for stage, rooms in enumerate([("12", "34"), ("43", "21"), ("13", "24")], 1):
        for room, (describer, matcher) in enumerate(rooms, 1):
            people = {"describer": describer, "matchers": matcher}
            study.trial(stage_num=stage, room_num=room, rep_num=stage, **people)
    dataset = load_dataset(study.save(tmp_path))
    assert dataset.round_names.tolist() == ["1", "4", "2", "3", "5", "6"]
    assert dataset.rounds.partner.tolist() == [0, 0, 1, 1, 2, 3]
    assert dataset.rounds.mention.tolist() == [1, 2, 1, 2, 1, 1]
    assert dataset.game_names == ("1",)


@quick
@given(st.randoms(use_true_random=False))
def test_the_order_of_rows_changes_nothing_and_no_game_is_in_two_splits(tmp_path_factory, random):
    study = Study()
    for turn in range(12):
        for game in range(5):
            study.trial("abc"[turn % 3], ["a", "b"], game_id=game, rep_num=turn // 3 + 1)
    folder = tmp_path_factory.getbasetemp() / "shuffled"
    dataset = load_dataset(study.save(folder, lambda rows: random.sample(rows, len(rows))))
    assert set(dataset.utterances) == {"a b"}
    assert dataset.gallery.ids[dataset.rounds.target_image].tolist() == list("abc" * 20)
    assert dataset.round_splits[::12].tolist() == ["train"] * 2 + ["val"] + ["test_seen"] * 2
    assert dataset.rounds.game.tolist() == np.arange(5).repeat(12).tolist()


def test_a_drawing_is_whole_on_a_white_square(tmp_path):
    picture = load_dataset(Study().trial().save(tmp_path)).gallery.picture(0)
    rows, columns = np.nonzero((picture == [255, 0, 0]).all(axis=2))
    assert picture.shape == (336, 336, 3)
    assert np.ptp(rows) / np.ptp(columns) == pytest.approx(4, abs=0.1)
    assert (picture[[0, -1]] == 255).all()


def test_broken_tables_are_refused_with_their_rows(tmp_path):
    study = Study().trial(trial_num="x").trial(exclude="maybe").trial(said=["judge: a"])
    found = "\n".join(problems(study.trial(trial_id="1").save(tmp_path)))
    for problem in "row 2: trial_num", "row 3: exclude", "row 4: the role", "row 5: the trial_id":
        assert problem in found
    folder = Study().trial().save(tmp_path)
    (tmp_path / "image_data/images/b.svg").write_text("<svg")
    assert "b.svg cannot be read" in problems(folder)[0]
    (folder / "choices.csv").unlink()
    assert "choices.csv: it cannot be read" in problems(folder)[0]


def real(name):
    if not SOURCES[name]:
        pytest.skip(f"needs the real games: set REFGAME_{name.upper()}_SOURCE")
    return load_dataset(name)


@pytest.mark.parametrize(
    ("name", "games", "accuracy", "words"),
    [
        ("icca", 54, "96.8 98.6 99.1 98.6 99.1 99.5", "7.9 5.3 4.3 3.7 3.5 3.2"),
        ("tangrams", 83, "78.4 87.1 91.5 93.4 95.8 95.7", "16.1 10.0 6.5 4.7 4.2 3.8"),
    ],
)
def test_data_prints_peoples_curves(name, games, accuracy, words, capsys):
    assert len(real(name).game_names) == games
    out = run_command(capsys, "data", "--dataset", name).out
    rows = [line.split() for line in out.splitlines() if line[:1].isdigit()]
    assert [" ".join(column) for column in list(zip(*rows, strict=True))[2:]] == [accuracy, words]


def test_no_photo_of_icca_is_in_two_splits():
    dataset = real("icca")
    assert sum(len(np.unique(dataset.split(s).images)) for s in dataset.splits) == 148
    assert dataset.gallery.picture(147).ndim == 3


def test_a_published_folder_loads_unchanged():
    real("tangrams")
    folder = Path(os.environ["REFGAME_TANGRAMS_SOURCE"], "harmonized_data/eliav2023_semantic")
    if not folder.is_dir():
        pytest.skip("needs Refbank's eliav2023_semantic beside the tangrams")
    dataset = load_dataset(folder)
    assert (len(dataset.rounds), dataset.candidate_count) == (8101, 10)
    assert (np.diff(dataset.rounds.repetition)[np.diff(dataset.rounds.game) == 0] >= 0).all()
