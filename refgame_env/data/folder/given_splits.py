"""The splits that a folder gives without a `split` column, as by lists or in its paths."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache

from refgame_env.data.diagnostics import Diagnostics, Place, counted, quoted
from refgame_env.data.folder.captions import Caption
from refgame_env.data.folder.lookup import Names, PictureFinder
from refgame_env.data.folder.rounds import SPLIT_WORDS, split_named
from refgame_env.data.tables import PICTURE_SUFFIX, read_text

_WORDS_BESIDE_A_SPLIT = {
    *("image", "images", "img", "imgs", "photos", "pictures", "data", "set", "seen", "unseen"),
    *("captions", "files", "ids", "list", "split"),
}
_JOINED = re.compile(f"({'|'.join(SPLIT_WORDS)})({'|'.join(sorted(_WORDS_BESIDE_A_SPLIT))})")
_LIST = re.compile(r"(?i)(?:[^/]+/){0,3}([^/]*)\.(?:(txt|lst)|csv|tsv|jsonl?)")


def with_given_splits(
    captions: list[Caption],
    files: Sequence[str],
    others: Collection[str],
    finder: PictureFinder,
    diagnostics: Diagnostics,
) -> list[Caption]:
    """From a column, from lists among the `others`, or from the names of the captions' `files`."""
    if _are_open(captions):
        _split_by_column(captions, diagnostics)
    if any(map(split_in, files)):  # beside train.csv, a test.csv is more captions and no list
        others = [file for file in others if file.lower().endswith((".txt", ".lst"))]
    if _are_open(captions):
        captions = _split_by_lists(captions, others, len(files) > 1, finder, diagnostics)
    if files and _are_open(captions):
        splits = [split_in(caption.place.file) for caption in captions]
        _give_splits(captions, splits, "the names of the captions' files", diagnostics)
    if len(files) > 1:
        _look_in_own_folders(captions, finder)
    return captions


def split_by_folders(captions: Sequence[Caption], diagnostics: Diagnostics) -> None:
    """If nothing else gives splits, the folders of the targets' files may."""
    if not _are_open(captions):
        return
    folders = [posixpath.dirname(caption.pictures[0]) for caption in captions]
    splits = list(map(split_in, folders))
    if "" in splits or len(set(splits)) == 1:  # test_tubes/ may be a kind of picture
        splits = [split_in(folder, alone=True) for folder in folders]
    _give_splits(captions, splits, "the pictures' folders", diagnostics)


@lru_cache(maxsize=2**12)
def split_in(path: str, alone: bool = False) -> str:
    """The split that the outermost part of a path names, as `val2017/` does, or "".

    With `alone`, that part must not name anything else.
    """
    for part in path.split("/"):
        written = map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+", part))
        words = {w for word in written for w in _apart(word)}
        splits = {SPLIT_WORDS[word] for word in words & SPLIT_WORDS.keys()}
        if len(splits) == 1 and not (alone and words - SPLIT_WORDS.keys() - _WORDS_BESIDE_A_SPLIT):
            [split] = splits
            return split_named("_".join([split, *words & {"seen", "unseen"}])) or split
    return ""


def _apart(word: str) -> tuple[str, ...]:
    """`testset` is two words."""
    return match.groups() if (match := _JOINED.fullmatch(word)) else (word,)


def _are_open(captions: Sequence[Caption]) -> bool:
    return not any(caption.split for caption in captions)


def _give_splits(
    captions: Sequence[Caption], splits: Sequence[str], source: str, diagnostics: Diagnostics
) -> None:
    """Training or validation pictures alone, such as COCO's val2017, are just some pictures."""
    if (found := set(splits)) != {"val"} and found - {"train", ""}:
        for caption, split in zip(captions, splits, strict=True):
            caption.split = split or "train"
        rest = ", and what they leave open is train" if "" in found else ""
        diagnostics.notes.append(f"The splits follow {source}{rest}.")


def _split_by_column(captions: Sequence[Caption], diagnostics: Diagnostics) -> None:
    """A column that holds mostly the names of splits gives them, whatever it is called."""
    columns = {}
    for name in dict.fromkeys(name for caption in captions for name in caption.extras):
        cells = [caption.extras.get(name, "") for caption in captions]
        named = list(filter(None, map(split_named, cells)))
        if len(set(named)) > 1 and 2 * len(named) > sum(map(bool, cells)):
            columns[name] = [split_named(cell) or cell for cell in cells]  # a slip is refused later
    if len(columns) > 1:
        cause = f"the splits could be {' or '.join(map(quoted, columns))}; name one column split"
        raise diagnostics.fatal(cause)
    for name, splits in columns.items():
        _give_splits(captions, splits, f"the column {quoted(name)}", diagnostics)


def _split_by_lists(
    captions: list[Caption],
    files: Collection[str],
    has_several_files: bool,
    finder: PictureFinder,
    diagnostics: Diagnostics,
) -> list[Caption]:
    """Official splits are often lists of pictures, with or without their folders and suffixes."""
    listed = [entry for file in sorted(files) for entry in _entries(file, diagnostics)]
    if not listed:
        return captions
    written = [caption.pictures[0] for caption in captions]
    captioned = Names(
        [_without_suffix(path) for name in set(written) for path in finder.matches(name) or [name]],
        diagnostics.path,
    )

    @cache
    def find(name: str) -> list[str]:
        if paths := finder.matches(name):
            return [path for path in map(_without_suffix, paths) if path in captioned.written]
        stem = _without_suffix(name)  # or a path on the machine that made the list
        forms = stem, re.split(r"[/\\]", stem)[-1], re.sub(r" +-?\d+$", "", stem)  # less a label
        return next(filter(None, map(captioned.matches, forms)), [])

    split_of: dict[str, str] = {}
    used: set[str] = set()
    unnamed = []
    for place, split, name in listed:
        file, pictures = place.file, find(name)
        if not split:
            unnamed += [place] * bool(pictures)
        elif len(pictures) > 1:
            cause = f"could be {' or '.join(map(quoted, sorted(pictures)[:3]))}; write its path"
            diagnostics.problem(f"{quoted(name)} {cause}", file=file)
        elif pictures and (other := split_of.setdefault(pictures[0], split)) != split:
            diagnostics.problem(f"{quoted(name)} is listed for {other} too", file=file)
        elif pictures:
            used.add(file)
    if slips := [place for place in unnamed if place.file in used]:
        diagnostics.problem("the split is not train, val or test", *slips)
    if idle := sorted({place.file for place, *_ in listed} - used):
        note = f"Not used, as no captioned picture gets a split there: {', '.join(idle[:6])}."
        diagnostics.notes.append(note)
    if not used:
        return captions

    splits = [split_of.get(next(iter(find(name)), ""), "") for name in written]
    if "train" in splits and any(split.startswith("test") for split in splits) and "" in splits:
        unlisted = {name for name, split in zip(written, splits, strict=True) if not split}
        note = f"Left out, as no split's list has them: {counted(len(unlisted), 'picture')}."
        diagnostics.notes.append(note)
        captions = [caption for caption, split in zip(captions, splits, strict=True) if split]
        splits = list(filter(None, splits))
    # A list for val alone must not turn test.csv or test/ into training data.
    sources = sorted(used)
    for row, caption in enumerate(captions):
        if not splits[row] and (own := _split_of_its_place(caption, has_several_files, finder)):
            splits[row], sources[len(used) :] = own, ["the names of files and folders"]
    _give_splits(captions, splits, ", ".join(sources), diagnostics)
    return captions


def _split_of_its_place(caption: Caption, has_several_files: bool, finder: PictureFinder) -> str:
    """That of its file, or else test if its picture lies in a folder for that."""
    if has_several_files and (split := split_in(caption.place.file)):
        return split
    path = next(iter(finder.matches(caption.pictures[0])), "")
    split = split_in(posixpath.dirname(path), alone=True)
    return split if split.startswith("test") else ""


def _entries(file: str, diagnostics: Diagnostics) -> Iterator[tuple[Place, str, str]]:
    """The splits and pictures in a file for one split, as `test.txt`, or all, as `splits.csv`."""
    if not (match := _LIST.fullmatch(file)):
        return
    # Of tables, only those named for a split alone: COCO's instances_val2017.json is no list.
    own = split_in(match[1], alone=not match[2])
    if not own and "split" not in match[1].lower():
        return
    text = read_text(file, diagnostics)
    if re.match(r'("")?[,;\t]', text):  # pandas and R number the rows in a column without a name
        text = re.sub(r'(?m)^"?\d+"?(?=[,;\t])', "", text)
    is_json = file.lower().endswith(".json")
    for number, line in enumerate(_json_as_lines(text) if is_json else text.split("\n"), 1):
        cells = [cell for part in re.split(r'[\t,;|"]', line) if (cell := part.strip())]
        named = [found[0] for cell in cells if (found := re.match(rf".*{PICTURE_SUFFIX}", cell))]
        words = [word for cell in cells for word in (cell, cell.split()[-1])]
        split = own or next(filter(None, map(split_named, words)), "")
        # Later pictures of a row are not its target.
        for name in (named or cells)[:1]:
            yield Place(file, "item" if is_json else "line", number), split, name


def _json_as_lines(text: str) -> list[str]:
    """An item of a list on each line, with the key that it stands under."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return text.split("\n")
    groups = document.items() if isinstance(document, dict) else [("", document)]
    return [
        f"{json.dumps(item, ensure_ascii=False)},{key}"
        for key, items in groups
        for item in (items if isinstance(items, list) else [items])
    ]


def _without_suffix(path: str) -> str:
    return re.sub(f"{PICTURE_SUFFIX}$", "", path)


def _look_in_own_folders(captions: Sequence[Caption], finder: PictureFinder) -> None:
    """Each split's folder may have its own 1.jpg, and another split's is no stand-in for it."""

    def paths_in(split: str, name: str) -> list[str]:
        return [path for path in finder.matches(name) if split_in(posixpath.dirname(path)) == split]

    folders: dict[str, str] = {}
    for caption in captions:
        if caption.split not in folders and (own := paths_in(caption.split, caption.pictures[0])):
            folders[caption.split] = posixpath.dirname(own[0])
    for caption in filter(lambda caption: caption.split in folders, captions):
        for place, name in enumerate(caption.pictures):
            if len(own := paths_in(caption.split, name)) == 1:
                caption.pictures[place] = own[0]
            # Karpathy's split trains on a part of val2014/, so only train and test are kept apart.
            elif not (own or place or posixpath.dirname(name)) and paths_in(
                "test" if caption.split == "train" else "train", name
            ):
                caption.pictures[place] = f"{folders[caption.split]}/{name}"
