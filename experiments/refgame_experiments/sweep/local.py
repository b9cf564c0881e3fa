"""Running jobs as processes on this machine."""

import os
import signal
import time
from collections.abc import Collection, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import cycle, islice
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

import submitit
from filelock import FileLock
from submitit.core.utils import environment_variables

from refgame_experiments.sweep.outcome import THREAD_VARIABLES, Outcome, Task, attempt, outcome_of

_A_CENTURY_IN_MINUTES = 100 * 365 * 24 * 60  # submitit needs a time limit, and its own is 2 minutes
_POLL_SECONDS = 0.2
_MOST_BY_DEFAULT = 4  # each job holds its own copy of torch and of the data


def share_machine(
    parallel: int | None, jobs: int, devices: Collection[str]
) -> tuple[list[str], int]:
    """The GPUs that each of the jobs that run at once can see, and each job's threads.

    `jobs` counts finished ones too: the thread count sways training, so a rerun must keep it.
    """
    import torch  # every job imports this module, and not every job needs torch

    on_gpu = any(device.startswith(("auto", "cuda")) for device in devices)
    cores, gpus = torch.get_num_threads(), torch.cuda.device_count() * on_gpu
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = (visible.split(",") if visible else list(map(str, range(gpus))))[:gpus]
    if any(":" in device for device in devices):  # cuda:1 must mean in a job what it means here
        names = [",".join(names)]
    count = min(parallel or len(names) or min(cores, _MOST_BY_DEFAULT), jobs)
    return list(islice(cycle(names or [""]), count)), max(cores // count, 1)


def run_locally(
    tasks: Mapping[str, Task], logs: Path, slots: Sequence[str], threads: int
) -> Generator[Outcome, None, None]:
    """One job at a time runs in each slot, which names the GPU that it sees, or is empty.

    However this process ends, even by SIGKILL, its jobs end with it.
    """
    lifeline, free = logs / "lifeline.lock", SimpleQueue[str]()
    for gpu in slots:
        free.put(gpu)

    def run(name: str) -> Outcome:
        # Children inherit the mask, so Ctrl-C reaches the main thread alone.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        gpu = free.get()
        try:
            executor = submitit.LocalExecutor(logs)
            executor.update_parameters(timeout_min=_A_CENTURY_IN_MINUTES, stderr_to_stdout=True)
            job = executor.submit(_attempt_while_held, lifeline, gpu, tasks[name])
            while not job.done():
                time.sleep(_POLL_SECONDS)
        finally:
            free.put(gpu)
        return outcome_of(name, job, "it was killed or crashed; memory may have run out")

    with (
        environment_variables(**dict.fromkeys(THREAD_VARIABLES, threads)),
        ThreadPoolExecutor(len(slots)) as pool,
        FileLock(lifeline),
    ):
        try:
            for finished in as_completed([pool.submit(run, name) for name in tasks]):
                yield finished.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _attempt_while_held(lifeline: Path, gpu: str, task: Task) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = gpu  # submitit has hidden them all
    os.setsid()  # so that whatever a plug-in starts can be ended with it
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    def end_when_let_go() -> None:
        with FileLock(lifeline).acquire(poll_interval=_POLL_SECONDS):
            os.killpg(0, signal.SIGKILL)

    Thread(target=end_when_let_go, daemon=True).start()
    attempt(task)
