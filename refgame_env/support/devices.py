"""Turning a device's name into a torch device that works. Imports torch on use."""

import re
from functools import cache
from typing import TYPE_CHECKING

from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note

if TYPE_CHECKING:
    import torch


def require_device_name(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", str(name)):
        raise RefgameError(f"unknown device {name!r}; choose from auto, cpu, cuda, cuda:N, mps")


@cache
def resolve_device(name: str) -> "torch.device":
    """`auto` is CUDA if it works here, and otherwise the CPU."""
    import torch

    require_device_name(name)
    if name != "auto":
        if problem := _problem_with(name):
            raise RefgameError(f"device {name!r} is not available here ({problem}); try cpu")
        return torch.device(name)
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if problem := _problem_with("cuda"):
        note(f"using the CPU, as this build of torch cannot use the GPU ({problem})")
    return torch.device("cpu" if problem else "cuda")


def _problem_with(name: str) -> str | None:
    """Torch can find a GPU that it has no kernels for, so run one."""
    import torch

    try:
        torch.ones(1, device=name).add(1).item()
    except (AssertionError, RuntimeError) as error:  # a build without CUDA asserts
        return str(error).strip().partition("\n")[0].partition(". ")[0]
    return None
