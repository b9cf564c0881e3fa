"""What each player may see of a batch of B rounds with K candidates."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.randomness import uniform
from refgame_env.game.rounds import Rounds, Rows
from refgame_env.game.utterances import Utterances


class View:
    gallery: Gallery

    @property
    def images(self) -> NDArray[np.int64]:
        """[B, K] indices into the gallery."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.images)

    @property
    def image_ids(self) -> NDArray[np.object_]:
        """[B, K] the dataset's own ids, as strings."""
        return self.gallery.ids[self.images]

    @cached_property
    def features(self) -> NDArray[np.float32]:
        """[B, K, D]"""
        return self.gallery.features[self.images]

    def pictures(self, row: int) -> list[NDArray[np.uint8]]:
        """One round's K pictures, each [height, width, 3]."""
        return [self.gallery.picture(image) for image in self.images[row]]


@dataclass(frozen=True, eq=False)
class SpeakerView(View):
    gallery: Gallery
    rounds: Rounds

    def __getitem__(self, rows: Rows | int) -> "SpeakerView":
        return SpeakerView(self.gallery, self.rounds[rows])

    def batches(self, size: int) -> Iterator["SpeakerView"]:
        return (self[start : start + size] for start in range(0, len(self), size))

    @property
    def images(self) -> NDArray[np.int64]:
        return self.rounds.images

    @property
    def target(self) -> NDArray[np.int64]:
        """[B] the target's place among the candidates."""
        return self.rounds.target

    @property
    def previous(self) -> list[str]:
        """The previous mention of each target, or ""."""
        return self.rounds.previous.tolist()

    def uniform(self, count: int, stream: int = 0) -> NDArray[np.float64]:
        """[B, count] draws from [0, 1) that depend on the round and the stream, not the batch."""
        return uniform(self.rounds.keys[:, None], "view", stream, np.arange(count))

    def rng(self, row: int) -> np.random.Generator:
        """A fresh generator that depends on one round alone."""
        return np.random.default_rng(self.rounds.keys[row])


@dataclass(frozen=True, eq=False)
class ListenerView(View):
    """The candidates and the utterance: never the target, nor which round this is."""

    gallery: Gallery
    candidates: NDArray[np.int64]
    utterances: Utterances

    @property
    def images(self) -> NDArray[np.int64]:
        return self.candidates

    @property
    def texts(self) -> list[str]:
        return list(self.utterances.texts)
