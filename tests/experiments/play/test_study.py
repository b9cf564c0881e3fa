"""A study: its design, what it keeps from participants, and what it never loses."""

import json
import os
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import pytest
from support import read_run, run_command
from toys import SPEAKERS, copy_of_run, play_run, use_odd_dataset

from refgame_env.support.errors import RefgameError
from refgame_env.support.locks import locked
from refgame_experiments.comparison import compare
from refgame_experiments.play.codes import read_code_list
from refgame_experiments.play.design import balanced_row, prepare_study
from refgame_experiments.play.server import create_app
from refgame_experiments.play.study import Study, open_study
from refgame_experiments.play.study_files import (
    ANSWERS,
    Design,
    read_answers,
    read_design,
    read_materials,
)
from refgame_experiments.runs import folder as output

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format_1_study"


@pytest.fixture
def run(tmp_path, tmp_path_factory):
    return copy_of_run(tmp_path / "run", tmp_path_factory)


@pytest.fixture
def study(run, tmp_path):
    prepare_study(tmp_path / "study", Design(str(run), rounds=6))
    return tmp_path / "study"


def start(study):
    """A new server, as a function that posts to it."""
    app = create_app(Study(study))

    def post(action, participant="p1", status=200, **message):
        message = {"participant": participant, "choice": 0, "response_ms": 500} | message
        reply = app.test_client().post(f"/api/{action}", json=message)
        assert reply.status_code == status, reply.json
        return reply.json

    return post


def take_part(post, participant):
    """Returns every state that the participant was sent."""
    states = [post("join", participant)]
    while trial := states[-1].get("trial"):
        states.append(post("answer", participant, position=trial["position"]))
    return states


@pytest.mark.parametrize("size", range(1, 9))
def test_the_square_is_latin_and_balanced(size):
    rows = [balanced_row(size, number) for number in range(2 * size)]
    for square in rows[:size], rows[size:]:
        assert all(sorted(line) == [*range(size)] for line in [*square, *zip(*square, strict=True)])
    followers = Counter(pair for row in rows[: size * (1 + size % 2)] for pair in pairwise(row))
    assert list(followers.values()) == [1 + size % 2] * (size * (size - 1))


def test_compare_can_save_into_a_study_that_is_being_served(study, capsys, monkeypatch):
    monkeypatch.setattr(output, "locked", partial(locked, wait=False))  # or it would hang
    with open_study(study):
        take_part(start(study), "a")
        assert run_command(capsys, "compare", study, "--out", study).status == 0
    assert "toys:Reviser" in (study / "accuracy.md").read_text()


def test_compare_keeps_the_studys_order_of_speakers_and_needs_no_pictures(run, tmp_path):
    study, speakers = tmp_path / "study", ["toys:Reviser", "human", "toys:Heckler"]
    prepare_study(study, Design(str(run), speakers, rounds=3))
    take_part(start(study), "a")
    shutil.rmtree(study / "pictures")
    assert [row[0] for row in compare([study])["accuracy"].rows] == speakers


def test_participants_hear_the_runs_rounds_counterbalanced(run, tmp_path, capsys):
    study = tmp_path / "study"
    prepare_study(study, Design(str(run)))
    records, _ = read_run(run)
    shutil.rmtree(run)
    post = start(study)
    with ThreadPoolExecutor() as pool:  # each in two tabs, all at once
        list(pool.map(lambda code: take_part(post, code), ["a", "b", "c"] * 2))

    answers = read_answers(study)
    assert len({(a.round_id, a.speaker) for a in answers}) == len(answers) == 18 * 3
    assert len({(a.participant, a.round_id) for a in answers}) == 18 * 3
    assert set(Counter((a.participant, a.speaker) for a in answers).values()) == {6}
    assert len({(a.round_id, a.seed, a.listener) for a in answers}) == 18
    assert len({(a.round_id, *a.candidates) for a in answers}) > 2 * 18
    saved = {(r["seed"], r["speaker"], r["listener"], r["round_id"]): r for r in records}
    for a in answers:
        record = saved[a.seed, a.speaker, a.listener, a.round_id]
        assert (a.utterance, a.domain) == (record["utterance"], record["domain"])
        assert a.candidates[a.target] == record["candidates"][record["target"]]
        assert sorted(a.candidates) == sorted(record["candidates"])
    assert "toys:Reviser" in run_command(capsys, "compare", study).out


def test_a_design_is_seeded_and_can_be_narrowed(run, tmp_path):
    def rounds(name, **design):
        prepare_study(tmp_path / name, Design(str(run), SPEAKERS[:2], 10, **design))
        chosen = [r for block in read_materials(tmp_path / name).blocks for r in block.rounds]
        return sorted(chosen, key=lambda r: r.round_id)

    food = rounds("food", audience="food")
    assert {(r.listener, *r.utterances) for r in food} == {("food", *SPEAKERS[:2])}
    assert list(Counter(r.domain for r in food).values()) == [2] * 5
    assert rounds("one") == rounds("again") != rounds("other", seed=1)


def test_a_participant_is_sent_the_words_and_the_pictures_alone(study):
    *states, last = take_part(start(study), "p1")
    assert last == {"total": 6, "code": "p1", "joined": True}
    for state, answer in zip(states, read_answers(study), strict=True):
        trial = state.pop("trial")
        assert state == last and trial.keys() == {"key", "position", "utterance", "pictures"}
        assert trial["utterance"] == answer.utterance
        assert [picture.keys() for picture in trial["pictures"]] == [{"src"}] * 6


def test_a_restart_and_repeats_change_nothing(study):
    post = start(study)
    post("join", " P1 ")
    state = post("answer", position=0, choice=4)
    post = start(study)
    assert state == post("look") == post("join")
    assert state == post("answer", position=0, choice=5) == post("answer", position=2)
    for bad in (
        {"choice": 6},
        {"choice": -1},
        {"response_ms": -1},
        {"participant": "p2"},
        {"key": "x"},
    ):
        post("answer", position=1, status=400, **bad)
    post("join", "=1+1", status=400)
    assert [(a.participant, a.choice) for a in read_answers(study)] == [("p1", 4)]


def test_a_new_code_is_told_of_a_known_one_much_like_it(study):
    post = start(study)
    post("join", "anna-17")
    for slip in "anna17", "Anna_17", "anna 17", "anna-017":
        assert post("look", slip)["similar"] == "anna-17"
    for other in "anna-170", "anna-18", "anna":
        assert post("look", other)["similar"] is None
    assert post("join", "anna17")["trial"]["position"] == 0  # it may really be someone else


def test_a_list_of_codes_outlives_the_server_and_shuts_out_nobody_who_has_begun(study):
    start(study)("join", "early")
    Study(study).admit_only(["p1"])
    Study(study).admit_only(["p-2", "p2", "p-3"])
    post = start(study)
    for code in "early", "P2":
        assert post("look", code).get("similar") is None and post("join", code)["joined"]
    for code in "p1", "p3":
        assert "not on the study's list" in post("join", code, status=400)["error"]
    assert post("look", "p3")["similar"] == "p-3"


@pytest.mark.parametrize(
    "content", [b"a-1\nb2", b"\xef\xbb\xbfA-1\r\n\r\n b2 \r\n", b'"a-1",,\n,,\nb2;\n']
)
def test_a_list_of_codes_reads_as_it_is_saved(tmp_path, content):
    (tmp_path / "codes.csv").write_bytes(content)
    assert read_code_list(tmp_path / "codes.csv") == ["a-1", "b2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a1\na2,anna", "line 2: 'a2,anna' is not one code"),
        (b"a1\nA1", "twice, on lines 1 and 2"),
        ("a1".encode("utf-16"), "not UTF-8"),
        (b"\n", "has no codes"),
    ],
)
def test_a_doubtful_list_of_codes_is_refused(tmp_path, content, message):
    (tmp_path / "codes.txt").write_bytes(content)
    with pytest.raises(RefgameError, match=message):
        read_code_list(tmp_path / "codes.txt")


def test_a_crash_at_any_byte_loses_no_acknowledged_answer(study):
    post = start(study)
    post("join")
    post("answer", position=0)
    post("answer", position=1)
    path, (first, second) = study / ANSWERS, read_answers(study)
    whole = path.read_bytes()
    for end in range(whole.index(b"\n"), len(whole)):
        path.write_bytes(whole[:end])
        assert read_answers(study) == [first, second][: 1 + (end == len(whole) - 1)]
    for end in whole.index(b"\n"), len(whole) - 20, len(whole) - 1:
        path.write_bytes(whole[:end])
        start(study)("answer", position=1)
        assert read_answers(study) == [first, second]


def test_an_answer_that_missed_the_disk_is_not_acknowledged(study, monkeypatch, capsys):
    def fail(_):
        raise OSError(28, "No space left on device")

    post = start(study)
    post("join")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        assert "No space" in post("answer", position=0, status=500)["error"]
        assert "answers.jsonl: No space" in " ".join(capsys.readouterr().err.split())
        with pytest.raises(RefgameError, match=r"cannot write to .*another.*: No space"):
            prepare_study(study.with_name("another"), read_design(study))
    assert post("look")["trial"]["position"] == 0
    post("answer", position=0)
    assert len(read_answers(study)) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (ANSWERS, "{\n", "line 1 is damaged"),
        (ANSWERS, '{"format": 1}\n', "missing required field"),
        (ANSWERS, '{"format": 2}\n', "upgrade refgame"),
        (ANSWERS, None, "has no answers.jsonl"),
        ("participants.jsonl", "", "has answers but is not in"),
        ("study.json", '{"format": 2}', "upgrade refgame"),
        ("pictures/0.webp", None, "is missing"),
    ],
)
def test_a_damaged_study_is_refused(tmp_path, name, content, message):
    study = shutil.copytree(FORMAT_1, tmp_path / "study")
    (study / name).unlink()
    if content is not None:
        (study / name).write_text(content)
    with pytest.raises(RefgameError, match=message):
        Study(study)


def test_a_format_1_study_goes_on(tmp_path):
    study = shutil.copytree(FORMAT_1, tmp_path / "study")
    states = take_part(start(study), "p1")
    trial = json.loads((study / "participants.jsonl").read_bytes())["trials"][1]
    assert states[0]["trial"]["position"] == 1
    assert states[0]["trial"]["pictures"][0]["src"].startswith("data:image/webp;base64,UklGR")
    assert sorted(a.speaker for a in read_answers(study)) == ["audience-aware", "baseline"]
    assert read_answers(study)[1].candidates == trial["candidates"]


def test_a_study_of_repeated_games_shows_first_repetitions(tmp_path):
    run = play_run(tmp_path / "run", speakers=["toys:Scorekeeper"], seeds=1, repetitions=2)
    prepare_study(tmp_path / "study", Design(str(run)))
    items = [item for block in read_materials(tmp_path / "study").blocks for item in block.rounds]
    rounds_before = {int(item.utterances["toys:Scorekeeper"].split()[-1]) for item in items}
    assert rounds_before and max(rounds_before) < 6


def test_a_dataset_without_pictures_shows_ids(tmp_path, monkeypatch):
    use_odd_dataset(monkeypatch, rounds=3, candidates=2, has_pictures=False)
    run = play_run(tmp_path / "run", speakers=["human"], listener="blind", seeds=1)
    prepare_study(tmp_path / "study", Design(str(run)))
    states = take_part(start(tmp_path / "study"), "p1")
    shown = [[picture["name"] for picture in s["trial"]["pictures"]] for s in states[:-1]]
    assert shown == [answer.candidates for answer in read_answers(tmp_path / "study")]
    assert len(shown) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--study=new", "make one with --run"),
        ("--study=run --run=run", "not a study, nor empty"),
        ("--study=new --run=study", "not a run's folder"),
        ("--study=new --run=run --rounds=7", "a multiple of 3"),
        ("--study=new --run=run --rounds=0", "at least 1"),
        ("--study=new --run=run --rounds=21", "has only 20"),
        ("--study=new --run=run --speakers=rsa", "unknown speaker 'rsa'"),
        ("--study=new --run=run --speakers=human,human", "twice"),
        ("--study=new --run=run --audience=cats", "unknown audience"),
        ("--study=new --run=run --codes=missing.txt", "missing.txt"),
        ("--study=study --run=run --rounds=9", "made with another --rounds"),
        ("--study=study --run=run --rounds=6", "another `refgame play` is serving"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_nothing(study, capsys, monkeypatch, options, message):
    monkeypatch.chdir(study.parent)
    with open_study(study):
        status, _, error = run_command(capsys, "play", "--port=0", *options.split())
    assert status == 2 and message in error and error.count("\n") == 1
    assert sorted(path.name for path in study.parent.iterdir()) == ["run", "study"]
