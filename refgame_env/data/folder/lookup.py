"""From a picture's name as someone wrote it to the one file, or row of features, that it means."""

import os
import posixpath
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from refgame_env.data import limits
from refgame_env.data.diagnostics import Diagnostics, Place, counted, quoted
from refgame_env.data.file_galleries import FolderGallery
from refgame_env.data.pictures import SUFFIXES, BrokenPictures, hash_pictures

FEATURES = "features.npz"

_HOW_TO_SAVE = f'np.savez("{FEATURES}", images=list_of_names, features=matrix)'
_OTHER_SUFFIXES = ("npy", "pt", "pkl", "h5", "safetensors", "csv")


class Names:
    """Paths, which can be looked up by any ending and in any case."""

    def __init__(self, names: Iterable[str], folder: Path) -> None:
        self.written = {_tidy(name): name for name in names}
        self._root = _tidy(str(folder)) + "/"
        self._by_ending: dict[str, list[str]] = {}
        for name in self.written:
            parts = name.casefold().split("/")
            for start in range(len(parts)):
                self._by_ending.setdefault("/".join(parts[start:]), []).append(name)

    def matches(self, written: str) -> list[str]:
        """The name itself if it is known, or else all that end with it."""
        name = _tidy(written)
        name = name if name in self.written else name.removeprefix(self._root)
        if name in self.written:
            return [name]
        found = self._by_ending.get(name.casefold(), [])
        return [whole for whole in found if whole.casefold() == name.casefold()] or found


class PictureFinder:
    """The pictures and features of a folder. A picture's id is its path from there.

    Args:
        diagnostics: Names the folder, and takes its problems.
    """

    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics, folder = diagnostics, diagnostics.path
        self._features = _read_features(diagnostics)
        self._rows = Names(self._features or (), folder)
        self._files = Names(_files_under(folder), folder)
        self.files = [
            posixpath.normpath(file)
            for file in self._files.written.values()
            if not re.search(r"/(\.|__MACOSX/)", file)
        ]
        """The paths of all files that are not hidden."""
        self.matches = cache(lambda name: self._files.matches(name) or self._rows.matches(name))
        self._vectors: dict[str, NDArray[np.float32]] = {}
        self._ids: list[str] = []
        self._paths: list[Path] = []
        self._hashes = np.zeros((0, 32), np.uint8)

    def near(self, folder: str, name: str) -> str:
        """The picture in that folder, if there is one of that name."""
        return inside if folder and self.matches(inside := f"{folder}/{name}") else name

    def names_in(self, cell: str) -> list[str]:
        """The names in a cell that lists them between bars, semicolons, commas or spaces."""
        for separator in "|;\n":
            if separator in cell.strip():
                return cell.split(separator)
        return [cell] if self.matches(cell) else cell.split("," if "," in cell else None)

    def find(self, places: Mapping[str, Sequence[Place]]) -> dict[str, str]:
        """The id behind each name, given where it is written. Names that have none are problems."""
        features, found = self._features, {}
        has_pictures = features is None or any(map(self._files.matches, places))
        for name, where in places.items():
            if picture := self._only(name, self._files if has_pictures else self._rows, where):
                found[name] = picture
            if picture and features is not None:
                written = next(filter(self._rows.matches, (picture, name, Path(name).name)), name)
                key = self._only(written, self._rows, where)
                if key and not np.isfinite(self._vectors.setdefault(picture, features[key])).all():
                    cause = f"the features of {quoted(key)} are not all finite"
                    self._diagnostics.problem(cause, *where)
        self._ids = sorted(set(found.values()))
        if has_pictures and found:
            self._paths = [self._diagnostics.path / self._files.written[i] for i in self._ids]
            try:
                self._hashes = hash_pictures(self._paths)
            except BrokenPictures as broken:
                causes = {self._ids[index]: cause for index, cause in broken.causes.items()}
                for name, picture in found.items():
                    if picture in causes:
                        cause = f"the picture {quoted(picture)} {causes[picture]}"
                        self._diagnostics.problem(cause, *places[name])
        return found

    def gallery(self, encoder: str, device: str) -> FolderGallery:
        """The pictures that were found."""
        ids, notes = self._ids, self._diagnostics.notes
        given = np.stack([self._vectors[picture] for picture in ids]) if self._vectors else None
        gallery = FolderGallery(ids, self._paths, self._hashes, given, encoder, device)
        if given is not None:
            alone = "" if gallery.has_pictures else " The folder has none of the pictures."
            notes.append(f"Features are read from {FEATURES}, and no encoder is used.{alone}")
        others = set(map(_tidy, self.files)).difference(ids)
        if unused := sum(file.lower().endswith(SUFFIXES) for file in others):
            notes.append(f"Left out, as no caption names them: {counted(unused, 'picture file')}.")
        if copies := len(gallery) - len(set(gallery.originals.tolist())):
            notes.append(
                f"Copies of another picture: {copies:,}. Where splits or distractors are chosen, "
                "a copy counts as its original."
            )
        return gallery

    def _only(self, name: str, names: Names, where: Sequence[Place]) -> str | None:
        matches = names.matches(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            cause = f"could be {' or '.join(map(quoted, sorted(matches)[:3]))}; write its path"
        elif names is self._rows:
            cause = f"is not among the images of {FEATURES}"
        elif re.match(r"/|\.\./|\w+:/", _tidy(name)):
            cause = "is not in the folder; copy or link it there, and write its path from there"
        else:
            cause = "is not in the folder"
        self._diagnostics.problem(f"the picture {quoted(name)} {cause}", *where)
        return None


def _tidy(name: str) -> str:
    """A path as it is the same on every system."""
    return posixpath.normpath(unicodedata.normalize("NFC", name.strip()).replace("\\", "/"))


def _files_under(folder: Path) -> Iterator[str]:
    """Paths that begin with `./`. Links are followed, as pictures often live elsewhere."""
    for parent, children, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        parts = here.relative_to(folder).parts
        if here.is_symlink() and any(
            above.resolve().is_relative_to(here.resolve()) for above in here.parents[: len(parts)]
        ):
            children.clear()  # a loop
        else:
            yield from ("/".join([".", *parts, file]) for file in files if (here / file).is_file())


def _read_features(diagnostics: Diagnostics) -> dict[str, NDArray[np.float32]] | None:
    """Each picture's features by its tidy name, or None if the folder has none."""
    path = diagnostics.path / FEATURES
    if not path.is_file():
        for other in filter(Path.is_file, (path.with_suffix(f".{s}") for s in _OTHER_SUFFIXES)):
            cause = f"this file is not read; move it away, or save its features by {_HOW_TO_SAVE}"
            diagnostics.problem(cause, file=other.name)
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= limits.FEATURES_BYTES:
            with np.load(path, allow_pickle=False) as arrays:
                names, features = np.asarray(arrays["images"]), np.asarray(arrays["features"])
            names = np.strings.decode(names) if names.dtype.kind == "S" else names
    except (KeyError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise diagnostics.fatal(f"{error}; save it by {_HOW_TO_SAVE}", file=FEATURES) from None
    if size > limits.FEATURES_BYTES:
        cause = f"it holds {size:,} bytes; the limit is {limits.FEATURES_BYTES:,}"
        raise diagnostics.fatal(cause, file=FEATURES)
    is_matrix = features.ndim == 2 and features.shape[1] > 1 and features.dtype.kind in "biuf"
    if not is_matrix or names.shape != features.shape[:1] or names.dtype.kind not in "Uiu":
        raise diagnostics.fatal(
            "images must be N names, and features N rows of 2 or more numbers; they are "
            f"{names.dtype} {names.shape} and {features.dtype} {features.shape}",
            file=FEATURES,
        )
    tidied = [_tidy(str(name)) for name in names.tolist()]
    for name, count in Counter(tidied).items():
        if count > 1:
            diagnostics.problem(f"{quoted(name)} is there {count} times", file=FEATURES)
    with np.errstate(over="ignore"):  # what overflows is reported as not finite
        return dict(zip(tidied, features.astype(np.float32, copy=False), strict=True))
