"""Captions in JSON: an object on each line, a list of objects, or COCO's captions."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from refgame_env.data.folder.columns import Layout, Row, note_ignored
from refgame_env.data.folder.complaints import Complaints, quoted

Pairs = tuple[tuple[str, Any], ...]

# Numbers stay as they were written, and an object becomes pairs, so that a repeated key shows.
_parse = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=lambda _: None
).decode


def read_json_lines(text: str, complaints: Complaints, notes: list[str]) -> Iterator[Row]:
    def objects() -> Iterator[tuple[int, Any]]:
        for number, line in enumerate(text.split("\n"), 1):
            try:
                if line.strip():
                    yield number, _parse(line)
            except (ValueError, RecursionError) as error:
                complaints.add(f"this is not JSON ({getattr(error, 'msg', 'too deep')})", number)

    complaints.unit = "line"
    return _rows(objects(), complaints, notes)


def read_json(text: str, complaints: Complaints, notes: list[str]) -> Iterator[Row]:
    try:
        document = _parse(text)
    except (ValueError, RecursionError) as error:
        raise complaints.fatal(f"it is not JSON ({error})") from None
    if isinstance(document, list):
        complaints.unit = "item"
        return _rows(enumerate(document, 1), complaints, notes)
    images, annotations = (_member(document, key) for key in ("images", "annotations"))
    if not isinstance(images, list) or not isinstance(annotations, list):
        raise complaints.fatal("it is neither a list of rows nor COCO's images and annotations")
    complaints.unit = "annotation"
    return _rows(_join(images, annotations, complaints), complaints, [])


def _join(
    images: list[Any], annotations: list[Any], complaints: Complaints
) -> Iterator[tuple[int, Pairs]]:
    """Each of COCO's annotations, with the keys of its image that it does not have itself."""
    by_id: dict[str, Pairs] = {}
    for number, image in enumerate(images, 1):
        key = _member(image, "id")
        if not isinstance(key, str) or _member(image, "file_name") is None:
            complaints.add(f"image {number} needs an id and a file_name")
        elif by_id.setdefault(key, image) != image:
            complaints.add(f"two different images have the id {quoted(key)}")
    for number, annotation in enumerate(annotations, 1):
        key = _member(annotation, "image_id")
        if isinstance(key, str) and key in by_id:
            yield number, tuple((dict(by_id[key]) | dict(annotation)).items())
        else:
            complaints.add(f"no image has its image_id, {quoted(str(key))}", number)


def _member(value: Any, key: str) -> Any:
    return dict(value).get(key) if isinstance(value, tuple) else None


def _rows(
    objects: Iterable[tuple[int, Any]], complaints: Complaints, notes: list[str]
) -> Iterator[Row]:
    layouts: dict[tuple[str, ...], Layout] = {}
    for number, pairs in objects:
        if not pairs or not isinstance(pairs, tuple):
            complaints.add("this is not an object with the keys image and utterance", number)
            continue
        keys, values = zip(*pairs, strict=True)
        layout = layouts.get(keys) or layouts.setdefault(keys, Layout(keys))
        cells = [None if place is None else values[place] for place in layout.places]
        listed = [values[place] for place in layout.distractors if values[place] is not None]
        distractors = listed[0] if len(listed) == 1 else listed
        causes = [f"there is no key {name}" for name in layout.missing]
        causes += [f"there is more than one key {name}" for name in layout.repeated]
        causes += [
            f"{name} must be a string"
            for name, cell in zip(Row._fields[1:], cells, strict=False)
            if cell is not None and not isinstance(cell, str)
        ]
        names = distractors if isinstance(distractors, list) else [distractors]
        if not all(isinstance(name, str) for name in names):
            causes.append("distractors must be a list of pictures' names")
        for cause in causes:
            complaints.add(cause, number)
        if not causes:
            image, utterance, domain, split, chain = [cell or "" for cell in cells]
            yield Row(number, image, utterance, domain, split, chain, distractors)
    note_ignored(sorted({name for layout in layouts.values() for name in layout.ignored}), notes)
