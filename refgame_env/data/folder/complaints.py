"""Collects what is wrong with a folder, so that the user hears all of it at once."""

from pathlib import Path

from refgame_env.support.errors import Problems

_MOST_CAUSES, _MOST_ROWS, _LONGEST_VALUE = 500, 10, 120


class Complaints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file, self.unit = "", "row"
        """The captions' file, and what its records are called."""
        self._rows: dict[tuple[str, str], list[int]] = {}

    def add(self, cause: str, *rows: int, file: str | None = None) -> None:
        """A problem with some rows of the captions' file, with all of it, or with another file."""
        self._rows.setdefault((self.file if file is None else file, cause), []).extend(rows)

    def fatal(self, cause: str, *rows: int, file: str | None = None) -> Problems:
        """A problem that leaves nothing more to check. Raise what this returns."""
        self.add(cause, *rows, file=file)
        return self._error()

    def raise_any(self) -> None:
        if self._rows:
            raise self._error()

    def _error(self) -> Problems:
        found = sorted(self._rows.items(), key=lambda item: min(item[1], default=0))
        lines = [self._line(file, cause, rows) for (file, cause), rows in found[:_MOST_CAUSES]]
        if len(found) > _MOST_CAUSES:
            lines.append(f"and {len(found) - _MOST_CAUSES:,} more, in later {self.unit}s")
        return Problems(f"{self.folder} has {counted(len(found), 'problem')}:", *lines)

    def _line(self, file: str, cause: str, rows: list[int]) -> str:
        if not rows:
            return f"{file}: {cause}" if file else cause
        rows = sorted(set(rows))
        listed = ", ".join(map(str, rows[:_MOST_ROWS]))
        more = f" and {len(rows) - _MOST_ROWS:,} more" if len(rows) > _MOST_ROWS else ""
        return f"{file}, {self.unit}{'s' * (len(rows) > 1)} {listed}{more}: {cause}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def quoted(text: str) -> str:
    return f"'{text[:_LONGEST_VALUE]}{'...' * (len(text) > _LONGEST_VALUE)}'"
