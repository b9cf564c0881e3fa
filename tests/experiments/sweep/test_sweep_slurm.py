"""Sweeps on a real Slurm of one node, which lives in a scratch folder and listens on loopback."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support import read_run, run_command

from refgame_env.support.errors import RefgameError
from refgame_experiments.sweep.slurm import Queue

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))) or os.geteuid() != 0,
    reason="needs root, and Debian's munge, slurmctld, slurmd and slurm-client",
)

CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
PlugStackConfig={folder}/plugstack.conf
MaxArraySize=2
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""

GRID = """
dataset = "shapes"
preset = "quick"
speakers = "mine.py:Mine"
listener = "blind"
limit = 10
seeds = 2
out = "it's $(touch run) `touch run`"

[slurm]
time = 00:20:00
comment = "$(touch run); touch run"
"""

PLUGIN = """
import os, torch
from refgame_agents import Speaker

class Mine(Speaker):
    fingerprint = "1"

    def speak(self, view):
        task = os.environ["SLURM_ARRAY_TASK_ID"]
        return [f"task {task} of {torch.get_num_threads()}"] * len(view)
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def queued(column="%i"):
    return ask("squeue", "--noheader", "--array", f"--format={column}")


@pytest.fixture(scope="module", autouse=True)
def cluster():
    host = socket.gethostname().partition(".")[0]
    if not socket.gethostbyname(host).startswith("127."):
        pytest.skip("Slurm listens on the host name's address, which is not loopback here")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))  # short enough for a socket
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            ports = [server.getsockname()[1] for server in (a, b)]
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(host=host, ports=ports, folder=folder)
        )
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))

        def start(*command):
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=folder)).terminate)

        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == ["idle"])
        yield
        ask("scancel", "--partition=all")
        wait_until(lambda: not queued())


def test_a_sweep_runs_as_a_job_array_and_users_text_stays_text(tmp_path, capsys):
    (tmp_path / "grid.toml").write_text(GRID)
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "random.py").write_text("raise SystemExit('this shadows a library')")
    status, out, err = run_command(capsys, "sweep", tmp_path / "grid.toml")
    assert status == 0 and "2 of 2" in out, err
    records, _ = read_run(tmp_path / "it's $(touch run) `touch run`/points/all")
    assert {(r["seed"], r["utterance"]) for r in records} == {
        (0, "task 0 of 1"),
        (1, "task 1 of 1"),
    }
    assert not list(tmp_path.rglob("run"))
    assert "2 done already, 0 to run" in run_command(capsys, "sweep", tmp_path / "grid.toml").err


def test_jobs_that_die_are_reported_across_the_short_arrays_of_this_site(tmp_path):
    cancel = "import os, time; os.system('scancel $SLURM_JOB_ID'); time.sleep(600)"
    programs = {
        "killed": "import os; os.kill(os.getpid(), 9)",
        "cancelled": cancel,
        "broken": "1/0",
    }
    tasks = {name: partial(exec, program, {}) for name, program in programs.items()}
    causes = {name: cause for name, cause, _ in Queue(tmp_path / "logs", {}, None).run(tasks, ())}
    assert causes == {
        "killed": "Slurm's state for it is: FAILED",
        "cancelled": "Slurm's state for it is: CANCELLED",
        "broken": "ZeroDivisionError: division by zero",
    }


def test_a_later_sweep_adopts_queued_jobs_and_ctrl_c_cancels_them(tmp_path, monkeypatch):
    wait_until(lambda: not queued())
    seen = []

    def follow(self, jobs):
        seen.append({name: job.job_id for name, job in jobs.items()})
        yield "as if the terminal were lost"
        raise KeyboardInterrupt

    monkeypatch.setattr(Queue, "_follow", follow)
    tasks = dict.fromkeys(("kept", "stale"), print)
    lost, later = (Queue(tmp_path / name, {"begin": "now+1hour"}, 1) for name in ("one", "two"))
    next(left_behind := lost.run(tasks, ()))
    next(adopting := later.run(tasks, ["kept"]))
    assert seen[1]["kept"] == seen[0]["kept"] and seen[1]["stale"] != seen[0]["stale"]
    assert sorted(queued()) == sorted(seen[1].values())
    assert set(queued("%l")) == {"UNLIMITED"}
    with pytest.raises(KeyboardInterrupt):
        next(adopting)
    assert not queued()
    left_behind.close()


def test_the_file_beats_sbatch_variables_which_are_otherwise_defaults(tmp_path, monkeypatch):
    wait_until(lambda: not queued())
    given = {"TIMELIMIT": "7", "PARTITION": "gone", "ARRAY_INX": "1", "JOB_NAME": "x"}
    for name, value in (given | {"ACCOUNT": "lab"}).items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    monkeypatch.setattr(Queue, "_follow", lambda self, jobs: iter(["submitted"]))
    options = {"begin": "now+1hour", "time": "20", "partition": "all"}
    with closing(
        Queue(tmp_path / "logs", options, None).run({"a": print, "b": print}, ())
    ) as running:
        next(running)
        assert sorted(queued("%K,%l,%P,%a")) == ["0,20:00,all,lab", "1,20:00,all,lab"]
    assert not queued() and os.environ["SBATCH_TIMELIMIT"] == "7"


def test_slurms_refusal_is_one_line(tmp_path):
    with pytest.raises(RefgameError, match=r"Slurm refused the jobs: .*[Ii]nvalid partition"):
        list(Queue(tmp_path / "logs", {"partition": "gone"}, None).run({"job": print}, ()))
