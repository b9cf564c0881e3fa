"""Killed, out of disk or crowded, runs lose nothing finished and end as an undisturbed one does.

Each victim is a fork of this process, which spares it importing torch.
"""

import json
import multiprocessing
import os
import random
import shutil
import signal
import sys
from collections import Counter
from functools import partial
from typing import NamedTuple

import pytest
import torch
from support import entries, tiny_dataset

from refgame_agents.training import fit
from refgame_env.support import cache as store
from refgame_experiments import cli
from refgame_experiments.runs import folder as output
from refgame_experiments.runs import match

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or torch.cuda.is_available(),
    reason="torch survives a fork only on Linux without a GPU",
)

RUN = "benchmark --preset=quick --speakers=audience-aware --set=steering.steps=1 --device=cpu"
EARLIER = {"results.json": b"earlier", "rounds.jsonl": b"earlier", "drift.jsonl": b"earlier"}
KILLS = {"training": 5, "playing": 2, "caching": 6, "publishing": 7}


class Tripwire:
    """Counts the lines run in each phase, and at the given one sends its process SIGKILL."""

    def __init__(self, phase=None, line=None):
        self.moment, self.lines = (phase, line), Counter()
        self.files = {
            fit.__file__: "training",
            match.__file__: "playing",
            output.__file__: "publishing",
        }

    def watch(self, frame, event, argument):
        code = frame.f_code
        phase = "caching" if code is store._write.__code__ else self.files.get(code.co_filename)
        return phase and partial(self.count, phase)

    def count(self, phase, frame, event, argument):
        self.lines[phase] += event == "line"
        if (phase, self.lines[phase]) == self.moment:
            os.kill(os.getpid(), signal.SIGKILL)
        return frame.f_trace


class Undisturbed(NamedTuple):
    home: object
    files: dict
    lines: Counter


def benchmark(home, out):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REFGAME_HOME", str(home))
        patch.setattr("refgame_agents.zoo.load_dataset", lambda *_, **__: tiny_dataset())
        return cli.main([*RUN.split(), f"--out={out}"])


def start(home, out, prepare):
    def victim():
        prepare()
        sys.exit(benchmark(home, out))

    process = multiprocessing.get_context("fork").Process(target=victim, daemon=True)
    process.start()
    return process


def status_of(process):
    process.join(300)
    process.kill()
    return process.exitcode


def with_earlier_results(out):
    out.mkdir()
    for name, content in EARLIER.items():
        (out / name).write_bytes(content)
    return out


def files(out):
    """All that a folder holds, timings aside."""
    paths = [path for path in out.rglob("*") if path.is_file() and path.name != ".lock"]
    found = {str(path.relative_to(out)): path.read_bytes() for path in paths}
    return found | {"results.json": json.loads(found["results.json"]) | {"timings": None}}


def stages(home):
    """The same for as long as no entry is lost or written again."""
    return {(path, path.stat().st_ino) for path in entries(home)}


def assert_resumes(home, out, undisturbed):
    finished = stages(home)
    assert benchmark(home, out) == 0
    assert finished <= stages(home)
    assert [p.name for p in entries(home)] == [p.name for p in entries(undisturbed.home)]
    assert not list(home.rglob("*.partial"))
    assert files(out) == undisturbed.files


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder, tripwire = tmp_path_factory.mktemp("undisturbed"), Tripwire()
    threads, tracer = torch.get_num_threads(), sys.gettrace()
    torch.set_num_threads(1)  # a fork has none of its parent's threads
    sys.settrace(tripwire.watch)
    try:
        assert benchmark(folder / "home", with_earlier_results(folder / "out")) == 0
    finally:
        sys.settrace(tracer)
    found = files(folder / "out")
    assert {name: found[f"earlier/1/{name}"] for name in EARLIER} == EARLIER
    yield Undisturbed(folder / "home", found, tripwire.lines)
    torch.set_num_threads(threads)


def test_runs_killed_at_20_seeded_moments_resume_to_the_same_files(undisturbed, tmp_path):
    rng, kept = random.Random(0), set()
    for phase, kills in KILLS.items():
        for part in range(kills):  # one moment from each equal part of the phase
            line = 1 + int((part + rng.random()) / kills * undisturbed.lines[phase])
            home, out = tmp_path / f"home-{phase}-{line}", tmp_path / f"out-{phase}-{line}"
            if phase == "publishing":
                shutil.copytree(undisturbed.home, home)
            trip = partial(sys.settrace, Tripwire(phase, line).watch)
            assert status_of(start(home, with_earlier_results(out), trip)) == -signal.SIGKILL
            kept.add(len(entries(home)))
            assert_resumes(home, out, undisturbed)
    assert len(kept) >= 5, "the kills should fall in many different stages"


@pytest.mark.parametrize("written", ["cache", "results"])
def test_a_write_that_fails_loses_nothing(undisturbed, tmp_path, written):
    import resource

    home, out, log = tmp_path / "home", with_earlier_results(tmp_path / "out"), tmp_path / "log"
    shutil.copytree(undisturbed.home, home)
    if written == "cache":
        for path in entries(home, "simulator") + entries(home, "match"):
            path.unlink()
    finished = stages(home)

    def fill_the_disk():
        sys.stdout = sys.stderr = log.open("w")
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert status_of(start(home, out, fill_the_disk)) == 2
    complaint = log.read_text().splitlines()[-1]
    assert "File too large" in complaint and ("the cache" in complaint) == (written == "cache")
    assert stages(home) == finished
    assert {p.name: p.read_bytes() for p in out.iterdir() if p.name != ".lock"} == EARLIER
    assert_resumes(home, out, undisturbed)


def test_four_runs_on_one_cache_build_each_stage_once(undisturbed, tmp_path):
    home, built, write = tmp_path / "home", tmp_path / "built", store._write
    outs = [with_earlier_results(tmp_path / name) for name in ("one", "two", "shared")]
    together = multiprocessing.get_context("fork").Barrier(4)

    def write_and_tell(path, content):
        with built.open("a") as file:
            print(path, file=file)
        write(path, content)

    def line_up():
        store._write = write_and_tell
        together.wait(300)

    runs = [start(home, out, line_up) for out in (*outs, outs[-1])]
    assert [status_of(run) for run in runs] == [0] * 4
    assert sorted(built.read_text().splitlines()) == sorted(map(str, entries(home)))
    assert len(entries(home)) == len(entries(undisturbed.home))
    assert [files(out) for out in outs] == [undisturbed.files] * 3
