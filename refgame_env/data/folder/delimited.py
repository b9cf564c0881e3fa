"""Captions in a table of comma-, semicolon- or tab-separated text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import count, islice

from refgame_env.data.folder.columns import Layout, Row, note_ignored
from refgame_env.data.folder.complaints import Complaints, counted, quoted
from refgame_env.data.pictures import SUFFIXES
from refgame_env.game.vocabulary import MAX_TEXT_BYTES

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER, _LONGEST_HEADER = 100, 10_000
_PICTURE = f"(?i:{'|'.join(map(re.escape, SUFFIXES))}) *"
_QUOTING = 'put a cell that holds one in quotes, and write its own quotes twice: "a ""b"" c"'


def read_delimited(text: str, complaints: Complaints, notes: list[str]) -> Iterator[Row]:
    """Rows are numbered as a spreadsheet shows them."""
    lines = io.StringIO(text)
    number, delimiter, header = _find_header(lines, complaints)
    layout = Layout(header)
    for name in layout.repeated:
        complaints.add(f"there is more than one column {name}", number)
    note_ignored(layout.ignored, notes)
    _check_title(text.split("\n", number - 1)[:-1], delimiter, complaints, notes)
    width = max(place for place, name in enumerate(header) if name.strip()) + 1
    places = [width if place is None else place for place in layout.places]
    blanks = [""] * (width + 1)
    next_cell = re.escape(delimiter)
    row_inside = re.compile(rf"\n.*{_PICTURE}{next_cell}|{next_cell}.*{_PICTURE}\n")
    too_many = f"there are more cells than the header's; quote any cell that holds {delimiter!r}"

    padded, unpadded = [], 0
    for row, cells in _records(lines, delimiter, number + 1, complaints):
        if "".join(cells[width:]).strip():
            complaints.add(too_many, row)
            continue
        if len(cells) > len(header):
            padded.append(row)
        else:
            unpadded += 1
        cells += blanks
        image, utterance, domain, split, chain = [cells[place] for place in places]
        if "\n" in "".join(cells) and any(
            row_inside.search(cell[:MAX_TEXT_BYTES])
            for place, cell in enumerate(cells)
            if place not in layout.distractors
        ):
            complaints.add(f"a quote opens a cell that swallows later rows; {_QUOTING}", row)
            continue
        listed = [cells[place] for place in layout.distractors]
        distractors = listed[0] if len(listed) == 1 else listed or ""
        yield Row(row, image, utterance, domain, split, chain, distractors)
    # In those rows, the end of an utterance may have slipped into a column that nothing checks:
    # one that is not used, or the chain.
    if (layout.ignored or layout.places[-1] is not None) and padded and unpadded:
        complaints.add(too_many, *padded)


def _check_title(
    lines: list[str], delimiter: str, complaints: Complaints, notes: list[str]
) -> None:
    """Sorting a sheet can move its header down, and the rows above it are then no title."""
    picture = re.compile(rf'{_PICTURE}"?({re.escape(delimiter)}|$)')
    if rows := [number for number, line in enumerate(lines, 1) if picture.search(line)]:
        complaints.add("a picture is named above the header; move the header to the top", *rows)
    elif title := [line for line in lines if line.strip(f" {delimiter}")]:
        notes.append(
            f"Left out, as a title above the header: {counted(len(title), 'line')}, "
            f"from {quoted(title[0])}."
        )


def _records(
    lines: io.StringIO, delimiter: str, first: int, complaints: Complaints
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, with their numbers."""
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in count(first):
        try:
            cells = next(records)
        except StopIteration:
            return
        except csv.Error as error:
            cause = f"a quote is not closed where its cell ends; {_QUOTING}"
            if "limit" in str(error):
                cause = f"a cell is longer than the limit, {csv.field_size_limit():,}, or {cause}"
            complaints.add(cause, row)
            continue
        if "".join(cells).strip():
            yield row, cells


def _find_header(lines: io.StringIO, complaints: Complaints) -> tuple[int, str, list[str]]:
    """The first line that names both required columns. Above it may be a title."""
    nearest: tuple[int, str, list[str]] | None = None
    for number, line in enumerate(islice(lines, _LINES_BEFORE_HEADER), 1):
        for delimiter in _DELIMITERS:
            start = [line[:_LONGEST_HEADER]]
            header = next(csv.reader(start, delimiter=delimiter, skipinitialspace=True), [])
            if not (missing := Layout(header).missing):
                return number, delimiter, header
            if len(missing) == 1 and not nearest:
                nearest = number, missing[0], header
    if nearest:
        number, name, header = nearest
        names = ", ".join(map(quoted, header))
        raise complaints.fatal(f"there is no column {name}, only {names}", number)
    raise complaints.fatal("there is no header with the columns image and utterance")
