"""The columns of a captions' file, whatever its format."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from refgame_env.data.folder.complaints import quoted

# Each column's names, the best first.
_NAMES = {
    "image": ("image", "filename", "imagepath"),
    "utterance": ("utterance", "caption"),
    "domain": ("domain",),
    "split": ("split",),
    "chain": ("chain",),
}


class Row(NamedTuple):
    """A record as it was written. What it leaves out is empty."""

    number: int
    image: str
    utterance: str
    domain: str = ""
    split: str = ""
    chain: str = ""
    distractors: str | list[str] = ""
    """One cell that lists them, or the list."""


class Layout:
    """Where each column is among a header's names, or a JSON object's keys."""

    def __init__(self, header: Sequence[str]) -> None:
        names = [re.sub(r"[\W_]", "", name.casefold()) for name in header]
        chosen = [next((n for n in known if n in names), None) for known in _NAMES.values()]
        self.places = [names.index(name) if name else None for name in chosen]
        """In the order of `Row`'s text fields."""
        self.distractors = [i for i, n in enumerate(names) if re.fullmatch(r"distractors?\d*", n)]
        self.missing = [name for name, at in zip(_NAMES, chosen[:2], strict=False) if not at]
        used = {*filter(None, chosen), *(names[place] for place in self.distractors)}
        self.repeated = sorted(name for name in used if names.count(name) > 1)
        self.ignored = [
            written.strip()
            for written, name in zip(header, names, strict=True)
            if name and name not in used
        ]


def note_ignored(columns: Sequence[str], notes: list[str]) -> None:
    if columns:
        notes.append(f"These columns are not used: {', '.join(map(quoted, columns))}.")
