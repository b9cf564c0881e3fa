"""What a page may send. An action's annotation names its message, and the server checks it."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec

from refgame_env.support.errors import RefgameError

State = dict[str, Any]
"""All that the page should show."""
Action = Callable[[Any], State]

LONGEST_TEXT = 200
"""In characters: a legal utterance whatever they are, with room to swap a word."""


class Visit(msgspec.Struct):
    participant: str


class Choice(Visit):
    position: int
    choice: int
    response_ms: Annotated[float, msgspec.Meta(ge=0)]


class Look(msgspec.Struct):
    pass


class Setup(msgspec.Struct):
    """Agents and domains go by their place in the server's lists: a page cannot name a file."""

    role: Literal["listen", "speak"]
    speaker: int
    listener: int
    domain: int


class Move(msgspec.Struct):
    turn: int


class Pick(Move):
    choice: int


class Words(Move):
    text: Annotated[str, msgspec.Meta(max_length=LONGEST_TEXT)]


def require_index(choice: int, count: int) -> int:
    if not 0 <= choice < count:
        raise RefgameError(f"there is no choice {choice} among {count}")
    return choice
