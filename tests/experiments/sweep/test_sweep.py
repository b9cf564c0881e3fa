"""A sweep runs what is missing and no more, never serves a stale result, and survives failures.

Jobs are played in this process here. `test_sweep_local` and `test_sweep_slurm` start real ones.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from support import read_run, run_command

from refgame_experiments.benchmark import run_benchmark
from refgame_experiments.config import Benchmark
from refgame_experiments.run import Run
from refgame_experiments.sweep import jobs, running
from refgame_experiments.sweep.file import read_sweep
from refgame_experiments.sweep.outcome import Outcome

HEAD = "dataset = 'data'\npreset = 'quick'\nout = 'out'\nseeds = 2\n"
GRID = HEAD + "speakers = 'baseline,mine.py:Mine'\n[grid]\ntop_p = [0, 1]"
MINE = HEAD + "speakers = 'mine.py:Mine'\n"
PLUGIN = """
from pathlib import Path
from refgame_agents import Speaker

class Mine(Speaker):
    fingerprint = "1"

    def speak(self, view):
        if Path(f"break-{self.kit.seed}-{self.kit.settings.top_p}").exists():
            raise KeyError("broken")
        return ["cow"] * len(view)
"""
DEAF = """
from refgame_agents import Listener

class Deaf(Listener):
    def listen(self, view):
        return view.features[:, :, 0] * 0
"""


class Project:
    """A user's folder. `played` lists the jobs of its last sweep, as (top_p, seed)."""

    def __init__(self, folder, capsys):
        self.folder, self.out, self.capsys = folder, folder / "out", capsys
        self.reset()

    def reset(self):
        self.while_waiting = lambda: None
        self.write_plugin(PLUGIN)
        self.write_data("the")

    def write_plugin(self, text):
        (self.folder / "mine.py").write_text(text)

    def write_data(self, article="a"):
        data, names = self.folder / "data", [f"thing{number}" for number in range(16)]
        data.mkdir(exist_ok=True)
        np.savez(data / "features.npz", images=names, features=np.eye(16))
        rows = (
            f"{name},{article} {name},{'farm' if number % 2 else 'sea'},{split}\n"
            for split in ("train", "val", "test")
            for number, name in enumerate(names)
        )
        (data / "captions.csv").write_text("image,utterance,domain,split\n" + "".join(rows))

    def sweep(self, text, *options):
        (self.folder / "grid.toml").write_text(text)
        self.played = []
        return run_command(self.capsys, "sweep", self.folder / "grid.toml", *options)

    def run_jobs(self, tasks, logs, slots, threads):
        self.while_waiting()
        for name, task in tasks.items():
            config = task.__self__.config
            self.played.append((config.overrides.get("top_p"), config.first_seed))
            try:
                task()
                yield Outcome(name, None, logs)
            except Exception as error:
                yield Outcome(name, str(error), logs)

    def rows(self):
        return json.loads((self.out / "results.json").read_bytes())["sweep"]

    def said(self, point="all"):
        return {record["utterance"] for record in read_run(self.out / "points" / point)[0]}


@pytest.fixture
def project(tmp_path, monkeypatch, capsys):
    project = Project(tmp_path, capsys)
    monkeypatch.setattr(running, "run_locally", project.run_jobs)
    return project


def test_points_are_ordinary_runs_and_the_table_holds_their_figures(project, monkeypatch):
    status, out, _ = project.sweep(GRID)
    assert (status, project.played) == (0, [(0, 0), (0, 1), (1, 0), (1, 1)])
    assert out.count("2 of 2") == 4
    refusal = run_command(project.capsys, "compare", project.out)
    assert refusal.status == 2 and str(project.out / "points") in refusal.err

    monkeypatch.chdir(project.folder)
    direct = run_benchmark(read_sweep("grid.toml").points[1].config, "direct")
    merged = Run("out/points/top_p=1")
    assert read_run(merged.folder)[0] == read_run(project.folder / "direct")[0]
    for part in direct.keys() - {"timings", "benchmark"}:
        assert merged.results[part] == direct[part], part
    heard = (merged.folder / "transfer.jsonl").read_bytes()
    assert heard == (project.folder / "direct/transfer.jsonl").read_bytes()

    with (project.out / "table.csv").open(encoding="utf-8-sig") as file:
        row = list(csv.DictReader(file))[2]
    assert (row["top_p"], row["speaker"], row["seeds"]) == ("1", "baseline", "2")
    figure = direct["summary"]["baseline"]["ood"]
    found = [float(row[column]) for column in ("ood", "ood_low", "ood_high")]
    assert found == pytest.approx([figure["mean"], *figure["interval"]], abs=1e-4)
    transfer = direct["summary"]["baseline"]["transfer"]["another seed"]["ood"]
    assert float(row["transfer_ood_low"]) == pytest.approx(transfer["interval"][0], abs=1e-4)
    assert "Transfer OOD" in out


def test_drift_merges_as_if_the_seeds_had_run_together(project, monkeypatch):
    assert project.sweep(MINE + "drift = true\nclip_rounds = 0").status == 0
    monkeypatch.chdir(project.folder)
    direct = run_benchmark(read_sweep("grid.toml").points[0].config, "direct")
    merged = Run("out/points/all")
    assert merged.results["summary"] == direct["summary"]
    verdicts = (merged.folder / "drift.jsonl").read_bytes()
    assert verdicts and verdicts == (project.folder / "direct/drift.jsonl").read_bytes()


def test_the_table_shows_empty_utterances_and_listeners_near_chance(project):
    project.write_plugin(PLUGIN.replace('["cow"]', '["cow" * self.kit.seed]') + DEAF)
    assert project.sweep(MINE + "listener = 'mine.py:Deaf'").status == 0
    table = (project.out / "table.md").read_text()
    assert "Empty (%)" in table and "50.0 |" in table and "NEAR CHANCE" in table
    assert (project.rows()[0]["empty"], project.rows()[0]["near_chance"]) == (50, True)
    for name in "table.tex", "table.csv":
        assert "Empty utterances: mine.py:Mine (50" in (project.out / name).read_text("utf-8")


def test_labels_columns_and_failed_rounds_reach_the_table_and_the_points(project):
    project.write_plugin(PLUGIN.replace('["cow"]', '["cow" * 9999 * self.kit.seed + "s"]'))
    top = "speakers = 'Ours=mine.py:Mine'\nby = 'mention'\n[grid]\ntransfer = ['none', 'blind']"
    status, out, _ = project.sweep(HEAD + top)
    assert status == 0 and "Failed (%)" in out and "blind OOD" in out
    assert [(row["speaker"], row["failed"]) for row in project.rows()] == [("Ours", 50)] * 2
    runs = [Run(project.out / "points" / f"transfer={name}") for name in ("none", "blind")]
    assert [list(run.transfer) for run in runs] == [[], ["blind"]]
    assert list(runs[0].results["summary"]["Ours"]["by"]["mention"]) == ["1"]


def test_a_plugin_that_exits_when_imported_stops_the_sweep_with_an_error(project):
    project.write_plugin("raise SystemExit(0)")
    status, _, err = project.sweep(MINE)
    assert status == 2 and "mine.py, line 1: sys.exit(0)" in err


def test_a_sweep_of_the_first_release_is_set_aside_whole_and_resumed(project):
    fixtures = Path(__file__).parents[2] / "fixtures"
    for place in "jobs/0123456789abcdef", "points/all":
        shutil.copytree(fixtures / "format_1_run", project.out / place)
    (project.out / "results.json").write_text('{"format": 1, "sweep": [], "failures": []}')
    assert project.sweep(MINE).status == 0
    for place in "jobs/0123456789abcdef", "points/all/earlier/1":
        assert read_run(project.out / place) == read_run(fixtures / "format_1_run")


def test_a_table_of_one_seed_says_what_its_intervals_leave_out(project):
    assert "With one seed" in project.sweep(MINE.replace("seeds = 2", "seeds = 1")).out
    assert "With one seed" not in project.sweep(MINE).out


def test_a_failed_job_is_reported_and_alone_is_run_again(project, empty_home):
    (project.folder / "break-1-0.0").touch()
    status, out, err = project.sweep(GRID)
    assert status == 1 and "failed: top_p=0, seed 1: KeyError: 'broken'" in err and "1 of 2" in out
    assert [row["seeds"] for row in project.rows()] == [[0], [0], [0, 1], [0, 1]]
    assert [path.name for path in (project.out / "points").iterdir()] == ["top_p=1"]
    assert "1 of 2" in project.sweep(GRID, "--status").out and not project.played

    (project.folder / "break-1-0.0").unlink()
    assert (project.sweep(GRID).status, project.played) == (0, [(0, 1)])
    assert Run(project.out / "points/top_p=0").seeds == [0, 1]


def test_a_rerun_plays_only_what_is_new(project):
    project.sweep(MINE)
    assert (project.sweep(MINE).status, project.played) == (0, [])
    assert not list(project.out.rglob("earlier"))
    project.sweep(MINE.replace("seeds = 2", "seeds = 3"))
    assert project.played == [(None, 2)]


def test_a_point_that_leaves_the_grid_is_set_aside_and_can_return(project):
    for top_p, played in (0, 1), (1, 1), (0, 0):
        project.sweep(MINE.replace("seeds = 2", "") + f"[grid]\ntop_p = [{top_p}]")
        current = [path.parent.name for path in project.out.glob("points/*/results.json")]
        assert (current, len(project.played)) == ([f"top_p={top_p}"], played)
    assert (project.out / "points/top_p=1/earlier/1/rounds.jsonl").exists()


def test_new_code_data_or_plugins_are_never_served_old_results(project, monkeypatch):
    one_seed = MINE.replace("seeds = 2", "")
    project.sweep(one_seed)
    for change in (
        project.write_data,
        lambda: monkeypatch.setattr(jobs, "_benchmark_code", lambda: "new"),
        lambda: project.write_plugin(PLUGIN.replace("cow", "pig")),
    ):
        change()
        assert (project.sweep(one_seed).status, len(project.played)) == (0, 1)
    assert project.said() == {"pig"}

    project.write_plugin(PLUGIN.replace('["cow"]', "[1 / 0]"))
    assert project.sweep(one_seed).status == 1
    assert project.rows()[0]["ind"] is None
    assert not (project.out / "points/all/results.json").exists()


def test_a_plugin_without_a_fingerprint_plays_every_time(project):
    reading = PLUGIN.replace('fingerprint = "1"', "").replace('"cow"', 'Path("word").read_text()')
    project.write_plugin(reading)
    for word in "cow", "pig":
        (project.folder / "word").write_text(word)
        assert "mine.py:Mine has no fingerprint" in project.sweep(MINE).err
        assert project.said() == {word}


@pytest.mark.parametrize("edited", ["plug-in", "dataset"])
def test_a_job_fails_if_its_inputs_change_while_it_waits(project, edited):
    edits = {"plug-in": lambda: project.write_plugin(PLUGIN + "\n"), "dataset": project.write_data}
    project.while_waiting, one_seed = edits[edited], MINE.replace("seeds = 2", "")
    status, _, err = project.sweep(one_seed)
    assert status == 1 and edited in err and "changed while the job was waiting" in err

    project.reset()
    assert (project.sweep(one_seed).status, len(project.played)) == (0, 1)


@pytest.mark.parametrize(
    ("speaker", "file"),
    [
        ("vlm[prompt_file=prompt.txt]", "prompt.txt"),
        ("rerank[source=vlm[prompt_file=prompt.txt]]", "prompt.txt"),
        ("rerank[source=mine.py:Mine]", "mine.py"),
        ("loose.py:Loose", "mine.py"),
    ],
)
def test_a_job_notices_an_edited_prompt_or_source(project, monkeypatch, speaker, file):
    monkeypatch.chdir(project.folder)
    (project.folder / "prompt.txt").write_text("Name it.\n")
    project.write_plugin(PLUGIN + "    drafts = speak\n")
    (project.folder / "loose.py").write_text("from .mine import Mine\nclass Loose(Mine): pass")
    config = Benchmark("shapes", [speaker])
    planned = jobs.behaviour_of(config)
    assert jobs.behaviour_of(config) == planned
    with (project.folder / file).open("a") as opened:
        opened.write("edited = True")
    assert jobs.behaviour_of(config) != planned


def test_a_damaged_job_is_reported_and_then_repeated(project):
    project.sweep(MINE)
    next(project.out.glob("jobs/*/rounds.jsonl")).write_text("{")
    status, out, err = project.sweep(MINE)
    assert status == 1 and "is damaged" in err and "1 of 2" in out
    assert (project.sweep(MINE).status, len(project.played)) == (0, 1)


def test_seeds_share_the_sample_that_clip_judges(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    (project.folder / "grid.toml").write_text(MINE + "drift = true\nclip_rounds = 10")
    [planned] = jobs.jobs_of(read_sweep("grid.toml"))
    assert [(job.config.first_seed, job.config.clip_rounds) for job in planned] == [(0, 5), (1, 5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid]\nspeakers = ['human', 'rsa[alpah=3]']", "grid.speakers: rsa cannot be"),
        ("listener = 'gone.py:Gone'", "listener: there is no file gone.py"),
        ("[grid]\nsplit = ['val', 'exam']", "grid.split: unknown split 'exam'"),
        ("[grid]\nspeakers = ['human', 'rerank[source=vlm]']", "vlm needs pictures"),
        ("[grid]\nlistener = ['domain', 'pretrained']", "a pretrained listener needs pictures"),
        ("device = 'tpu'", "device: unknown device 'tpu'"),
    ],
)
def test_the_last_point_is_checked_before_the_first_job(project, text, message):
    status, _, err = project.sweep(HEAD + text)
    assert status == 2 and f"grid.toml: {message}" in err
    assert not project.played and not project.out.exists()


def test_a_folder_that_is_taken_or_is_a_pattern_is_refused(project):
    assert "cannot have %" in project.sweep(MINE, f"--out={project.out}%j").err
    project.out.mkdir()
    with FileLock(project.out / ".sweep.lock"):
        assert "another sweep is running" in project.sweep(MINE).err
