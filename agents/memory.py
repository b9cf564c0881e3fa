"""Keeping large temporary tensors cheap."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # mallopt(3)
_MEGABYTE = 2**20


def reuse_freed_memory() -> None:
    """Have glibc keep freed blocks for reuse, as torch does on a GPU.

    Otherwise it hands each large one back to the kernel, which zeroes it afresh for the next
    update. That can take longer than the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 512 * _MEGABYTE)
        mallopt(_MMAP_THRESHOLD, 32 * _MEGABYTE)  # the most that glibc before 2.35 accepts
        mallopt(_MMAP_THRESHOLD, 128 * _MEGABYTE)
