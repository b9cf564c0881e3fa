"""Finds and checks the picture, and the features, behind each name in the captions."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.file_galleries import FolderGallery
from refgame_env.data.folder.complaints import Complaints, counted, quoted
from refgame_env.data.folder.features import FILE, read_features
from refgame_env.data.folder.names import Names, files_under, tidy
from refgame_env.data.pictures import SUFFIXES, BrokenPictures, hash_pictures


class Finder:
    def __init__(self, complaints: Complaints) -> None:
        self._complaints, folder = complaints, complaints.folder
        self._features = read_features(complaints)
        self._rows = Names(self._features or (), folder)
        self._files = Names(files_under(folder), folder)
        self._found: dict[str, str] = {}
        self._ids: list[str] = []
        self._vectors: dict[str, NDArray[np.float32]] = {}
        self._paths: list[Path] = []
        self._hashes = np.zeros((0, 32), np.uint8)

    def split(self, cell: str) -> list[str]:
        return (self._files if self._features is None else self._rows).split(cell)

    def find(self, rows_by_name: Mapping[str, list[int]]) -> dict[str, str]:
        """The id of the picture behind each name. Complains of those that it leaves out."""
        features, found = self._features, self._found
        has_pictures = features is None or any(map(self._files.matches, rows_by_name))
        for name, rows in rows_by_name.items():
            picture = self._only(name, self._files if has_pictures else self._rows, rows)
            if picture:
                found[name] = picture
            if picture and features is not None:
                key = self._only(picture if picture in features else name, self._rows, rows)
                if key and not np.isfinite(self._vectors.setdefault(picture, features[key])).all():
                    self._complaints.add(f"the features of {quoted(key)} are not all finite", *rows)
        self._ids = sorted(set(found.values()))
        if has_pictures and found:
            self._check_pictures(rows_by_name)
        return found

    def gallery(
        self, encoder: str, device: str, notes: list[str]
    ) -> tuple[FolderGallery, dict[str, int]]:
        """The gallery of what was found, and each name's index in it."""
        ids = self._ids
        given = np.stack([self._vectors[picture] for picture in ids]) if self._vectors else None
        gallery = FolderGallery(ids, self._paths, self._hashes, given, encoder, device)
        self._describe(gallery, encoder, notes)
        index = {picture: place for place, picture in enumerate(ids)}
        return gallery, {name: index[picture] for name, picture in self._found.items()}

    def _check_pictures(self, rows_by_name: Mapping[str, list[int]]) -> None:
        folder = self._complaints.folder
        self._paths = [folder / self._files.written[picture] for picture in self._ids]
        try:
            self._hashes = hash_pictures(self._paths)
        except BrokenPictures as broken:
            causes = {self._ids[place]: cause for place, cause in broken.causes.items()}
            for name, picture in self._found.items():
                if picture in causes:
                    cause = f"the picture {quoted(picture)} {causes[picture]}"
                    self._complaints.add(cause, *rows_by_name[name])

    def _only(self, name: str, names: Names, rows: list[int]) -> str | None:
        matches = names.matches(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            cause = f"could be {' or '.join(map(quoted, sorted(matches)[:3]))}; write its path"
        elif names is self._rows:
            cause = f"is not among the images of {FILE}"
        elif re.match(r"/|\.\./|\w+:/", tidy(name)):
            cause = "is not in the folder; copy or link it there, and write its path from there"
        else:
            cause = "is not in the folder"
        self._complaints.add(f"the picture {quoted(name)} {cause}", *rows)
        return None

    def _describe(self, gallery: FolderGallery, encoder: str, notes: list[str]) -> None:
        if self._features is None:
            notes.append(f"Features are computed from the pictures by {encoder}.")
        else:
            alone = "" if gallery.has_pictures else " The folder has none of the pictures."
            notes.append(f"Features are read from {FILE}, and no encoder is used.{alone}")
        others = map(Path, self._files.written.keys() - self._ids)
        if unused := sum(p.suffix.lower() in SUFFIXES and p.name[0] != "." for p in others):
            notes.append(f"Left out, as no row names them: {counted(unused, 'picture file')}.")
        if copies := len(gallery) - len(set(gallery.originals.tolist())):
            notes.append(
                f"Copies of another picture: {copies:,}. Where splits or distractors are chosen, "
                "a copy counts as its original."
            )
