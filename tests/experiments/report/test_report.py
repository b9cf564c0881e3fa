"""What the report holds, and its limit of size."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from random import Random

import folders
import numpy as np
import pytest
from PIL import Image
from support import read_run, run_command
from toys import HOSTILE, SPEAKERS, copy_of_run, embedded_sample, play_run, use_odd_dataset

from refgame_agents.loading import catalog
from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark
from refgame_experiments.render import glossary
from refgame_experiments.render.outputs import Plot, save_outputs
from refgame_experiments.render.plotting import panels
from refgame_experiments.report.page import write_report
from refgame_experiments.run import Run
from refgame_experiments.runs.tables import run_tables
from refgame_experiments.table import Table
from refgame_experiments.web.sample import sample_situations


@pytest.fixture
def run(tmp_path, tmp_path_factory):
    return copy_of_run(tmp_path / "run", tmp_path_factory)


def test_the_sample_is_what_the_run_saved(run):
    records, _ = read_run(run)
    saved = {(r["seed"], r["listener"], r["round_id"], r["speaker"]): r for r in records}
    sample = embedded_sample(write_report(run))
    assert len(sample["rounds"]) == 2 * 5 * 20
    for shown in sample["rounds"]:
        assert [play["speaker"] for play in shown["plays"]] == SPEAKERS
        for play in shown["plays"]:
            record = saved[shown["seed"], shown["listener"], shown["id"], play["speaker"]]
            names = [sample["pictures"][place]["name"] for place in play["candidates"]]
            steps = [(text, choice) for text, choice, count in play["steps"] for _ in range(count)]
            assert names == record["candidates"]
            assert steps == [(s["utterance"], s["simulator_choice"]) for s in record["trace"]]
            assert all(
                play[key] == record[key] for key in ("target", "choice", "utterance", "scores")
            )


def test_a_sample_is_even_seeded_and_indifferent_to_the_order_of_lines(run):
    def draw(records, seed):
        situations = sample_situations(records, 2, seed)
        assert all(len(situation) == len(SPEAKERS) for situation in situations)
        return [situation["human"] for situation in situations]

    records = list(Run(run).records())
    sample = draw(records, 0)
    assert list(Counter((r.listener, r.domain) for r in sample).values()) == [2] * 25
    assert len({r.listener for r in sample[:5]}) == len({r.domain for r in sample[:5]}) == 5
    assert sample == draw(Random(0).sample(records, len(records)), 0) != draw(records, 1)


def test_every_table_is_shown_once(run):
    page = write_report(run, rounds=1).read_text(encoding="utf-8")
    assert page.count("<table class=") == len(list(run_tables(Run(run).results)))
    assert page.count('<table class="matrix"') == len(SPEAKERS)
    assert "refgame analyze RUN" in page


def test_an_analysis_is_shown_as_far_as_there_is_room(run):
    figure, _ = panels()
    outputs = {
        "small": Table("Small", ["Said"], [[HOSTILE]]),
        "vast": Table("Vast", ["Said"], [["word " * 100_000]]),
        "noisy": Plot("Noisy", figure, "A <b>note"),
        "numbers": Table("Noisy, in numbers", ["Step"], [["0"]]),
    }
    (run / "analysis").mkdir()
    save_outputs(outputs, run / "analysis")
    noise = np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8)
    Image.fromarray(noise).save(run / "analysis" / "noisy.png")
    page = write_report(run, rounds=1, limit=500_000).read_text(encoding="utf-8")
    assert "<h3>Small" in page and "<h3>Noisy" in page and "A &lt;b&gt;note" in page
    assert "<summary>In numbers" in page and page.count('href="#output-') == 2
    assert "Vast" not in page and "no room for 1 more" in page
    assert "<script>alert" not in page and "refgame analyze RUN" not in page


def test_many_pictures_cost_rounds_and_never_the_limit(tmp_path, monkeypatch):
    use_odd_dataset(monkeypatch, rounds=30, candidates=4, has_pictures=True)
    run = play_run(tmp_path, seeds=1, limit=None)
    page = write_report(run, limit=400_000)
    sample = embedded_sample(page)
    assert 350_000 < page.stat().st_size < 400_000
    assert 0 < len(sample["rounds"]) < 30
    assert ["src" in picture for picture in sample["pictures"]] == [True] * 4 * len(
        sample["rounds"]
    )


def test_a_run_outlives_its_dataset(run, capsys):
    results = run / "results.json"
    results.write_text(results.read_text().replace('"shapes"', '"a/folder/that/moved"'))
    outcome = run_command(capsys, "report", run)
    assert outcome.status == 0 and "names in place of pictures" in outcome.err
    assert embedded_sample(run / "report.html")["lacksPictures"]


def test_a_folders_pictures_are_shown_without_the_encoder(tmp_path, monkeypatch, empty_home):
    encode = "refgame_env.data.encoders.encode_gallery"
    data = folders.make(tmp_path / "data", folders.rows(), draw=True)
    (data / "features.npz").unlink()
    monkeypatch.setattr(encode, lambda pictures, *_: folders.features(len(pictures)))
    run_benchmark(Benchmark(str(data), ["human"], "blind"), tmp_path / "run")
    shutil.rmtree(empty_home)
    monkeypatch.setattr(encode, lambda *_: pytest.fail("the encoder ran"))
    pictures = embedded_sample(write_report(tmp_path / "run"))["pictures"]
    assert pictures and all("src" in picture for picture in pictures)


def test_the_command_loads_neither_torch_nor_a_plug_in(run):
    program = """
import sys
from refgame_experiments.cli import main
main(["report", sys.argv[1], "--rounds=3"])
print(sys.modules.keys() & {"torch", "toys"})
"""
    out = subprocess.check_output([sys.executable, "-c", program, run], text=True)
    assert out.startswith("wrote ") and out.endswith("set()\n")
    assert len(embedded_sample(run / "report.html")["rounds"]) == 3


@pytest.mark.parametrize(
    ("damaged", "option", "message"),
    [
        ("results.json", "--seed=0", "results.json is damaged"),
        ("rounds.jsonl", "--seed=0", "line 1 is damaged"),
        ("analysis/exhibits.json", "--seed=0", "exhibits.json is damaged"),
        ("unrelated", "--rounds=0", "at least 1"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_old_report(run, capsys, damaged, option, message):
    (run / "analysis").mkdir()
    (run / damaged).write_text("{")
    (run / "report.html").write_text("old")
    status, _, error = run_command(capsys, "report", run, option)
    assert status == 2 and message in error and error.count("\n") == 1
    assert (run / "report.html").read_text() == "old"


def test_the_page_opens_with_the_runs_flags_and_explains_unseen_targets(tmp_path):
    run = play_run(tmp_path, speakers=["copy-previous"], listener="blind", seeds=1, limit=5)
    results = read_run(run)[1]
    results["benchmark"]["split"] = "test_unseen"
    results["summary"]["copy-previous"]["overall"]["mean"] = 4.7
    (run / "results.json").write_text(json.dumps(results))
    above_the_terms = write_report(run).read_text("utf-8").partition('id="terms"')[0]
    assert "NEAR CHANCE" in above_the_terms.partition('id="results"')[0]
    assert "only as wrong answers" in above_the_terms


def test_every_built_in_agent_is_described():
    assert catalog.SPEAKERS.keys() <= glossary.SPEAKERS.keys()
    assert catalog.LISTENERS.keys() <= glossary.LISTENERS.keys()


def test_each_training_stage_is_plotted_with_its_chosen_epoch(tmp_path):
    run = play_run(tmp_path, speakers=["People=human"], listener="general", seeds=1, limit=10)
    page, stages = write_report(run).read_text("utf-8"), Run(run).stages
    assert page.count('<img class="curves"') == len(stages) > 0
    for curve in (stage["curve"] for stage in stages):
        assert f"Chosen epoch: {curve['chosen_epoch'] + 1} of {len(curve['loss'])} " in page
    assert "<dt>People</dt><dd>human. Says" in page and "<dt>Transfer</dt>" in page
