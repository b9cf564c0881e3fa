"""How the command's own process keeps memory. A library call never changes this."""

import ctypes
import gc
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt(3)
_MEGABYTE = 2**20


def tune_process() -> None:
    _reuse_freed_memory()
    _keep_fewer_kernels()
    _collect_less_often()


def _reuse_freed_memory() -> None:
    """Have glibc keep freed blocks for reuse, as torch does on a GPU.

    Otherwise it hands each large one back to the kernel, which zeroes it afresh for the next
    update. That can take longer than the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 512 * _MEGABYTE)
        mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)  # the most that older versions accept
        mallopt(_MMAP_THRESHOLD, 128 * _MEGABYTE)


def _keep_fewer_kernels() -> None:
    """oneDNN and torch each keep one for every shape: 1,024 of them take over a gigabyte."""
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "384")


def _collect_less_often() -> None:
    """Importing torch makes a million lasting objects, and each full collection visits them all."""
    gc.set_threshold(50_000)
