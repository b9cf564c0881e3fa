"""The exception that means "the input is wrong", as opposed to a bug."""

from collections.abc import Collection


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
