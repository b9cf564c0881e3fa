"""How a job ended: caught inside the job, and read back by the sweep that submitted it."""

import faulthandler
import os
import re
import signal
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import submitit

from refgame_env.support.progress import printable
from refgame_experiments.commands.mistakes import explain
from refgame_experiments.commands.process import tune_process

Task = Callable[[], object]

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_LONGEST_CAUSE = 400


class Outcome(NamedTuple):
    name: str
    cause: str | None
    """Why the job failed, or None if it did not."""
    log: Path


class JobFailed(Exception):
    pass


def attempt(task: Task) -> None:
    """Runs inside the job."""
    faulthandler.enable()
    tune_process()
    os.environ.pop("PYTHONSAFEPATH", None)  # it was for this process, not for what plug-ins start
    # submitit ignores the signal that cancels a job, and gives up early at a warning of the limit.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    try:
        task()
    except (Exception, SystemExit) as error:
        cause = explain(error) or f"{type(error).__name__}: {error}"
        raise JobFailed(printable(cause.removesuffix(" (--traceback shows more)"))) from error


def outcome_of(name: str, job: submitit.Job[None], if_silent: str) -> Outcome:
    """For a job that has ended. `if_silent` is the cause if it left no word of its own."""
    if not job.paths.result_pickle.exists():
        return Outcome(name, if_silent, job.paths.stdout)
    if (error := job.exception()) is None:
        return Outcome(name, None, job.paths.stdout)
    *_, cause = "it could not start", *re.findall(rf"{JobFailed.__name__}: (.*)", str(error))
    return Outcome(name, cause[:_LONGEST_CAUSE], job.paths.stdout)
