"""Observations: a player's view as flat arrays, and the way back, so one agent serves everywhere.

Scalars have shape (1,), and a vector environment's arrays have a leading axis of B rows. Views are
rebuilt from image indices and bytes alone, so an agent never reads another encoder's features or
another vocabulary's token ids.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import Dataset
from refgame_env.data.gallery import Gallery
from refgame_env.game.rounds import Rounds
from refgame_env.game.utterances import Utterances
from refgame_env.game.views import History, ListenerView, SpeakerView
from refgame_env.game.vocabulary import MAX_TEXT_BYTES, PAD
from refgame_env.support.errors import RefgameError

Arrays = dict[str, NDArray[Any]]
Packed = tuple[NDArray[np.uint8], NDArray[np.int64]]
"""Texts as UTF-8 bytes and as token ids, each padded with zeros."""

_MEMO_LIMIT = 2**16
_BYTE, _ID = np.dtype(np.uint8), np.dtype(np.int64)


class Answers(list[tuple[Any, Any]]):
    """Where `act` leaves its agent and whole answer, for the game to score and to give feedback."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Answers, ()  # a copy of an environment must not copy the agents that play it


class Observation(Arrays):
    """A dict of arrays, with what `act` needs and arrays cannot hold as attributes."""

    __slots__ = ("answers", "gallery", "history", "is_lost", "is_swapped")

    gallery: Gallery
    history: Sequence[History] | None
    """In games, one for each row."""
    answers: Answers | None
    """Set if this player is to move."""
    is_lost: bool
    """Whether the speaker has failed this round, so that the listener need not answer."""
    is_swapped: bool
    """Whether this is the first round after `swap_partner`."""

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        """Without the large `gallery`, nor `answers`, as the game would never hear from a copy."""
        kept = "history", "is_lost", "is_swapped"
        return None, {name: getattr(self, name) for name in kept if hasattr(self, name)}


def speaker_view(gallery: Gallery, observation: Mapping[str, Any]) -> SpeakerView:
    """The view of one observation (one row) or of a batched one (B rows)."""
    _require(observation, "previous_bytes", "speaker")
    repetition = _repetition(observation)
    rounds = Rounds(
        ids=_column(observation["round"]),
        images=_images(gallery, observation),
        target=_column(observation["target"]),
        domain=_column(observation["domain"]),
        mention=_column(observation["mention"]),
        previous=np.array(read_texts(observation["previous_bytes"]), object),
        keys=_column(observation["key"]),
        game=None if repetition is None else np.arange(len(repetition)),
        repetition=repetition,
    )
    return SpeakerView(gallery, rounds, getattr(observation, "history", None))


def listener_view(gallery: Gallery, observation: Mapping[str, Any]) -> ListenerView:
    """The view of one observation (one row) or of a batched one (B rows)."""
    _require(observation, "utterance_bytes", "listener")
    return ListenerView(
        gallery,
        _images(gallery, observation),
        Utterances(read_texts(observation["utterance_bytes"])),
        getattr(observation, "history", None),
        _repetition(observation),
    )


def read_texts(padded: NDArray[Any]) -> list[str]:
    """The texts in UTF-8 bytes [width] or [B, width] that are padded with zeros."""
    rows = np.ascontiguousarray(padded, np.uint8)
    return [text.decode() for text in rows.view(f"S{rows.shape[-1]}").reshape(-1).tolist()]


class Packer:
    """Packs legal texts for a dataset's observations, and remembers them, as many recur."""

    def __init__(self, dataset: Dataset) -> None:
        self._vocabulary, self._width = dataset.vocabulary, dataset.max_tokens
        # On the way, a text is a record: its padded token ids, and then its padded UTF-8.
        self._layout = f"{self._width}q{MAX_TEXT_BYTES}s"
        self._padding = [PAD] * self._width
        self._records: dict[str, bytes] = {}
        self._singles: dict[str, Packed] = {}

    def pack(self, texts: Sequence[str]) -> Packed:
        """Bytes [B, MAX_TEXT_BYTES] and token ids [B, max_tokens]."""
        try:
            records = list(map(self._records.__getitem__, texts))
        except KeyError:
            records = [self._records.get(text) or self._record(text) for text in texts]
        split = 8 * self._width
        table = np.array(records, f"S{split + MAX_TEXT_BYTES}")[:, None].view(_BYTE)
        return table[:, split:], table[:, :split].view(_ID)

    def pack_one(self, text: str) -> Packed:
        """`pack` without the batch axis."""
        if (packed := self._singles.get(text)) is None:
            if len(self._singles) > _MEMO_LIMIT // 2:  # these keep their padding, so are larger
                self._singles.clear()
            record = self._records.get(text) or self._record(text)
            record = record.ljust(8 * self._width + MAX_TEXT_BYTES, b"\0")
            packed = self._singles[text] = self._arrays(record)
        return packed

    def pack_tokens(self, tokens: list[int]) -> Packed:
        """`pack_one` of the text that token ids make, without the trip back to ids."""
        return self._arrays(self._lay_out(*self._vocabulary.say(tokens)))

    def _record(self, text: str) -> bytes:
        if len(self._records) > _MEMO_LIMIT:
            self._records.clear()
        padded = self._lay_out(text, self._vocabulary.encode_one(text)[: self._width])
        record = self._records[text] = padded[: 8 * self._width + len(text.encode())]
        return record

    def _lay_out(self, text: str, ids: list[int]) -> bytes:
        return struct.pack(self._layout, *ids, *self._padding[len(ids) :], text.encode())

    def _arrays(self, record: bytes) -> Packed:
        width = self._width
        return np.frombuffer(record, _BYTE, -1, 8 * width), np.frombuffer(record, _ID, width)


def _column(values: Any) -> NDArray[np.int64]:
    return np.array(values, np.int64).reshape(-1)


def _repetition(observation: Mapping[str, Any]) -> NDArray[np.int64] | None:
    return _column(observation["repetition"]) if "repetition" in observation else None


def _images(gallery: Gallery, observation: Mapping[str, Any]) -> NDArray[np.int64]:
    gallery.require_tag(np.ravel(observation["gallery"])[0])
    return np.array(observation["images"], np.int64, ndmin=2)


def _require(observation: Mapping[str, Any], key: str, role: str) -> None:
    if not isinstance(observation, Mapping) or key not in observation:
        raise RefgameError(f"this is not a {role}'s observation: it has no {key!r}")
