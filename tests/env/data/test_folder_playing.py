"""A folder in the environments, the zoo and the commands."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from folders import features, make, name, pixels, rows
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import quick, read_run, run_command

import refgame_env as rg
from refgame_agents import Zoo
from refgame_env.data import encoders
from refgame_env.game.vocabulary import MAX_TEXT_BYTES, UNK, Vocabulary, tokenize
from refgame_env.support import hub


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don\N{RIGHT SINGLE QUOTATION MARK}t, Rex!", "don't , rex !"),
        ("Cafe\N{COMBINING ACUTE ACCENT} NA 007.", "café na 007 ."),
        ("红狗在Park里。", "红 狗 在 park 里 。"),
        ("แมวสีขาว", "แ ม ว สี ข า ว"),
        ("काली बिल्ली।", "काली बिल्ली ।"),
        ("검은 고양이", "검은 고양이"),
    ],
)
def test_words_in_any_script(text, words):
    assert list(tokenize(text)) == words.split()


@quick
@given(st.lists(st.text("aB '.-7é红狗ねแสี। ", max_size=20), max_size=4))
def test_a_corpus_is_known_and_its_ids_survive_being_said(texts):
    vocabulary = Vocabulary.from_corpus(texts)
    tokens = vocabulary.encode(texts)
    assert UNK not in tokens
    assert np.array_equal(vocabulary.encode(vocabulary.decode(tokens)), tokens)


def test_a_script_without_spaces_is_said_without_them():
    vocabulary = Vocabulary.from_corpus(["红狗 and 猫"])
    assert vocabulary.decode(vocabulary.encode(["红猫 and 狗"])) == ["红猫 and 狗"]


def test_a_long_caption_reaches_the_listener_whole(tmp_path):
    text = "The elephant, " * 70 + "owl"
    folder = make(tmp_path, [row | {"utterance": text} for row in rows()])
    env = rg.ReferenceParallelEnv(folder, split="test")
    vocabulary = env.dataset.vocabulary
    env.reset(seed=0)
    seen = env.step({"speaker_0": text})[0]["listener_0"]
    assert rg.listener_view(env.dataset.gallery, seen).texts == [text]
    assert [vocabulary.words[token] for token in seen["utterance_tokens"]] == list(tokenize(text))

    env.reset(seed=0)
    longest = np.full(211, vocabulary.words.index("elephant"))
    seen = env.step({"speaker_0": longest})[0]["listener_0"]
    fitting = (MAX_TEXT_BYTES + 1) // len("elephant ")
    assert rg.listener_view(env.dataset.gallery, seen).texts[0].split() == ["elephant"] * fitting
    assert np.count_nonzero(seen["utterance_tokens"]) == fitting


def test_a_built_in_name_wins_over_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path / "shapes", rows()).parent)
    assert len(rg.load_dataset("shapes").gallery) == 240
    for path in "./shapes", Path("shapes"):
        zoo = Zoo(path)
        assert len(zoo.dataset.gallery) == 48
        assert zoo.settings == Zoo(zoo.dataset).settings != Zoo("shapes").settings
    with pytest.raises(rg.RefgameError, match="is a file"):
        rg.load_dataset("shapes/captions.csv")


def test_features_alone_give_no_pictures(tmp_path):
    with pytest.raises(rg.RefgameError, match="only features"):
        rg.ReferenceParallelEnv(make(tmp_path, rows()), observation="pixels")


@pytest.mark.parametrize(
    ("columns", "extras", "listener"),
    [
        ([], {}, "contextual"),
        ([], {"toml": "domains = 1"}, "contextual"),
        ([], {"toml": "domains = 3"}, "domain"),
        (["domain"], {}, "domain"),
    ],
)
def test_features_alone_are_heard_by_contextual_unless_domains_are_asked_for(
    tmp_path, columns, extras, listener
):
    folder = make(tmp_path, rows(columns=columns), **extras)
    assert rg.load_dataset(folder).default_listener == listener


@pytest.mark.parametrize(("test", "listener"), [("new", "pretrained"), ("seen", "domain")])
def test_photos_are_heard_by_pretrained_if_the_test_shows_new_ones(tmp_path, test, listener):
    table = rows(columns=["domain", "split", "distractors"])
    if test == "seen":
        table += [row | {"split": "train"} for row in table]
    (make(tmp_path, table, draw=True) / "features.npz").unlink()
    assert rg.load_dataset(tmp_path).default_listener == listener


def test_pictures_alone_are_encoded_once_for_each_encoder(tmp_path, monkeypatch, empty_home):
    ran = []

    def encode(pictures, encoder, device):
        ran.append(encoder)
        return np.stack([pictures.picture(p).ravel() for p in range(len(pictures))], dtype="f4")

    monkeypatch.setattr(encoders, "encode_gallery", encode)
    monkeypatch.setattr(hub, "revision", lambda _: None)
    (make(tmp_path / "own", rows(), draw=True) / "features.npz").unlink()
    for encoder in "timm/one", "timm/one", "timm/two":
        dataset = rg.load_dataset(tmp_path / "own", encoder)
        assert np.array_equal(dataset.gallery.features[5], pixels(5).ravel())
    assert ran == ["timm/one", "timm/two"]


def test_the_data_command_encodes_only_for_a_choice_and_says_so(tmp_path, monkeypatch, capsys):
    ran = []
    monkeypatch.setattr(encoders, "encode_gallery", lambda *_: ran.append(1) or features(48))
    monkeypatch.setattr(hub, "revision", lambda _: None)

    def describe(table):
        (make(tmp_path, table, draw=True) / "features.npz").unlink()
        return run_command(capsys, "data", "--dataset", tmp_path, "--encoder", "timm/x.y")

    assert "No choice needed them" in describe(rows(columns=["domain", "distractors"])).out
    assert "No choice needed them" in describe(rows(12)).out
    assert not ran
    _, out, err = describe(rows(columns=["distractors"]))
    assert ran and "They chose the domains" in out and "choosing domains needs" in err


def test_test_rows_alone_play_if_nothing_needs_training(tmp_path, capsys, tiny_clip):
    folder = make(tmp_path / "own", [row | {"split": "test"} for row in rows()], draw=True)
    command = "benchmark", "--dataset", folder, "--preset=quick", "--out", tmp_path / "run"
    listener = f"--listener=clip[model={tiny_clip}]"
    status, _, err = run_command(capsys, *command, listener, "--speakers=human")
    assert status == 0, err
    assert len(read_run(tmp_path / "run")[0]) == 48
    for needy in (listener, "--speakers=baseline"), ("--speakers=human",):
        status, _, err = run_command(capsys, *command[:-1], tmp_path / "other", *needy)
        assert status == 2 and "agents that need no training" in err


def test_the_data_command_summarises_or_lists_the_problems(tmp_path, capsys):
    status, out, _ = run_command(capsys, "data", "--dataset", make(tmp_path, rows(12)))
    assert status == 0
    assert ["all", "100.0%", "12", "8", "12", "-", "-"] in [
        line.split() for line in out.split("\n")
    ]
    assert "There is one domain" in out

    make(tmp_path, "image,utterance\n\x1b[1m.png,a\np001.png,\n" + "p002.png,a cow\n" * 20)
    status, _, err = run_command(capsys, "data", "--dataset", tmp_path)
    assert status == 2
    assert err.splitlines() == [
        f"refgame: {tmp_path} has 2 problems:",
        r"  captions.csv, row 2: the picture '\x1b[1m.png' is not among the images of features.npz",
        "  captions.csv, row 3: the utterance is empty",
    ]


def test_the_benchmark_plays_a_folder_and_human_says_its_text(tmp_path, capsys):
    table = rows(each=40, columns=["distractors"])
    folder = make(tmp_path / "own", table, toml="domains = 1")
    options = "--preset=quick", "--speakers=human,audience-aware", "--set=contextual.epochs=4"
    status, *_ = run_command(
        capsys, "benchmark", "--dataset", folder, *options, "--out", folder / "run"
    )
    assert status == 0
    records, results = read_run(folder / "run")
    assert results["benchmark"]["split"] == "test_unseen"
    assert results["summary"]["human"]["overall"]["mean"] > 90
    for record in records[: results["rounds"]]:
        row = table[int(record["round_id"]) - 1]
        assert record["utterance"] == row["utterance"]
        assert record["candidates"][record["target"]] == row["image"]


def test_a_dataset_written_out_as_a_folder_is_the_same_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "shapes", str(tmp_path / "out"), "--features"])
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "export_folder.py"))
    ours, theirs = rg.load_dataset("shapes"), rg.load_dataset(tmp_path / "out")
    assert theirs.vocabulary.words == ours.vocabulary.words
    assert np.array_equal(theirs.round_splits, ours.round_splits)
    for column in "domain", "mention", "previous":
        assert np.array_equal(getattr(theirs.rounds, column), getattr(ours.rounds, column))
    images = [ours.gallery.ids.tolist().index(Path(name).stem) for name in theirs.gallery.ids]
    assert np.array_equal(np.take(images, theirs.rounds.target_image), ours.rounds.target_image)
    assert np.array_equal(np.sort(np.take(images, theirs.rounds.images)), ours.rounds.images)
    assert np.array_equal(theirs.gallery.picture(9), ours.gallery.picture(images[9]))


def test_a_report_does_not_show_a_picture_that_the_players_never_saw(tmp_path, capsys):
    folder, run = make(tmp_path / "data", rows(), draw=True), tmp_path / "run"
    cheap = "--speakers=human", "--listener=blind", "--out", run
    assert run_command(capsys, "benchmark", "--dataset", folder, *cheap).status == 0
    assert run_command(capsys, "report", run).status == 0
    assert "data:image/webp" in (run / "report.html").read_text("utf-8")
    Image.fromarray(pixels(99)).save(folder / name(0))
    assert "have changed since the run" in run_command(capsys, "report", run).err
    assert "data:image/webp" not in (run / "report.html").read_text("utf-8")


def test_an_agent_of_one_folder_is_refused_by_another_with_the_same_file_names(tmp_path):
    one, other = (make(tmp_path / folder, rows()) for folder in "ab")
    np.savez(other / "features.npz", images=[name(p) for p in range(48)], features=-features(48))
    listener = Zoo(one, preset="quick").listener("blind")
    rg.SpeakerEnv(one, listener=listener)
    with pytest.raises(rg.RefgameError, match="different datasets"):
        rg.SpeakerEnv(other, listener=listener)
    with pytest.raises(rg.RefgameError, match="different datasets"):
        listener.act(rg.ListenerEnv(other).reset(seed=0)[0])


def test_a_named_audience_is_the_papers_listener_where_the_default_has_no_domain(tmp_path):
    zoo = Zoo(make(tmp_path, rows(columns=["domain"])), preset="quick")
    zoo.dataset.default_listener = "contextual"
    assert zoo.speaker("human", audience="cod").kit.audience == "cod"
    assert zoo.listener("cod") is zoo.listener("domain", audience="cod")
