"""A folder's rounds as arrays, while what it leaves out is being chosen."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.file_galleries import FolderGallery
from refgame_env.data.folder.complaints import Complaints
from refgame_env.data.folder.entries import Entries

Indices = NDArray[np.int64]

SPLITS = ("train", "val", "test", "test_seen", "test_unseen")
TRAIN, VAL, TEST, TEST_SEEN, TEST_UNSEEN = range(5)
ABSENT = -1
USUAL_CANDIDATES = 6  # as in PhotoBook

_POINT_WIDTH = 256


class Draft:
    def __init__(
        self,
        entries: Entries,
        gallery: FolderGallery,
        index: Mapping[str, int],
        complaints: Complaints,
        notes: list[str],
    ) -> None:
        self.gallery, self.complaints, self.notes = gallery, complaints, notes
        self.utterances = entries.utterances
        lengths = np.array(list(map(len, entries.names)))
        self.images: Indices = np.full((len(lengths), lengths.max()), ABSENT)
        """[B, K] the target, then its distractors. K is 1 if no row has any."""
        given = np.arange(lengths.max()) < lengths[:, None]
        self.images[given] = [index[name] for names in entries.names for name in names]
        self.targets: Indices = gallery.originals[self.images[:, 0]]
        """[B] with copies of a picture counted as that picture."""

        self.domain_names = sorted(set(entries.domains or ()))
        self.domains = _codes(entries.domains, self.domain_names, len(lengths))
        self.splits = _codes(entries.splits, SPLITS, len(lengths))
        targets = self.images[:, 0].tolist()
        self.chains = number_distinct(
            (dialogue, targets[row]) if dialogue else row
            for row, dialogue in enumerate(entries.dialogues)
        )

    @cached_property
    def points(self) -> NDArray[np.float32]:
        """[N, at most 256] centred unit vectors, whose products are the pictures' similarities."""
        points = self.gallery.features - self.gallery.features.mean(axis=0)
        if points.shape[1] > _POINT_WIDTH:
            shape = points.shape[1], _POINT_WIDTH
            points = points @ np.random.default_rng(0).standard_normal(shape, np.float32)
        return points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-30)

    def originals(self) -> Indices:
        """[B, K] `images` with copies counted as one, and the target wherever one is absent."""
        shown = self.gallery.originals[self.images]
        return np.where(self.images == ABSENT, self.targets[:, None], shown)


def number_distinct(values: Iterable[Hashable]) -> Indices:
    """Equal values get equal numbers, in the order in which they first occur."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def _codes(labels: list[str] | None, names: Iterable[str], count: int) -> Indices:
    code = {name: place for place, name in enumerate(names)}
    return np.array([code[label] for label in labels]) if labels else np.zeros(count, np.int64)
