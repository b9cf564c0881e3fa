"""A folder's rounds as arrays, while what it leaves out is being chosen."""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import SPLIT_ALIASES
from refgame_env.data.diagnostics import Diagnostics
from refgame_env.data.file_galleries import FolderGallery
from refgame_env.data.folder.captions import Caption
from refgame_env.support.progress import note

Indices = NDArray[np.int64]

SPLITS = ("train", "val", "test", "test_seen", "test_unseen")
TRAIN, VAL, TEST, TEST_SEEN, TEST_UNSEEN = range(5)
SPLIT_WORDS = {name: name for name in SPLITS} | SPLIT_ALIASES
SPLIT_WORDS |= {"restval": "train"}
SPLIT_WORDS |= dict.fromkeys(("testing", "eval", "evaluation", "holdout", "heldout"), "test")
ABSENT = -1
USUAL_CANDIDATES = 6  # as in PhotoBook

_POINT_WIDTH = 256


class FolderRounds:
    """B rounds, in the order of their captions.

    Args:
        captions: Checked captions, whose pictures are ids in the gallery.
        gallery: The folder's pictures.
        diagnostics: Where the choices are noted.
    """

    def __init__(
        self, captions: Sequence[Caption], gallery: FolderGallery, diagnostics: Diagnostics
    ) -> None:
        self.gallery, self.diagnostics = gallery, diagnostics
        self.utterances = [caption.utterance for caption in captions]
        names = dict.fromkeys(name for caption in captions for name in caption.extras)
        self.extras = {name: [c.extras.get(name, "") for c in captions] for name in names}

        index = {picture: image for image, picture in enumerate(gallery.ids)}
        lengths = np.array([len(caption.pictures) for caption in captions])
        self.images: Indices = np.full((len(lengths), lengths.max()), ABSENT)
        """[B, K] the target, then its distractors. K is 1 if no row has any."""
        given = np.arange(lengths.max()) < lengths[:, None]
        self.images[given] = [index[name] for caption in captions for name in caption.pictures]
        self.targets: Indices = gallery.originals[self.images[:, 0]]
        """[B] with copies of a picture counted as that picture."""

        self.domain_names = sorted({caption.domain for caption in captions} - {""})
        codes = {name: code for code, name in enumerate(self.domain_names)}
        self.domains = np.array([codes.get(caption.domain, 0) for caption in captions])
        self.splits = np.array([SPLITS.index(split_named(c.split) or "train") for c in captions])
        self.chains = number_distinct(
            (caption.chain, caption.pictures[0]) if caption.chain else row
            for row, caption in enumerate(captions)
        )
        self.features_chose: list[str] = []

    def points(self, choice: str) -> NDArray[np.float32]:
        """[N, at most 256] centred unit vectors, whose products are the pictures' similarities."""
        if choice not in self.features_chose:
            self.features_chose.append(choice)
            if self.gallery.encoder:
                note(f"choosing {choice} needs the pictures' features; a column can give them")
        return self._points

    @cached_property
    def _points(self) -> NDArray[np.float32]:
        points = self.gallery.features - self.gallery.features.mean(axis=0)
        if points.shape[1] > _POINT_WIDTH:
            shape = points.shape[1], _POINT_WIDTH
            points = points @ np.random.default_rng(0).standard_normal(shape, np.float32)
        return points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-30)

    def originals(self) -> Indices:
        """[B, K] `images` with copies counted as one, and the target wherever one is absent."""
        shown = self.gallery.originals[self.images]
        return np.where(self.images == ABSENT, self.targets[:, None], shown)


@lru_cache(maxsize=2**8)
def split_named(cell: str) -> str:
    """The one of SPLITS that a cell means, or ""."""
    return SPLIT_WORDS.get(re.sub("[- ]", "_", cell.lower()), "")


def number_distinct(values: Iterable[Hashable]) -> Indices:
    """Equal values get equal numbers, in the order in which they first occur."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])
