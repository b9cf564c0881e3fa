"""Prompts: texts with slots, which a round and its game's history fill to make a conversation."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from refgame_env import Exchange
from refgame_env.support.errors import RefgameError, require_one_of

MAX_CHARACTERS = 100_000
ROLES = ("{system}", "{user}", "{assistant}")
RECAP_SLOTS = (
    *("{target}", "{distractors}", "{candidates}", "{utterance}"),
    *("{target_label}", "{choice_label}", "{outcome}"),
)

_SLOT = re.compile(r"(\{\w+\})")
_OPTIONAL = ("{previous}", "{history}")


class Turn(NamedTuple):
    role: str
    parts: list[str | int]
    """Texts and pictures in order. A picture is its index in the gallery."""


Conversation = list[Turn]
Piece = str | int | Turn
"""A text, a picture, or an empty turn that marks where another role takes over."""


class Prompt:
    """A text with slots. Braces that do not hold a single word are plain text."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise RefgameError("a prompt must be some text")
        if len(text) > MAX_CHARACTERS:
            raise RefgameError(f"a prompt may have {MAX_CHARACTERS:,} characters")
        if "{system}" in text and "{user}" not in text.partition("{system}")[2]:
            raise RefgameError("a prompt with {system} needs a {user} after it")
        self.lines = text.strip().splitlines()
        self.slots: list[str] = _SLOT.findall(text)

    def __repr__(self) -> str:
        """By its text, as a sweep tells from this whether a prompt's file has been edited."""
        return f"Prompt({self.lines!r})"

    def require_slots_among(self, known: Collection[str]) -> None:
        for slot in self.slots:
            require_one_of("slot", slot, [*known, *ROLES])

    def fill(self, values: Mapping[str, Sequence[Piece]], first: Sequence[str] = ()) -> list[Piece]:
        """Those of the slots `first` that the prompt lacks begin its last user turn.

        What fills a slot stays as it is, even if it spells another slot.
        """
        empty = [slot for slot in _OPTIONAL if not values.get(slot)]
        text = "\n".join(line for line in self.lines if not any(slot in line for slot in empty))
        earlier, user, last = text.rpartition("{user}")
        shown = text.replace("{candidates}", "{candidates}{target}")
        lacking = "".join(slot for slot in first if slot not in shown and values[slot])
        pieces: list[Piece] = []
        for part in _SLOT.split(earlier + user + lacking + last):
            pieces += [Turn(part[1:-1], [])] if part in ROLES else values.get(part, [part])
        return pieces

    def recap(self, history: Sequence[Exchange]) -> list[Piece]:
        """Fill the prompt once for each earlier round. What follows is the user's turn."""
        pieces: list[Piece] = []
        for past in history:
            values: dict[str, Sequence[Piece]] = {
                "{utterance}": [past.utterance],
                "{target_label}": [label(past.target)],
                "{choice_label}": ["none" if past.choice is None else label(past.choice)],
                "{outcome}": ["right" if past.correct else "wrong"],
            }
            pieces += self.fill(values | picture_slots(past.images, past.target))
            pieces += [Turn("user", []), "\n"]
        return pieces


class PromptFile(Prompt):
    """Read once, so that a run keeps one prompt however its file is edited meanwhile."""

    def __init__(self, path: str | Path) -> None:
        try:
            with Path(path).expanduser().open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
        except (OSError, UnicodeError) as error:
            raise RefgameError(f"a prompt's file must be readable as UTF-8 ({error})") from None
        if "\0" in text:
            raise RefgameError(f"a prompt's file must be UTF-8, and {path} looks like UTF-16")
        super().__init__(text)


def label(place: int) -> str:
    """What a candidate is called, from its place in the order shown."""
    return str(place + 1)


def picture_slots(images: Sequence[int], target: int | None = None) -> dict[str, Sequence[Piece]]:
    """The slots that hold a round's pictures. A listener does not know the `target`."""
    labelled: list[Piece] = []
    for place, image in enumerate(images):
        labelled += ["\n" * (place > 0) + f"Picture {label(place)}: ", image]
    if target is None:
        return {"{candidates}": labelled}
    distractors = [*images[:target], *images[target + 1 :]]
    return {"{candidates}": labelled, "{target}": [images[target]], "{distractors}": distractors}


def conversation(pieces: Sequence[Piece]) -> Conversation:
    """Join neighbouring texts, and neighbouring turns of one role. The user speaks first."""
    turns = [Turn("user", [])]
    for piece in pieces:
        parts = turns[-1].parts
        if isinstance(piece, Turn):
            if piece.role != turns[-1].role:
                turns.append(Turn(piece.role, []))
        elif isinstance(piece, str) and parts and isinstance(parts[-1], str):
            parts[-1] += piece
        else:
            parts.append(piece)
    for _, parts in turns:
        for end, strip in (0, str.lstrip), (-1, str.rstrip):
            if parts and isinstance(text := parts[end], str):
                parts[end] = strip(text)
        parts[:] = [part for part in parts if part != ""]
    # Chat templates want the roles to alternate, so a failed round's empty answer keeps its turn.
    return [turn for turn in turns if turn.parts or turn.role == "assistant"]
