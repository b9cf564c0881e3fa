import json
import math

import numpy as np
import pytest
from support import QUICK_RUN, read_run, run_command, some_rounds

from refgame_agents import Kit, Zoo
from refgame_agents.pragmatic.domain_agnostic import Selection
from refgame_env import RefgameError, Utterances, rules
from refgame_experiments.drift.fluency import FluencyJudge

PLUGIN = """
from refgame_agents import Speaker

class Stammer(Speaker):
    def speak(self, view):
        return ["red red zzz red"] * len(view)
"""


def test_drift_is_measured_from_what_the_run_saved(capsys, tmp_path, tiny_clip):
    (tmp_path / "stammer.py").write_text(PLUGIN)
    stammer, out = f"{tmp_path / 'stammer.py'}:Stammer", tmp_path / "run"
    run = *QUICK_RUN, "--limit=50", f"--speakers=human,{stammer}", f"--out={out}"
    outcome = run_command(capsys, *run, "--drift", "--clip-rounds=40", f"--clip-model={tiny_clip}")
    assert outcome.status == 0 and "Language drift" in outcome.out

    records, results = read_run(out)
    verdicts = [json.loads(line) for line in (out / "drift.jsonl").read_text().splitlines()]
    outside = [line for line, r in enumerate(records) if r["listener"] != r["domain"]]
    assert [verdict["line"] for verdict in verdicts] == outside
    samples = []
    for speaker, figures in results["summary"].items():
        rows = [
            records[v["line"]] | v for v in verdicts if records[v["line"]]["speaker"] == speaker
        ]
        sample = [row for row in rows if row["clip_choice"] is not None]
        samples.append({(row["listener"], row["round_id"]) for row in sample})
        tokens = sum(len(row["utterance"].split()) + 1 for row in rows)
        expected = {
            "bystander": sum(row["bystander_choice"] == row["target"] for row in rows) / 2,
            "clip": sum(row["clip_choice"] == row["target"] for row in sample) / 0.4,
            "perplexity": math.exp(-sum(row["log_prob"] for row in rows) / tokens),
        }
        assert {name: figures["drift"][name]["mean"] for name in expected} == pytest.approx(
            expected
        )
    assert samples[0] == samples[1] and len(samples[0]) == 40

    human, babble = (
        {k: v["mean"] for k, v in s["drift"].items()} for s in results["summary"].values()
    )
    assert (babble["length"], babble["repeated"], babble["unknown"], babble["copied"]) == (
        4,
        50,
        25,
        0,
    )
    assert babble["distinct_bigrams"] == pytest.approx(100 / 40)
    assert human["bystander"] > 90 > 40 > babble["bystander"]
    assert human["perplexity"] * 10 < babble["perplexity"]

    assert run_command(capsys, *run).status == 0
    assert not (out / "drift.jsonl").exists() and (out / "earlier/1/drift.jsonl").exists()


def test_the_fluency_judge_ignores_the_batch(zoo):
    judge, texts = FluencyJudge(Kit(zoo)), ["i have the red one", "", "lamp ?", "lamp ?"]
    assert judge.log_probs(texts) == pytest.approx([judge.log_probs([t])[0] for t in texts])


def test_clip_is_an_ordinary_listener(capsys, tiny_clip):
    name = f"clip[model='{tiny_clip}']"
    assert run_command(capsys, "check", name).status == 0


def test_a_model_that_cannot_be_loaded_gets_one_line(zoo, tmp_path):
    listener, rounds = zoo.listener("clip", model=str(tmp_path)), some_rounds(zoo, 1)
    with pytest.raises(RefgameError, match="cannot load"):
        rules.listen(listener, zoo.dataset.gallery, rounds.images, Utterances(["hello"]))


def test_siglip_understands_people(photobook):
    zoo = Zoo(photobook)
    rounds = some_rounds(zoo, 5000)
    rounds = rounds[np.isin(rounds.images, rounds.images[::1000]).sum(axis=1) >= 4]
    rounds = rounds[:: len(rounds) // 50]
    photos, images = np.unique(rounds.images, return_inverse=True)
    assert len(photos) <= 60
    listener, said = zoo.listener("clip"), Utterances(photobook.utterances[rounds.ids])
    # It embeds its whole gallery, which would take a minute.
    listener.kit.gallery = gallery = Selection(photobook.gallery, photos)
    scores = rules.listen(listener, gallery, images, said)
    assert np.mean(rules.choose(scores) == rounds.target) > 0.6
