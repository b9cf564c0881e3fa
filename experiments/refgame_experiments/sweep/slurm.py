"""Running jobs as Slurm job arrays."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import msgspec
import submitit
from submitit.core.utils import FailedJobError, FailedSubmissionError

from refgame_env.support.errors import RefgameError
from refgame_env.support.fingerprints import digest
from refgame_env.support.progress import note
from refgame_experiments.sweep.outcome import THREAD_VARIABLES, Outcome, Task, attempt, outcome_of

LONGEST_ARRAY = 1000  # Slurm's default MaxArraySize is 1001
# How sbatch says that a site allows shorter arrays, or fewer queued jobs.
_TOO_MANY = re.compile(r"Invalid job array specification|MaxSubmit|job submit limit")
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30
_GONE = "no longer listed"
# Not COMPLETED: that job left a result, which a shared file system may be slow to show.
_STOPPED = (
    "BOOT_FAIL", "CANCELLED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED",
    "TIMEOUT", _GONE,
)  # fmt: skip
# SBATCH_* variables override a script. These would undo what the sweep itself asks for.
_OWN_VARIABLES = (
    "ARRAY_INX", "CLUSTERS", "ERROR", "EXPORT", "JOB_NAME", "OPEN_MODE", "OUTPUT", "SIGNAL", "WAIT",
)  # fmt: skip
_MEMORY = "MEM_PER_NODE", "MEM_PER_CPU", "MEM_PER_GPU"
_GPUS = "GRES", "GPUS", "GPUS_PER_NODE", "GPUS_PER_SOCKET", "GPUS_PER_TASK"
# The variables that override or contradict an option, where they are not just its name.
_RIVALS = {
    "time": ("TIMELIMIT",),
    "cpus_per_task": ("CPUS_PER_TASK", "CPUS_PER_GPU"),
    **dict.fromkeys(("mem", "mem_per_cpu", "mem_per_gpu"), _MEMORY),
    **dict.fromkeys(("gres", "gpus", "gpus_per_node"), _GPUS),
}

Jobs = dict[str, submitit.Job[None]]


def require_slurm() -> None:
    for program in "sbatch", "squeue", "scancel", "srun":
        if not shutil.which(program):
            raise RefgameError(f"there is no {program} here; --local runs on this machine")


class Queue:
    """One sweep's jobs. They share a name, by which a later process finds them again."""

    def __init__(self, logs: Path, options: Mapping[str, str], parallel: int | None) -> None:
        self._logs, self._options, self._parallel = logs, options, parallel
        self._longest = LONGEST_ARRAY
        self._record = logs.parent / "queued-v1.json"
        self._name = f"refgame-{digest(str(logs.parent.resolve()))[:8]}"
        self._ours = f"--name={self._name}", f"--user={os.getuid()}"

    def run(
        self, tasks: Mapping[str, Task], adoptable: Collection[str]
    ) -> Generator[Outcome, None, None]:
        """Ctrl-C cancels the jobs. Losing the terminal does not."""
        jobs = self._adopt(adoptable)
        waiting = [name for name in tasks if name not in jobs]
        try:
            while jobs or waiting:
                if room := waiting[: max(self._longest - len(jobs), 0)]:
                    jobs |= self._submit({name: tasks[name] for name in room})
                    waiting = [name for name in waiting if name not in jobs]
                places = {name: (str(job.paths.folder), job.job_id) for name, job in jobs.items()}
                partial = self._record.with_suffix(".partial")
                partial.write_bytes(msgspec.json.encode(places))
                partial.replace(self._record)
                yield from self._follow(jobs)
        except (KeyboardInterrupt, GeneratorExit):
            _command("scancel", *self._ours)
            raise

    def _adopt(self, names: Collection[str]) -> Jobs:
        """Take over the jobs that an earlier process left, and cancel those no longer wanted."""
        over = (*_STOPPED, "COMPLETING", "COMPLETED")
        live = {id for id, state in self._states().items() if state not in over}
        places = msgspec.json.decode(self._record.read_bytes()) if self._record.exists() else {}
        jobs: Jobs = {
            name: submitit.SlurmJob(folder, id)
            for name, (folder, id) in places.items()
            if name in names and id in live
        }
        if unwanted := live - {job.job_id for job in jobs.values()}:
            _command("scancel", *unwanted)  # with a filter too, it would take their whole array
        if jobs:
            note(f"jobs that are still in Slurm's queue: {len(jobs)}")
        return jobs

    def _submit(self, tasks: Mapping[str, Task]) -> Jobs:
        """As many of them as the site takes at once, which is found by halving."""
        executor = submitit.SlurmExecutor(self._logs)
        executor.update_parameters(
            job_name=self._name,
            time=None,  # submitit's own is 5 minutes
            wckey=None,
            signal_delay_s=0,
            array_parallelism=self._parallel or LONGEST_ARRAY,
            stderr_to_stdout=True,
            use_srun=False,
            setup=[f"export {name}=$SLURM_CPUS_ON_NODE" for name in THREAD_VARIABLES],
            additional_parameters={**self._options, "export": "ALL"},
        )
        try:
            with _without_rivals(self._options):
                jobs = executor.map_array(attempt, tasks.values())
        except (FailedJobError, FailedSubmissionError) as error:
            if len(tasks) > 1 and _TOO_MANY.search(str(error)):
                self._longest = len(tasks) // 2
                return self._submit(dict(islice(tasks.items(), self._longest)))
            raise RefgameError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
        note(f"submitted to Slurm as {jobs[0].job_id.partition('_')[0]}, named {self._name}")
        return dict(zip(tasks, jobs, strict=True))

    def _follow(self, jobs: Jobs) -> Iterator[Outcome]:
        """Empties `jobs`. submitit would ask sacct, which not every cluster has."""
        pause = _FIRST_PAUSE
        while jobs:
            time.sleep(pause)
            pause = min(pause * 1.1, _LONGEST_PAUSE)
            try:
                states = self._states()
            except RefgameError as error:
                note(f"{error}; trying again")
                continue
            for name, job in list(jobs.items()):
                state = states.get(job.job_id, _GONE)
                if state in _STOPPED or job.paths.result_pickle.exists():
                    yield outcome_of(name, jobs.pop(name), f"Slurm's state for it is: {state}")

    def _states(self) -> dict[str, str]:
        options = "--all", "--array", "--states=all", "--noheader", "--format=%i %T"
        listed = _command("squeue", *self._ours, *options)
        if listed.returncode:
            raise RefgameError(f"squeue failed: {' '.join(listed.stderr.split())}")
        return dict(map(str.split, listed.stdout.splitlines()))


@contextmanager
def _without_rivals(options: Collection[str]) -> Iterator[None]:
    """Hide the variables that would override these options. The others stay as defaults."""
    rivals = (name for option in options for name in _RIVALS.get(option, [option.upper()]))
    names = {f"SBATCH_{name}" for name in (*_OWN_VARIABLES, *rivals)} & os.environ.keys()
    hidden = {name: os.environ.pop(name) for name in names}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _command(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    # A user's default filters would hide some of the jobs.
    variables = {k: v for k, v in os.environ.items() if not k.startswith(f"{program.upper()}_")}
    return subprocess.run([program, *arguments], capture_output=True, text=True, env=variables)
