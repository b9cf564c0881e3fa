"""The exception that means "the input is wrong", as opposed to a bug, and checks that raise it."""

from collections.abc import Collection
from numbers import Integral
from typing import Any


class RefgameError(ValueError):
    """A mistake that the user can fix. The message is one line and says how."""


class Problems(RefgameError):
    """Several mistakes at once: a headline, then one line for each."""

    def __init__(self, *lines: str) -> None:
        super().__init__(*lines)
        self.lines = lines

    def __str__(self) -> str:
        return "\n  ".join(self.lines)


def require_one_of(kind: str, name: object, known: Collection[str]) -> None:
    if name not in known:
        raise RefgameError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")


def require_integer(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or value < least:
        raise RefgameError(f"{name} must be an integer of at least {least}, not {brief(value)}")
    return int(value)


def brief(value: object) -> str:
    """A value as it fits in a one-line message."""
    if getattr(value, "ndim", 0):
        array: Any = value
        return f"an array of {array.dtype} with shape {tuple(array.shape)}"
    return " ".join(repr(value).split())[:60]
