"""From a picture's name as someone wrote it to the one file, or row of features, that it means."""

import json
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

_IN_QUOTES = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def tidy(name: str) -> str:
    """A path as it is the same on every system."""
    return posixpath.normpath(unicodedata.normalize("NFC", name.strip()).replace("\\", "/"))


class Names:
    def __init__(self, names: Iterable[str], folder: Path) -> None:
        self.written = {tidy(name): name for name in names}
        """By their tidy forms."""
        self._root = tidy(str(folder)) + "/"
        self._by_ending: dict[str, list[str]] = {}
        for name in self.written:
            parts = name.casefold().split("/")
            for start in range(len(parts)):
                self._by_ending.setdefault("/".join(parts[start:]), []).append(name)

    def matches(self, written: str) -> list[str]:
        """The name itself if it is known, or else all that end with it, in any case."""
        name = tidy(written)
        name = name if name in self.written else name.removeprefix(self._root)
        if name in self.written:
            return [name]
        found = self._by_ending.get(name.casefold(), [])
        return [whole for whole in found if whole.casefold() == name.casefold()] or found

    def split(self, cell: str) -> list[str]:
        """The names in a cell that lists them."""
        cell = cell.strip()
        if cell.startswith("[") and cell.endswith("]"):  # a list, as JSON or pandas writes it
            try:
                return [str(name) for name in json.loads(cell)]
            except (ValueError, RecursionError):
                found = [single or double for single, double in _IN_QUOTES.findall(cell)]
                names = [name.replace("\\\\", "\\") for name in found]
                return names if names and not _IN_QUOTES.sub("", cell).strip("[], \n") else [cell]
        for separator in "|;\n":
            if separator in cell:
                return cell.split(separator)
        if self.matches(cell):
            return [cell]
        return cell.split(",") if "," in cell else cell.split()


def files_under(folder: Path) -> Iterator[str]:
    """Relative paths. Links are followed, since pictures often live elsewhere, but not in loops."""
    for parent, children, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here != folder and here.is_symlink():
            above = here.parents[: len(here.relative_to(folder).parts)]
            if any(ancestor.resolve().is_relative_to(here.resolve()) for ancestor in above):
                children.clear()
                continue
        prefix = here.relative_to(folder).as_posix()
        yield from (f"{prefix}/{file}" for file in files if (here / file).is_file())
