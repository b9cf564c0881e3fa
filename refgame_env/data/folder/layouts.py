"""Finds the files that hold a folder's captions."""

import re
from collections.abc import Collection, Iterable
from itertools import chain, islice
from pathlib import PurePosixPath

from refgame_env.data import limits
from refgame_env.data.diagnostics import Diagnostics, quoted
from refgame_env.data.folder.captions import Caption, CaptionReader
from refgame_env.data.folder.given_splits import split_in, with_given_splits
from refgame_env.data.folder.lookup import PictureFinder
from refgame_env.data.folder.preferences import FILE, Preferences
from refgame_env.data.folder.rounds import SPLIT_WORDS
from refgame_env.data.pictures import SUFFIXES
from refgame_env.data.tables import read_text

_TABLE = r"\.(csv|tsv|jsonl?)"
_ANY_FORMAT = r"\.(csv|tsv|jsonl?|txt|token)"
_IN_ANY_FOLDER = "([^/]+/){0,3}"
# The captions are the files that match the first of these to match any.
_CAPTION_FILES = (
    f"captions{_ANY_FORMAT}",
    r"captions_[^/]*\.json|annotations/captions[^/]*\.json",  # COCO
    rf"{_IN_ANY_FOLDER}metadata\.(csv|jsonl)",  # Hugging Face's imagefolder
    rf"{_IN_ANY_FOLDER}dataset(_[^/]+)?\.json",  # Karpathy
    rf"{_IN_ANY_FOLDER}(?![^/]*lemma)[^/]*\.token(\.txt)?",  # Flickr8k and Flickr30k
    rf"{_IN_ANY_FOLDER}[^/]*captions[^/]*{_TABLE}|{_IN_ANY_FOLDER}captions\.txt",
    rf"{_IN_ANY_FOLDER}([^/]*[_.-])?({'|'.join(SPLIT_WORDS)})\d*{_TABLE}",
    rf"(flickr30k[^/]*/)?results\.csv|[^/]+{_TABLE}",
)


def read_captions(
    preferences: Preferences, finder: PictureFinder, diagnostics: Diagnostics
) -> list[Caption]:
    """All captions, with any splits that the folder gives."""
    files = _named_files(preferences, diagnostics) or _find_files(finder.files, diagnostics)
    own_texts = {} if files else _own_texts(finder.files, diagnostics)

    def read(file: str) -> Iterable[Caption]:
        reader = CaptionReader(file, finder, diagnostics)
        text = read_text(file, diagnostics, preferences.encoding)
        return reader.read_beside(own_texts[file], text) if own_texts else reader.read(text)

    everything = chain.from_iterable(map(read, files or own_texts))
    captions = list(islice(everything, limits.ROWS + 1))
    if len(captions) > limits.ROWS:
        raise diagnostics.fatal(f"there are more captions than the limit, {limits.ROWS:,}")
    if not captions:
        diagnostics.raise_problems()
        raise diagnostics.fatal("it has no captions", file=", ".join(files))
    diagnostics.notes += [
        f"Left out, as it has no captions: {file}."
        for file in sorted(set(files) - {caption.place.file for caption in captions})
    ]
    listed = ", ".join(files[:6]) + " ..." * (len(files) > 6)
    diagnostics.notes.insert(0, f"The captions are in {listed or 'a text file for each picture'}.")

    others = set(finder.files) - {*files, *own_texts}
    return with_given_splits(captions, files, others, finder, diagnostics)


def _named_files(preferences: Preferences, diagnostics: Diagnostics) -> list[str]:
    named = preferences.captions
    files = [named] if isinstance(named, str) else list(dict.fromkeys(named))
    for file in files:
        if (
            not re.fullmatch(f"(?i).*{_ANY_FORMAT}", file)
            or not (diagnostics.path / file).is_file()
        ):
            cause = f"captions must name a CSV, JSON or text file, not {quoted(file)}"
            raise diagnostics.fatal(cause, file=FILE)
    return files


def _find_files(files: Collection[str], diagnostics: Diagnostics) -> list[str]:
    """Several files are read together if each has a split, or Hugging Face's folder, to itself."""
    tables = [file for file in files if re.search(f"(?i){_ANY_FORMAT}$", file)]
    matches = ([f for f in tables if re.fullmatch(p, f, re.IGNORECASE)] for p in _CAPTION_FILES)
    found = sorted(next(filter(None, matches), []))
    shares = [
        PurePosixPath(file).parent if "metadata." in file.lower() else split_in(file)
        for file in found
    ]
    if len(found) > 1 and ("" in shares or len(set(shares)) < len(found)):
        raise diagnostics.fatal(
            f"the captions could be {' or '.join(found[:6])}; keep one, "
            f'or name it in {FILE}, as in captions = "{found[0]}"'
        )
    if found and all(taken := list(map(split_in, found))):  # test.csv beside train_captions.csv
        first = PurePosixPath(found[0])
        found += [
            str(path)
            for path in map(PurePosixPath, sorted(tables))
            if path.with_stem(first.stem) == first
            and split_in(path.stem, alone=True) not in ("", *taken)
        ]
    return found


def _own_texts(files: Collection[str], diagnostics: Diagnostics) -> dict[str, str]:
    """The picture beside each text file that has its name."""
    pictures = {f.rpartition(".")[0] + ".txt": f for f in files if f.lower().endswith(SUFFIXES)}
    if texts := {file: pictures[file] for file in sorted(files) if file in pictures}:
        return texts
    others = [file for file in files if re.search(r"(?i)(captions|metadata)\.\w+$", file)]
    raise diagnostics.fatal(
        "there is no captions.csv, nor captions in another known layout"
        + "".join(f"; save {file} as CSV" for file in others[:3])
        + f'; for another file, name it in {FILE}, as in captions = "labels.txt"'
    )
