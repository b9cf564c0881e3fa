"""Reads one file of captions, in any of the formats that they are published in."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from refgame_env.data.diagnostics import Diagnostics, Place, quoted
from refgame_env.data.folder.lookup import PictureFinder
from refgame_env.data.tables import DelimitedTable, find_column, plain

# Patterns for each column's plain name, the best first.
_REQUIRED = {
    "image": (
        "image",
        "filename",
        "imagepath",
        "image(name|file(name)?)|img",
        "filepath|path|file",
    ),
    "utterance": (
        *("utterance", r"caption\d*", "utterances|captions|captionstr", r"utterance\d+"),
        *("text", "raw", r"sentences|sentence\d*", "description", "comment", "title"),
    ),
}
_LABELS = ("domain", "split", "chain")
# Of COCO, Flickr30k and Karpathy's files.
_BOOKKEEPING = re.compile(
    "(image|img|sent|coco)?ids?|license|height|width|(coco|flickr)url|datecaptured|commentnumber|"
)
_FLICKR_NAME = r'"?([^\t\n]+?)#\d+"? *\t'
_FLICKR_HEADER = re.compile(r"image_name\| *comment_number\| *comment,*")
# Their quotes are words, and one line of Flickr30k has spaces in place of its second bar.
_FLICKR_LINE = re.compile(rf"{_FLICKR_NAME}([^\t]*)\t*|([^|]+)\| *\d+(?:\||  )(.*?),*")
_QUOTED_BY_A_SPREADSHEET = re.compile(r'"(?:(?! )|(?=.*""))((?:[^"]|"")*)"')
_LIST = re.compile(
    r"""(array\()?\[\s*(\{|(nan|None|null),|u?['"])|\[[\d\s]*,[\d\s,]*]$|\[]$"""
    r"|\[[\u2018“].*[\u2019”], ?[\u2018“]"
    r"""|c\(".*"\)$|[({]['"].*['"](, ?['"].*['"]|,)[)}]$"""
)
_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")


@dataclass(slots=True)
class Caption:
    """One round as it was written. What its record leaves out is empty."""

    place: Place
    pictures: list[str]
    """The target, then any distractors."""
    utterance: str
    extras: Mapping[str, str]
    domain: str = ""
    split: str = ""
    chain: str = ""


class _Columns:
    """Where each column is among a header's names, or a JSON object's keys."""

    def __init__(self, header: Sequence[str]) -> None:
        names = list(map(plain, header))
        self.image, self.utterances = (find_column(names, known) for known in _REQUIRED.values())
        self.labels = {label: names.index(label) for label in _LABELS if label in names}
        self.distractors = find_column(names, [r"distractors?\d*"])
        self.folder = [i for i in find_column(names, ["filepath"]) if i not in self.image]
        used = {*self.image, *self.utterances, *self.labels.values(), *self.distractors}
        self.checked = {*self.image, *self.distractors, *find_column(names, ["split"])}
        self.repeated = sorted({names[i] for i in used if names.count(names[i]) > 1})
        self.extras = {
            header[i].strip(): i
            for i, name in enumerate(names)
            if i not in (*used, *self.folder) and not _BOOKKEEPING.fullmatch(name)
        }


class CaptionReader:
    """Turns the text of one file into captions.

    Args:
        file: Its path from the dataset's folder. Pictures are looked for beside it first.
        finder: Knows the folder's pictures.
        diagnostics: Where problems go.
    """

    def __init__(self, file: str, finder: PictureFinder, diagnostics: Diagnostics) -> None:
        self._file, self._finder, self._diagnostics = file, finder, diagnostics
        self._folder = file.rpartition("/")[0]

    def read(self, text: str) -> Iterator[Caption]:
        if self._file.lower().endswith(".jsonl"):
            return self._from_objects(self._json_lines(text))
        if self._file.lower().endswith(".json"):
            return self._from_objects(self._json_document(text))
        start = text[:2000].lstrip()
        if _FLICKR_HEADER.match(start) or re.match(_FLICKR_NAME, start):
            return self._flickr(text)
        return self._table(text)

    def read_beside(self, picture: str, text: str) -> Iterator[Caption]:
        """A picture's own text file, with a caption on each line."""
        for place, line in self._lines(text):
            yield Caption(place, [picture], _tidy(line), {})

    def _lines(self, text: str) -> Iterator[tuple[Place, str]]:
        numbered = enumerate(text.split("\n"), 1)
        return ((Place(self._file, "line", n), line) for n, line in numbered if line.strip())

    def _table(self, text: str) -> Iterator[Caption]:
        table = DelimitedTable(text, self._file, _REQUIRED, self._diagnostics)
        columns = _Columns(table.header)
        for name in columns.repeated:
            self._diagnostics.problem(f"there is more than one column {name}", table.header_row)
        for place, cells in table.rows(columns.utterances, columns.checked):
            yield from self._captions(place, columns, cells)

    def _flickr(self, text: str) -> Iterator[Caption]:
        for place, line in self._lines(text):
            if match := _FLICKR_LINE.fullmatch(line.rstrip(" ")):
                name, caption = (match[1] or match[3]).strip(), match[2] or match[4] or ""
                if inner := _QUOTED_BY_A_SPREADSHEET.fullmatch(caption):
                    caption = inner[1].replace('""', '"')
                if name.endswith(".jpg.1"):  # a slip in Flickr8k, which has no such photo
                    self._diagnostics.notes.append(f"Left out: a caption of {quoted(name)}.")
                else:
                    yield Caption(
                        place, [self._finder.near(self._folder, name)], _tidy(caption), {}
                    )
            elif not _FLICKR_HEADER.fullmatch(line.strip()):
                self._diagnostics.problem("this is not a picture, a number and a caption", place)

    def _json_lines(self, text: str) -> Iterator[tuple[Place, Any]]:
        for place, line in self._lines(text):
            try:
                yield place, _parse_json(line)
            except (ValueError, RecursionError) as error:
                self._diagnostics.problem(
                    f"this is not JSON ({getattr(error, 'msg', error)})", place
                )

    def _json_document(self, text: str) -> Iterator[tuple[Place, Any]]:
        try:
            document = _parse_json(text)
        except (ValueError, RecursionError) as error:
            raise self._diagnostics.fatal(f"it is not JSON ({error})", file=self._file) from None
        match document:
            case {"images": list(images), "annotations": list(annotations)}:
                return self._coco(images, annotations)
            case {"images": list(items)} | {"data": list(items)} | {"annotations": list(items)}:
                keys = {key for item in items if isinstance(item, dict) for key in item}
                if keys and not _Columns(list(keys)).utterances and "test" in self._file.lower():
                    items = []  # a challenge keeps its test captions to itself
            case list(items):
                pass
            case {"train": list()} | {"test": list()}:
                items = [
                    {"split": split} | item if isinstance(item, dict) else item
                    for split, part in document.items()
                    for item in (part if isinstance(part, list) else [])
                ]
            case dict():
                items = [
                    {"image": name} | (said if isinstance(said, dict) else {"captions": said})
                    for name, said in document.items()
                ]
            case _:
                items = [document]
        return ((Place(self._file, "item", n), item) for n, item in enumerate(items, 1))

    def _coco(self, images: list[Any], annotations: list[Any]) -> Iterator[tuple[Place, Any]]:
        """Each annotation, with the keys of its image that it does not have itself."""
        by_id: dict[str, dict[str, Any]] = {}
        for number, image in enumerate(images, 1):
            match image:
                case {"id": str(key), "file_name": _} if by_id.setdefault(key, image) == image:
                    continue
            place = Place(self._file, "image", number)
            self._diagnostics.problem("it needs a file_name and an id of its own", place)
        for number, annotation in enumerate(annotations, 1):
            place = Place(self._file, "annotation", number)
            match annotation:
                case {"image_id": str(key)} if key in by_id:
                    yield place, by_id[key] | annotation
                case _:
                    self._diagnostics.problem("no image has its image_id", place)

    def _from_objects(self, objects: Iterable[tuple[Place, Any]]) -> Iterator[Caption]:
        known: dict[tuple[str, ...], _Columns] = {}
        for place, record in objects:
            keys = tuple(record) if isinstance(record, dict) else ()
            columns = known.get(keys) or known.setdefault(keys, _Columns(keys))
            if not columns.image or not columns.utterances:
                cause = "this is not an object with the keys image and utterance"
                self._diagnostics.problem(cause, place)
            elif columns.repeated:
                self._diagnostics.problem(
                    f"there is more than one key {columns.repeated[0]}", place
                )
            else:
                values = ["" if value is None else value for value in record.values()]
                yield from self._captions(place, columns, values)

    def _captions(self, place: Place, columns: _Columns, cells: Sequence[Any]) -> list[Caption]:
        """A record's captions. Its cells are text or, from JSON, any value."""
        try:
            texts = [text for i in columns.utterances for text in _listed(cells[i], "utterance")]
            listed = [cells[i] for i in columns.distractors]
            distractors = [name for cell in listed for name in _listed(cell, "distractors")]
            labels = {name: _text(cells[i], name) for name, i in columns.labels.items()}
            target = _text(cells[columns.image[0]], "image")
            folder = _text(cells[columns.folder[0]], "filepath") if columns.folder else self._folder
        except ValueError as error:
            self._diagnostics.problem(str(error), place)
            return []
        if distractors == listed and len(listed) == 1:
            distractors = self._finder.names_in(listed[0])
        pictures = [target, *filter(None, map(str.strip, distractors))]
        if folder:
            pictures = [self._finder.near(folder, name) for name in pictures]
        extras = {
            name: _tidy(str(cells[i]))
            for name, i in columns.extras.items()
            if not isinstance(cells[i], list | dict)
        }
        said = list(filter(None, map(_tidy, texts))) or [""]
        return [Caption(place, pictures, text, extras, **labels) for text in said]


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _text(cell: Any, column: str) -> str:
    if not isinstance(cell, str):
        raise ValueError(f"{column} must be a string")
    return " ".join(_tidy(cell).split()) if column in _LABELS else cell.strip()


def _listed(cell: Any, column: str) -> list[str]:
    """The texts in a cell: itself, or the items of a list as JSON, Python, NumPy or R writes it."""
    if isinstance(cell, list):
        items = [item.get("raw") if isinstance(item, dict) else item for item in cell]
        return [_text(item, f"each item of {column}") for item in items]
    if not _LIST.match(text := _text(cell, column)):
        return [cell]
    try:
        return _listed(_parse_json(text), column)
    except (ValueError, RecursionError):
        pass
    try:
        if re.fullmatch(r"(c?\(|[\[{])[\s,]*[\])}]", _STRING.sub("", text)):
            return list(map(ast.literal_eval, _STRING.findall(text)))
    except (SyntaxError, ValueError):
        pass
    raise ValueError(f"{column} begins as a list of texts, but is not one; give each its own row")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("an object has a key twice")
    return record


# Numbers stay as they were written.
_parse_json = json.JSONDecoder(
    object_pairs_hook=_without_repeats,
    parse_int=str,
    parse_float=str,
    parse_constant=lambda _: None,
).decode
