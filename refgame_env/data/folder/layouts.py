"""Finds a folder's captions, and the splits that its lists, files or folders give."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice
from pathlib import PurePosixPath

from refgame_env.data import limits
from refgame_env.data.diagnostics import Diagnostics, counted, quoted
from refgame_env.data.folder.captions import Caption, CaptionReader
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
_WORDS_BESIDE_A_SPLIT = {"image", "images", "img", "imgs", "photos", "pictures", "data", "set"}


def read_captions(
    preferences: Preferences, finder: PictureFinder, diagnostics: Diagnostics
) -> list[Caption]:
    """All captions, with the splits that lists of pictures or the files' names give."""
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
    listed = ", ".join(files[:6]) + " ..." * (len(files) > 6)
    diagnostics.notes.insert(0, f"The captions are in {listed or 'a text file for each picture'}.")

    if not any(caption.split for caption in captions):
        captions = _split_by_lists(captions, set(finder.files) - {*files, *own_texts}, diagnostics)
    if files and not any(caption.split for caption in captions):
        splits = [split_in(caption.place.file) for caption in captions]
        _give_splits(captions, splits, "the names of the captions' files", diagnostics)
    for caption in captions if len(files) > 1 else ():
        # Each split's folder may have its own 1.jpg.
        caption.pictures = [_of_split(caption.split, name, finder) for name in caption.pictures]
    return captions


def split_by_folders(captions: Sequence[Caption], diagnostics: Diagnostics) -> None:
    """If nothing else gives splits, the folders of the targets' files may."""
    if any(caption.split for caption in captions):
        return
    folders = [caption.pictures[0].rpartition("/")[0] for caption in captions]
    splits = list(map(split_in, folders))
    if "" in splits or len(set(splits)) == 1:  # test_tubes/ may be a kind of picture
        splits = [split_in(folder, alone=True) for folder in folders]
    _give_splits(captions, splits, "the pictures' folders", diagnostics)


@lru_cache(maxsize=2**12)
def split_in(path: str, alone: bool = False) -> str:
    """The split that the outermost part of a path names, as `val2017/` does, or ""."""
    for part in path.split("/"):
        words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+", part)}
        splits = {SPLIT_WORDS[word] for word in words & SPLIT_WORDS.keys()}
        if len(splits) == 1 and not (alone and words - SPLIT_WORDS.keys() - _WORDS_BESIDE_A_SPLIT):
            return splits.pop()
    return ""


def _of_split(split: str, name: str, finder: PictureFinder) -> str:
    matches = finder.matches(name)
    own = [path for path in matches if split_in(path) == split] if len(matches) > 1 else []
    return own[0] if len(own) == 1 else name


def _give_splits(
    captions: Sequence[Caption], splits: Sequence[str], source: str, diagnostics: Diagnostics
) -> None:
    """Training or validation pictures alone, such as COCO's val2017, are just some pictures."""
    if "test" in splits or ("val" in splits and len(set(splits)) > 1):
        for caption, split in zip(captions, splits, strict=True):
            caption.split = split or "train"
        rest = ", and what they leave open is train" if "" in splits else ""
        diagnostics.notes.append(f"The splits follow {source}{rest}.")


def _split_by_lists(
    captions: list[Caption], files: Collection[str], diagnostics: Diagnostics
) -> list[Caption]:
    """Flickr's official splits are text files with a picture's name, or its stem, on each line."""
    pattern = re.compile(rf"{_IN_ANY_FOLDER}[^/]*\.(txt|lst)", re.IGNORECASE)
    lists = {f: split_in(_stem(f)) for f in sorted(files) if pattern.fullmatch(f)}
    if not any(lists.values()):
        return captions
    stems = [_stem(caption.pictures[0]).casefold() for caption in captions]
    captioned, used = set(stems), []
    split_of: dict[str, str] = {}
    for file in filter(lists.get, lists):
        lines = filter(str.strip, read_text(file, diagnostics).split("\n"))
        if listed := captioned.intersection(_stem(line).casefold() for line in lines):
            used.append(file)
        for stem in sorted(listed):
            if split_of.setdefault(stem, lists[file]) != lists[file]:
                diagnostics.problem(f"{quoted(stem)} is listed for {split_of[stem]} too", file=file)
    if {"train", "test"} <= set(split_of.values()) and (unlisted := captioned - split_of.keys()):
        pictures = counted(len(unlisted), "picture")
        diagnostics.notes.append(f"Left out, as no split's list has them: {pictures}.")
        captions = [c for c, stem in zip(captions, stems, strict=True) if stem in split_of]
        stems = [stem for stem in stems if stem in split_of]
    _give_splits(captions, [split_of.get(stem, "") for stem in stems], ", ".join(used), diagnostics)
    return captions


def _stem(path: str) -> str:
    name = re.split(r"[/\\]", path.strip())[-1]
    stem, dot, suffix = name.rpartition(".")
    return stem if (dot + suffix).lower() in (*SUFFIXES, ".txt", ".lst") else name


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
