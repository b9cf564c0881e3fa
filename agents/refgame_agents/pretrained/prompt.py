"""A vision-language model's prompt: a text with slots for what a round holds."""

import re
from pathlib import Path

from refgame_env.game.views import SpeakerView
from refgame_env.support.errors import RefgameError, require_one_of

SLOTS = ("{target}", "{distractors}", "{previous}", "{audience}")
MAX_CHARACTERS = 100_000

Message = list[str | int]
"""Texts and pictures in order. A picture is its index in the gallery."""

_SLOT = re.compile(r"(\{\w+\})")


class Prompt:
    """Braces that do not hold a single word are plain text."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise RefgameError("a prompt must be some text")
        if len(text) > MAX_CHARACTERS:
            raise RefgameError(f"a prompt may have {MAX_CHARACTERS:,} characters")
        for slot in _SLOT.findall(text):
            require_one_of("slot", slot, SLOTS)
        self.lines = text.strip().splitlines()
        self.names_audience = "{audience}" in text

    def __repr__(self) -> str:
        """By its text, as a sweep tells from this whether a prompt's file has been edited."""
        return f"Prompt({self.lines!r})"

    def fill(self, view: SpeakerView, row: int, audience: str) -> Message:
        """One round's message. The target comes first, unless the prompt has a slot for it."""
        previous = view.rounds.previous[row]
        text = "\n".join(line for line in self.lines if previous or "{previous}" not in line)
        distractors = view.images[row].tolist()
        values = {
            "{target}": [distractors.pop(view.target[row])],
            "{distractors}": distractors,
            "{previous}": [previous],
            "{audience}": [audience],
        }
        message: Message = []
        for piece in _SLOT.split(text if "{target}" in text else "{target}" + text):
            for part in values.get(piece, [piece]):
                if isinstance(part, str) and message and isinstance(message[-1], str):
                    message[-1] += part
                elif part != "":
                    message.append(part)
        return message


class PromptFile(Prompt):
    """Read once, so that a run keeps one prompt however its file is edited meanwhile."""

    def __init__(self, path: str | Path) -> None:
        try:
            with Path(path).expanduser().open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTERS + 1)
        except (OSError, UnicodeError) as error:
            raise RefgameError(f"a prompt's file must be readable as UTF-8 ({error})") from None
        super().__init__(text)
