"""Finds a folder's captions, and reads them in the format that their name gives."""

from itertools import islice
from pathlib import Path

from refgame_env.data import limits
from refgame_env.data.folder.columns import Row
from refgame_env.data.folder.complaints import Complaints, quoted
from refgame_env.data.folder.delimited import read_delimited
from refgame_env.data.folder.json_files import read_json, read_json_lines
from refgame_env.data.folder.preferences import FILE, Preferences
from refgame_env.data.folder.text import read_text

_READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".jsonl": read_json_lines,
    ".json": read_json,
}
_KINDS = ", ".join(_READERS)


def read_captions(preferences: Preferences, complaints: Complaints, notes: list[str]) -> list[Row]:
    complaints.file = preferences.captions or _find(complaints)
    path = complaints.folder / complaints.file
    if not path.is_file() or path.suffix.lower() not in _READERS:
        cause = f"captions must name a file ({_KINDS}), not {quoted(complaints.file)}"
        raise complaints.fatal(cause, file=FILE)
    if (size := path.stat().st_size) > limits.TABLE_BYTES:
        raise complaints.fatal(f"it has {size:,} bytes; the limit is {limits.TABLE_BYTES:,}")
    text = read_text(path, preferences.encoding, complaints, notes)
    rows = list(islice(_READERS[path.suffix.lower()](text, complaints, notes), limits.ROWS + 1))
    if len(rows) > limits.ROWS:
        raise complaints.fatal(f"it has more captions than the limit, {limits.ROWS:,}")
    if not rows:
        complaints.raise_any()
        raise complaints.fatal("it has no captions")
    return rows


def _find(complaints: Complaints) -> str:
    folder = complaints.folder
    named = [path for path in folder.iterdir() if path.stem.lower() == "captions"]
    cocos: list[Path] = [
        *folder.glob("captions_*.json"),
        *folder.glob("annotations/captions*.json"),
    ]
    paths = [path for path in named if path.suffix.lower() in _READERS] or cocos
    found = sorted(path.relative_to(folder).as_posix() for path in paths if path.is_file())
    if len(found) > 1:
        raise complaints.fatal(
            f"the captions could be {' or '.join(found)}; keep one, "
            f'or name it in {FILE}, as in captions = "{found[0]}"'
        )
    if not found:
        others = "".join(f"; save {path.name} as CSV" for path in named if path.is_file())
        raise complaints.fatal(
            f"there is no captions.csv, captions.tsv, captions.jsonl or captions.json{others}; "
            f'for another file, name it in {FILE}, as in captions = "metadata.csv"'
        )
    return found[0]
