"""Sharing this machine's cores and GPUs among jobs."""

import os
from itertools import cycle, islice

import torch

_MOST_BY_DEFAULT = 4  # each job holds its own copy of torch and of the data


def share_machine(parallel: int | None, jobs: int, on_gpu: bool) -> tuple[list[str], int]:
    """The GPU of each job that runs at once, and each one's threads.

    `jobs` counts finished ones too: the thread count sways training, so a rerun must keep it.
    """
    cores, gpus = torch.get_num_threads(), torch.cuda.device_count() * on_gpu
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = (visible.split(",") if visible else list(map(str, range(gpus))))[:gpus]
    count = min(parallel or gpus or min(cores, _MOST_BY_DEFAULT), jobs)
    return list(islice(cycle(names or [""]), count)), max(cores // count, 1)
