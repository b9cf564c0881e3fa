"""Saved agents, and policies trained elsewhere, as names."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import entries, read_run, run_command, some_rounds, tiny_dataset, tiny_zoo

from refgame_agents import Speaker, Zoo
from refgame_agents.loading.catalog import LISTENERS, NEED_A_DOWNLOAD, SPEAKERS
from refgame_agents.loading.loader import load
from refgame_env import RefgameError, Utterances, rules

FIXTURES = Path(__file__).parents[2] / "fixtures"
FORMAT_1, POLICY = FIXTURES / "format_1_agent", FIXTURES / "format_1_policy.zip"
ORACLES = ("human", "listener-stop")


def said(speaker):
    zoo = tiny_zoo()
    return rules.speak(speaker, zoo.dataset.gallery, some_rounds(zoo, 16)).texts


def scores(listener):
    dataset, rounds = tiny_dataset(), some_rounds(tiny_zoo(), 16)
    heard = Utterances(dataset.utterances[rounds.ids])
    return rules.listen(listener, dataset.gallery, rounds.images, heard)


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Gives a zoo of another seed and preset with an empty cache, in which nothing may train."""

    def zoo():
        monkeypatch.setenv("REFGAME_HOME", str(tmp_path / "empty"))
        return tiny_zoo(seed=5, preset="default")

    yield zoo
    assert not entries(tmp_path / "empty")


@pytest.mark.parametrize("name", [n for n in SPEAKERS if n not in (*NEED_A_DOWNLOAD, *ORACLES)])
def test_a_saved_speaker_says_the_same_with_no_cache_and_no_training(name, tmp_path, elsewhere):
    speaker = tiny_zoo(seed=1, choices=32).speaker(name, "sea")
    speaker.save(tmp_path / "kept")
    expected = said(speaker)
    loaded = elsewhere().speaker(tmp_path / "kept", "farm")
    assert said(loaded) == expected
    assert load(Speaker, tmp_path / "kept").choices_seen_by(loaded) == speaker.kit.choices_seen
    assert {path.suffix for path in (tmp_path / "kept").iterdir()} == {".json", ".safetensors"}


@pytest.mark.parametrize("name", [name for name in LISTENERS if name not in NEED_A_DOWNLOAD])
def test_a_saved_listener_scores_the_same(name, tmp_path, elsewhere):
    listener = tiny_zoo(seed=1).listener(name, "sea")
    listener.save(tmp_path / "kept")
    expected = scores(listener)
    np.testing.assert_array_equal(scores(elsewhere().listener(str(tmp_path / "kept"))), expected)


def test_format_1_says_what_it_said_when_it_was_saved(elsewhere):
    expected = json.loads((FORMAT_1 / "said.json").read_text())
    assert said(elsewhere().speaker(FORMAT_1)) == expected
    assert said(elsewhere().speaker(f"{FORMAT_1}[top_p=0]")) != expected


def test_saved_agents_play_in_the_benchmark(zoo, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = zoo.language_model.trainable()
    with torch.no_grad():
        model.net.to_words.bias[9] = 1e3
    zoo.as_speaker(model, choices_seen=1234).save("mine")
    zoo.listener("food").save("food")
    arguments = "--dataset=shapes", "--limit=5", "--speakers=mine", "--listener=food", "--out=run"
    outcome = run_command(capsys, "benchmark", *arguments)
    assert outcome.status == 0 and "1,234" in outcome.out
    records, _ = read_run(tmp_path / "run")
    assert {word for r in records for word in r["utterance"].split()} == {model.vocabulary.words[9]}


def test_another_dataset_is_refused():
    with pytest.raises(RefgameError, match=r"trained on tiny, .* differs in its domains"):
        Zoo("shapes").speaker(FORMAT_1)
    reworded, other_features = tiny_dataset(), tiny_dataset()
    reworded.utterances[0] = "a zebra"
    other_features.gallery.features = 2 * other_features.gallery.features
    for dataset, aspect in (reworded, "training rounds"), (other_features, "features"):
        with pytest.raises(RefgameError, match=f"differs in its {aspect}"):
            Zoo(dataset).speaker(FORMAT_1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade refgame"),
        ({"weights_sha256": "0"}, "belongs to another agent"),
        ({"seed": "one"}, "is damaged"),
        ({"files": ["top_p"], "options": {"top_p": 1}}, "is damaged"),
        ({"role": "listener"}, "holds a listener"),
        ({"name": "mine.py:Mine"}, "unknown saved speaker"),
        ({"name": "rerank", "options": {"source": "mine.py:Mine"}}, "unknown source in"),
        ({"name": "rerank", "options": {"source": "vlm[url='http://127.0.0.1:9']"}}, "a server"),
        ({"name": "guided", "options": {}}, "does not hold"),
    ],
)
def test_a_folder_that_is_damaged_or_names_code_is_refused(change, message, tmp_path):
    path = shutil.copytree(FORMAT_1, tmp_path / "kept") / "agent.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(RefgameError, match=message):
        tiny_zoo().speaker(path.parent)


def test_saving_overwrites_nothing_and_refuses_what_it_cannot_keep(tmp_path):
    class Mine(Speaker):
        def speak(self, view):
            return view.previous

    zoo = tiny_zoo()
    for _ in range(2):
        zoo.speaker("baseline").save(tmp_path)
    for name, message in ("rsa", "another saved agent"), (Mine, "built-in"), ("human", "oracle"):
        with pytest.raises(RefgameError, match=message):
            zoo.speaker(name).save(tmp_path)
    assert said(zoo.speaker(tmp_path)) == said(zoo.speaker("baseline"))


@pytest.mark.parametrize("name", ["agent.json", "weights.safetensors"])
def test_saving_again_restores_a_lost_file_and_notices_a_damaged_one(name, tmp_path):
    zoo = tiny_zoo()
    speaker = zoo.speaker("baseline")
    speaker.save(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(RefgameError, match=f"is damaged.*{name}"):
        zoo.speaker(tmp_path)
    speaker.save(tmp_path)
    assert said(zoo.speaker(tmp_path)) == said(speaker)
    (tmp_path / name).write_bytes(b"{")
    with pytest.raises(RefgameError, match="name a new"):
        speaker.save(tmp_path)


def test_what_could_not_be_loaded_is_not_saved(tmp_path):
    zoo = tiny_zoo()
    zoo.listener("general").save(tmp_path / "inner")
    for base in tmp_path / "inner", f"rsa[base={tmp_path / 'inner'}]":
        with pytest.raises(RefgameError, match="cannot build on a saved agent"):
            zoo.listener("rsa", base=base).save(tmp_path / "outer")


def test_an_option_that_would_need_more_training_is_refused(tmp_path):
    zoo = tiny_zoo()
    zoo.speaker("ppo", "sea", rounds=8).save(tmp_path)
    assert said(zoo.speaker(tmp_path, rounds=8, top_p=0)) != said(zoo.speaker(tmp_path))
    for option in "rounds", "learning_rate", "kl_weight":
        with pytest.raises(RefgameError, match=f"its {option} is fixed"):
            zoo.speaker(tmp_path, **{option: 16})
        with pytest.raises(RefgameError, match="trains nothing"):
            zoo.speaker("ppo", path=POLICY, **{option: 16})


def test_ppo_plays_an_archive_of_any_widths_and_declares_its_steps(tmp_path):
    zoo, archive = tiny_zoo(projection=2), shutil.copy(POLICY, tmp_path)
    speaker = zoo.speaker("ppo", path=archive)
    assert speaker.choices_seen == 8 and speaker.model.net.embed.embedding_dim == 2
    speaker.save(tmp_path / "kept")
    Path(archive).unlink()
    assert said(tiny_zoo().speaker(tmp_path / "kept")) == said(speaker)
    with pytest.raises(RefgameError, match="another dataset, encoder, projection"):
        tiny_zoo().speaker("ppo", path=POLICY)
    with pytest.raises(RefgameError, match="not a saved PPO"):
        zoo.speaker("ppo", path=__file__)


def test_guided_keeps_the_choices_that_it_was_saved_with(tmp_path):
    tiny_zoo(choices=32).speaker("guided", "sea").save(tmp_path)
    with pytest.raises(RefgameError, match="its choices is fixed"):
        tiny_zoo().speaker(tmp_path, choices=64)


def test_a_saved_agents_stages_do_not_replace_the_runs_own(tmp_path):
    tiny_zoo().speaker("baseline").save(tmp_path / "kept")
    assert list(tiny_zoo().speaker(tmp_path / "kept").kit.stages) == ["speaker (kept)"]
