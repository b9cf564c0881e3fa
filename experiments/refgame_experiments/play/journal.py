"""Files of JSON lines that only grow, and that a crash at any moment leaves readable."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from refgame_env.support.errors import RefgameError
from refgame_env.support.progress import note

Entry = TypeVar("Entry", bound=msgspec.Struct)


class _Versioned(msgspec.Struct):
    format: int


def decode(content: bytes, kind: type[Entry], version: int, place: str) -> Entry:
    """A stored object, whose `format` must be `version`. `place` names it in an error."""
    try:
        stored = msgspec.json.decode(content, type=_Versioned).format
        if stored == version:
            return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise RefgameError(f"{place} is damaged: {error}") from None
    raise RefgameError(f"{place} has format {stored}; upgrade refgame to read it")


def read_journal(path: Path, kind: type[Entry], version: int) -> list[Entry]:
    """A last line that a crash tore is left out: nobody was told that it had been saved."""
    if not path.is_file():
        raise RefgameError(f"{path.parent} is not a study's folder: it has no {path.name}")
    *lines, tail = path.read_bytes().split(b"\n")
    if _is_whole(tail):
        lines.append(tail)
    return [
        decode(line, kind, version, f"{path}, line {number}")
        for number, line in enumerate(lines, 1)
        if line.strip()
    ]


def append(path: Path, entry: msgspec.Struct) -> None:
    """Returns once the entry is on the disk. If it fails, the entry is not in the file."""
    with path.open("r+b", buffering=0) as file:
        line = msgspec.json.encode(entry) + b"\n"
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        if file.read() not in (b"", b"\n"):
            tail = path.read_bytes().rpartition(b"\n")[2]
            if _is_whole(tail):
                line = b"\n" + line
            else:
                file.truncate(file.seek(-len(tail), os.SEEK_END))
        end = file.tell()
        try:
            while line:  # a full disk takes part of a line before it complains
                line = line[file.write(line) :]
            os.fsync(file.fileno())
        except OSError as error:
            file.truncate(end)
            note(f"cannot write to {path}: {error.strerror}")  # the error goes to a participant
            raise


def _is_whole(line: bytes) -> bool:
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True
