"""Captions in a table of comma-, semicolon- or tab-separated text."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import count, islice

from refgame_env.data.folder.columns import Layout, Row, note_ignored
from refgame_env.data.folder.complaints import Complaints, quoted

_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER, _LONGEST_HEADER = 100, 10_000
_QUOTING = 'put a cell that holds one in quotes, and write its own quotes twice: "a ""b"" c"'


def read_delimited(text: str, complaints: Complaints, notes: list[str]) -> Iterator[Row]:
    """Rows are numbered as a spreadsheet shows them."""
    lines = io.StringIO(text)
    number, delimiter, header = _find_header(lines, complaints)
    layout = Layout(header)
    for name in layout.repeated:
        complaints.add(f"there is more than one column {name}", number)
    note_ignored(layout.ignored, notes)
    width = max(place for place, name in enumerate(header) if name.strip()) + 1
    places = [width if place is None else place for place in layout.places]
    blanks = [""] * (width + 1)
    row_inside = re.compile(rf"\n.*\.(?i:jpe?g|png|webp|gif|bmp|tiff?) *{re.escape(delimiter)}")

    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for row in count(number + 1):
        try:
            cells = next(records)
        except StopIteration:
            return
        except csv.Error:
            complaints.add(f"a quote is not closed where its cell ends; {_QUOTING}", row)
            continue
        if not "".join(cells).strip():
            continue
        if "".join(cells[width:]).strip():
            cause = f"there are more cells than the header's {width}; is {delimiter!r} in a cell?"
            complaints.add(f"{cause} If so, put the cell in quotes", row)
            continue
        cells += blanks
        image, utterance, domain, split, chain = [cells[place] for place in places]
        if "\n" in utterance and row_inside.search(utterance):
            complaints.add(f"a quote opens a cell that swallows later rows; {_QUOTING}", row)
            continue
        listed = [cells[place] for place in layout.distractors]
        distractors = listed[0] if len(listed) == 1 else listed or ""
        yield Row(row, image, utterance, domain, split, chain, distractors)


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
