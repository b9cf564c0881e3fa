"""Turning a device's name into a torch device."""

import torch

from refgame_env.support.errors import RefgameError


def resolve_device(name: str) -> torch.device:
    """`auto` is CUDA if there is one, and otherwise the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    available = {
        "cpu": lambda: True,
        "cuda": torch.cuda.is_available,
        "mps": torch.mps.is_available,
    }
    if name not in available or not available[name]():
        usable = ", ".join(kind for kind, check in available.items() if check())
        raise RefgameError(f"device {name!r} is not available here; choose from auto, {usable}")
    return torch.device(name)
