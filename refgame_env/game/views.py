"""What each player may see of a batch of B rounds with K candidates."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.gallery import Gallery
from refgame_env.game.randomness import uniform
from refgame_env.game.rounds import Rounds, Rows, places_of
from refgame_env.game.utterances import Utterances


class Exchange(NamedTuple):
    """A finished round, as both players know it after the feedback.

    Args:
        images: The candidates, as indices into the gallery, in the order that they were shown.
        utterance: What the speaker said.
        target: A place among the candidates.
        choice: A place among the candidates, or None if a player failed the round.
        repetition: Which pass over the game's pictures it was in, from 1.
    """

    images: tuple[int, ...]
    utterance: str
    target: int
    choice: int | None
    repetition: int = 1

    @property
    def target_image(self) -> int:
        return self.images[self.target]

    @property
    def correct(self) -> bool:
        return self.choice == self.target


class History(Sequence[Exchange]):
    """One game so far, oldest round first. It never changes: `after` makes a longer one.

    Args:
        game: Tells this game from the others that are being played beside it.
    """

    __slots__ = ("_length", "_log", "_places", "game")

    def __init__(self, game: int = 0) -> None:
        self.game = game
        # Longer histories append to these lists, so that a round costs the same however late.
        self._log: list[Exchange] = []
        self._places: dict[int, list[int]] = {}
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        places = range(self._length)[index]
        return [self._log[i] for i in places] if isinstance(places, range) else self._log[places]

    def __iter__(self) -> Iterator[Exchange]:
        return iter(self._log[: self._length])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"History({list(self)})"

    def about(self, image: int) -> list[Exchange]:
        """The rounds whose target was this picture, given as its index in the gallery."""
        return [self._log[i] for i in self._places.get(image, ()) if i < self._length]

    def last_mention(self, image: int) -> tuple[int, str]:
        """How many rounds were about a picture, and the last one's utterance or ""."""
        places = self._places.get(image, ())
        count = bisect_left(places, self._length)
        return count, self._log[places[count - 1]].utterance if count else ""

    def after(self, exchange: Exchange) -> "History":
        longer = History(self.game)
        if 0 < self._length == len(self._log):
            longer._log, longer._places, longer._length = self._log, self._places, self._length
        else:
            for earlier in self:
                longer._append(earlier)
        longer._append(exchange)
        return longer

    def _append(self, exchange: Exchange) -> None:
        self._places.setdefault(exchange.target_image, []).append(self._length)
        self._log.append(exchange)
        self._length += 1


_NO_HISTORY = History()


class View:
    """What the two views share."""

    gallery: Gallery
    _history: Sequence[History] | None
    _repetition: NDArray[np.int64] | None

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

    @cached_property
    def history(self) -> tuple[History, ...]:
        """For each round, its game so far with this partner. Outside games they are empty."""
        return (_NO_HISTORY,) * len(self) if self._history is None else tuple(self._history)

    @property
    def games(self) -> NDArray[np.int64]:
        """[B] a number for each game begun since the agent was last reset, from 0."""
        return np.array([history.game for history in self.history], np.int64)

    @property
    def repetition(self) -> NDArray[np.int64]:
        """[B] which pass over its game's pictures each round is in, from 1."""
        return np.ones(len(self), np.int64) if self._repetition is None else self._repetition


class SpeakerView(View):
    """The candidates and the target. Index it as you would `Rounds`.

    Args:
        gallery: The dataset's pictures.
        rounds: Dealt rounds.
        history: In games, one for each round.
    """

    def __init__(
        self, gallery: Gallery, rounds: Rounds, history: Sequence[History] | None = None
    ) -> None:
        self.gallery, self.rounds = gallery, rounds
        self._history, self._repetition = history, rounds.repetition

    def __getitem__(self, rows: Rows | int) -> "SpeakerView":
        return SpeakerView(self.gallery, self.rounds[rows], _take(self._history, rows))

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
        """The previous mention of each target, or "". In a game it is the speaker's own."""
        return self.rounds.previous.tolist()

    def uniform(self, count: int, stream: int = 0) -> NDArray[np.float64]:
        """[B, count] draws from [0, 1) that depend on the round and the stream, not the batch."""
        return uniform(self.rounds.keys[:, None], "view", stream, np.arange(count))

    def rng(self, row: int) -> np.random.Generator:
        """A fresh generator that depends on one round alone."""
        return np.random.default_rng(self.rounds.keys[row])


class ListenerView(View):
    """The candidates and the utterance's text: never the target, nor which round this is.

    Args:
        gallery: The dataset's pictures.
        candidates: [B, K] indices into the gallery.
        utterances: What was said. The view keeps the texts alone.
        history: In games, one for each round.
        repetition: In games, [B].
    """

    def __init__(
        self,
        gallery: Gallery,
        candidates: NDArray[np.int64],
        utterances: Utterances,
        history: Sequence[History] | None = None,
        repetition: NDArray[np.int64] | None = None,
    ) -> None:
        self.gallery, self.candidates, self.utterances = gallery, candidates, utterances.text_only()
        self._history, self._repetition = history, repetition

    def __getitem__(self, rows: Rows | int) -> "ListenerView":
        index = [rows] if isinstance(rows, int | np.integer) else rows
        return ListenerView(
            self.gallery,
            self.candidates[index],
            self.utterances[index],
            _take(self._history, index),
            None if self._repetition is None else self._repetition[index],
        )

    @property
    def images(self) -> NDArray[np.int64]:
        return self.candidates

    @property
    def texts(self) -> list[str]:
        return list(self.utterances.texts)


def _take(history: Sequence[History] | None, rows: Rows | int) -> list[History] | None:
    if history is None:
        return None
    return [history[row] for row in places_of(rows, len(history))]
