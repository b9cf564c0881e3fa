"""Local jobs are real processes: they share the machine, fail one by one, and leave no orphans."""

import json
import os
import signal
import subprocess
import sys
import time
from functools import partial

import pytest
from filelock import FileLock

from refgame_experiments.sweep.local import run_locally, share_machine

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="submitit needs Unix")

NOTE_THE_PLACE = """
import json, os, time
started = time.time()
time.sleep(0.2)
place = os.environ["CUDA_VISIBLE_DEVICES"], os.environ["OMP_NUM_THREADS"], started, time.time()
open(path, "w").write(json.dumps(place))
"""

# The job's own child holds a lock, which is free again only when that child is dead.
SWEEP = """
import signal, subprocess, sys
from functools import partial
from pathlib import Path
from refgame_experiments.sweep.local import run_locally

signal.signal(signal.SIGINT, signal.default_int_handler)
hold = "import fcntl, time; f = open('held', 'a'); fcntl.flock(f, 2); f.write('.'); f.flush(); "
task = partial(subprocess.run, [sys.executable, "-c", hold + "time.sleep(600)"])
try:
    list(run_locally({"first": task, "second": task}, Path.cwd(), [""], 1))
except KeyboardInterrupt:
    sys.exit(130)
"""


def test_jobs_keep_to_their_slots_and_fail_one_by_one(tmp_path):
    def noting(name, ending=""):
        return partial(exec, NOTE_THE_PLACE + ending, {"path": str(tmp_path / name)})

    tasks = {
        "killed": noting("killed", "os.kill(os.getpid(), 9)"),
        "broken": noting("broken", "print('so far'); 1 / 0"),
        "quits": noting("quits", "raise SystemExit(0)"),
        "fine": noting("fine"),
    }
    ended = {outcome.name: outcome for outcome in run_locally(tasks, tmp_path, ["4", "7"], 3)}
    assert ended["fine"].cause is None
    assert "killed" in ended["killed"].cause
    assert ended["broken"].cause == "ZeroDivisionError: division by zero"
    assert "sys.exit(0)" in ended["quits"].cause
    assert "so far" in ended["broken"].log.read_text()

    places = (json.loads((tmp_path / name).read_text()) for name in tasks)
    gpus, threads, starts, ends = zip(*places, strict=True)
    assert (set(gpus[:2]), set(threads)) == ({"4", "7"}, {"3"})
    assert starts[2] > ends[gpus.index(gpus[2])]


@pytest.mark.parametrize(("sent", "status"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_a_sweep_that_ends_leaves_nothing_running(tmp_path, sent, status):
    held = tmp_path / "held"
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([sys.executable, "-c", SWEEP], **options) as sweep:
        try:
            while sweep.poll() is None and not (held.exists() and held.read_text()):
                time.sleep(0.05)
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if sent == "SIGINT" else os.kill)(sweep.pid, getattr(signal, sent))
            # The pipe closes only when submitit's controller has ended too.
            assert (sweep.communicate(timeout=120)[1], sweep.returncode) == (b"", status)
        finally:
            sweep.kill()
    assert held.read_text() == "."
    with FileLock(held, timeout=60):
        assert len(list(tmp_path.glob("*_log.out"))) == 1


@pytest.mark.parametrize(
    ("parallel", "jobs", "gpus", "device", "shared"),
    [
        (None, 9, 0, "auto", ([""] * 4, 2)),
        (None, 2, 0, "auto", ([""] * 2, 4)),
        (3, 9, 0, "auto", ([""] * 3, 2)),
        (None, 9, 2, "cuda", (["5", "2"], 4)),
        (3, 9, 2, "cuda", (["5", "2", "5"], 2)),
        (None, 9, 2, "cpu", ([""] * 4, 2)),
        (None, 9, 2, "cuda:1", (["5,2"], 8)),
    ],
)
def test_eight_cores_and_gpus_are_shared_out(monkeypatch, parallel, jobs, gpus, device, shared):
    monkeypatch.setattr("torch.get_num_threads", lambda: 8)
    monkeypatch.setattr("torch.cuda.device_count", lambda: gpus)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,2")
    assert share_machine(parallel, jobs, [device]) == shared
