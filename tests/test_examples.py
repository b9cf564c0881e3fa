import re
import runpy
from pathlib import Path

import pytest

from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_rollout(capsys):
    runpy.run_path(str(EXAMPLES / "rollout.py"))
    assert capsys.readouterr().out.count("target") >= 5


@pytest.mark.parametrize("role", ["speaker", "listener"])
def test_ppo_learns(role, capsys):
    runpy.run_path(str(EXAMPLES / f"ppo_{role}.py"))
    before, after = map(float, re.findall(r"(?:before|after): ([\d.]+)", capsys.readouterr().out))
    assert after > before + 0.2


def test_reinforce_learns_and_its_speaker_gets_a_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "reinforce.py"))
    config = Benchmark(
        "shapes", ["baseline", "reinforced"], split="val", limit=300, transfer=["none"]
    )
    before, after = run_benchmark(config, "run")["summary"].values()
    assert after["matrix"]["food"]["indoor"]["mean"] > before["matrix"]["food"]["indoor"]["mean"]
    assert after["choices_seen"] == {"declared": 6144}


def ood(tmp_path, speakers, **options):
    results = run_benchmark(Benchmark("shapes", speakers, split="val", **options), tmp_path)
    return [results["summary"][speaker]["ood"]["mean"] for speaker in speakers]


def test_the_new_speaker_and_the_papers_beat_the_baseline(tmp_path):
    plain = f"{EXAMPLES / 'plain_speaker.py'}:PlainSpeaker"
    baseline, *adaptive = ood(tmp_path, ["baseline", "audience-aware", plain])
    assert min(adaptive) > baseline + 6


def test_a_speaker_adapts_to_the_black_box(tmp_path):
    listener = f"{EXAMPLES / 'black_box_listener.py'}:Memory"
    baseline, rerank = ood(tmp_path, ["baseline", "rerank[drafts=8]"], listener=listener, limit=300)
    assert rerank > baseline + 10
