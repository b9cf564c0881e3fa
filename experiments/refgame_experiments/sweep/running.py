"""A whole sweep: check it, run the jobs that are missing, and merge all that finished."""

import os
import re
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

from submitit.core.utils import environment_variables

from refgame_env.support.cache import cache_home
from refgame_env.support.errors import RefgameError
from refgame_env.support.locks import locked
from refgame_env.support.progress import note
from refgame_experiments.run import Run
from refgame_experiments.runs.files import as_part, merged_results, save_run
from refgame_experiments.runs.folder import RESULTS, prepare_folder, withdraw, writing_to
from refgame_experiments.sweep.file import Sweep
from refgame_experiments.sweep.grid import Point
from refgame_experiments.sweep.jobs import Job, jobs_of
from refgame_experiments.sweep.local import run_locally, share_machine
from refgame_experiments.sweep.outcome import Outcome
from refgame_experiments.sweep.results import point_rows, save_table
from refgame_experiments.sweep.slurm import Queue, require_slurm
from refgame_experiments.table import Table

Failed = dict[str, tuple[str, str | None]]
"""By a job's name, the cause of its failure and its log."""


class Failure(NamedTuple):
    job: str
    cause: str
    log: str | None


def run_sweep(sweep: Sweep) -> tuple[Table, list[Failure]]:
    # submitit and Slurm read a log's path as a pattern, and write it on a line of the script.
    if not str(sweep.out).isprintable() or re.search(r"[%\\]", str(sweep.out)):
        raise RefgameError(f"a sweep's folder cannot have %, \\ or a line break in it: {sweep.out}")
    if sweep.slurm is not None:
        require_slurm()
    with _beside(sweep.file), ExitStack() as held:
        grid = list(zip(sweep.points, jobs_of(sweep), strict=True))
        prepare_folder(sweep.out)
        try:
            held.enter_context(locked(sweep.out / ".sweep.lock", wait=False))
        except TimeoutError:
            raise RefgameError(f"another sweep is running in {sweep.out}") from None
        failed = _run_missing(sweep, grid)
        rows = [row for point, jobs in grid for row in _merge(sweep, point, jobs, failed)]
        names = {point.name for point in sweep.points}
        for results in sweep.out.glob(f"points/*/{RESULTS}"):
            if results.parent.name not in names:
                withdraw(results.parent)
        failures = [
            Failure(_label(point, job), *failed[job.name])
            for point, jobs in grid
            for job in jobs
            if job.name in failed
        ]
        return save_table(rows, [failure._asdict() for failure in failures], sweep.out), failures


def count_finished(sweep: Sweep) -> list[int]:
    """For each point, how many jobs a run would not need to repeat."""
    with _beside(sweep.file):
        return [sum(job.is_done() for job in jobs) for jobs in jobs_of(sweep)]


@contextmanager
def _beside(file: Path) -> Iterator[None]:
    """Work in a file's folder, as the jobs then do, so that every path in it is relative to it."""
    variables = {
        "REFGAME_HOME": str(cache_home().absolute()),
        "PYTHONSAFEPATH": "1",  # a user's `random.py` there must not shadow a library
    }
    for name, source in os.environ.items():
        if fnmatchcase(name, "REFGAME_*_SOURCE") and source and Path(source).is_dir():
            variables[name] = str(Path(source).absolute())
    with environment_variables(**variables), chdir(file.parent):
        yield


def _label(point: Point, job: Job) -> str:
    return f"{point.label}, seed {job.config.first_seed}"


def _run_missing(sweep: Sweep, grid: Sequence[tuple[Point, list[Job]]]) -> Failed:
    labels = {job.name: _label(point, job) for point, jobs in grid for job in jobs}
    # A point's seeds are adjacent, so jobs that run together seldom wait for each other's stages.
    missing = {job.name: job for _, jobs in grid for job in jobs if not job.is_done()}
    note(f"jobs: {len(labels) - len(missing)} done already, {len(missing)} to run")
    failed: Failed = {}
    if missing:
        with writing_to(sweep.out), closing(_start(sweep, missing, len(labels))) as outcomes:
            for number, (name, cause, log) in enumerate(outcomes, 1):
                note(f"[{number}/{len(missing)}] {labels[name]}: {cause or 'done'}")
                if cause:
                    failed[name] = cause, str(log)
    return failed


def _start(sweep: Sweep, jobs: Mapping[str, Job], total: int) -> Generator[Outcome, None, None]:
    (sweep.out / "logs").mkdir(exist_ok=True)
    logs = Path(mkdtemp(prefix=time.strftime("%Y-%m-%d-%H%M%S-"), dir=sweep.out / "logs"))
    note(f"logs are in {logs}")
    tasks = {name: job.play for name, job in jobs.items()}
    if sweep.slurm is not None:
        adoptable = {name for name, job in jobs.items() if job.reusable}
        return Queue(logs, sweep.slurm, sweep.parallel).run(tasks, adoptable)
    devices = {point.config.device for point in sweep.points}
    slots, threads = share_machine(sweep.parallel, total, devices)
    note(f"jobs at a time: {len(slots)}; threads for each: {threads}")
    return run_locally(tasks, logs, slots, threads)


def _merge(sweep: Sweep, point: Point, jobs: list[Job], failed: Failed) -> Iterator[dict[str, Any]]:
    """Only a point with all its seeds gets a run's folder. Damaged jobs are added to `failed`."""
    runs, parts = [], []
    for job in (job for job in jobs if job.name not in failed):
        try:
            run = Run(job.folder)
            parts.append(as_part(run))
            runs.append(run)
        except (RefgameError, FileNotFoundError) as error:
            withdraw(job.folder)
            failed[job.name] = f"{error}; a rerun repeats this job", None
    folder = sweep.out / "points" / point.name
    results = merged_results(runs, parts) if runs else None
    if results and len(runs) == len(jobs):
        prepare_folder(folder)
        save_run(parts, results, folder)
    else:
        withdraw(folder)
    return point_rows(point, results)
