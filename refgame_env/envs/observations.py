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
from refgame_env.game.vocabulary import MAX_TEXT_BYTES
from refgame_env.support.errors import RefgameError

Arrays = dict[str, NDArray[Any]]
Packed = tuple[NDArray[np.uint8], NDArray[np.int64]]
"""Texts as UTF-8 bytes and as token ids, each padded with zeros."""

_MEMO_LIMIT = 2**16


class Answers(list[tuple[Any, Any]]):
    """Where `act` leaves its agent and whole answer, for the game to score and to give feedback."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Answers, ()  # a copy of an environment must not copy the agents that play it


class Observation(Arrays):
    """A dict of arrays, with what does not fit in arrays of a fixed size as attributes."""

    history: Sequence[History] | None = None
    """In games, one for each row."""
    answers: Answers | None = None
    """Set if this player is to move, and has something to answer."""
    is_lost = False
    """Whether the speaker has failed this round, so that the listener need not answer."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"answers": None}  # the game would not hear from a copy


def speaker_view(gallery: Gallery, observation: Mapping[str, Any]) -> SpeakerView:
    """The view of one observation (one row) or of a batched one (B rows)."""
    _require(observation, "previous_bytes", "speaker")
    rounds = Rounds(
        ids=_column(observation["round"]),
        images=_images(gallery, observation),
        target=_column(observation["target"]),
        domain=_column(observation["domain"]),
        mention=_column(observation["mention"]),
        previous=np.array(read_texts(observation["previous_bytes"]), object),
        keys=_column(observation["key"]),
        repetition=_repetition(observation),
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
    """Packs legal texts for a dataset's observations."""

    def __init__(self, dataset: Dataset) -> None:
        self._vocabulary, self._width = dataset.vocabulary, dataset.max_tokens
        self._token_bytes = 8 * self._width
        # Each text's padded token ids and then its UTF-8. A fixed speaker repeats itself.
        self._records: dict[str, bytes] = {}

    def pack(self, texts: Sequence[str]) -> Packed:
        """Bytes [B, MAX_TEXT_BYTES] and token ids [B, max_tokens]."""
        known, split = self._records.get, self._token_bytes
        records = [known(text) or self._record(text) for text in texts]
        table = np.array(records, f"S{split + MAX_TEXT_BYTES}")[:, None].view(np.uint8)
        return table[:, split:], table[:, :split].view(np.int64)

    def pack_one(self, text: str) -> Packed:
        """`pack` without the batch axis."""
        record, split = self._records.get(text) or self._record(text), self._token_bytes
        encoded = record[split:].ljust(MAX_TEXT_BYTES, b"\0")
        return np.frombuffer(encoded, np.uint8), np.frombuffer(record, np.int64, self._width)

    def _record(self, text: str) -> bytes:
        if len(self._records) > _MEMO_LIMIT:
            self._records.clear()
        ids = self._vocabulary.encode_one(text)[: self._width]
        tokens = struct.pack(f"{len(ids)}q", *ids).ljust(self._token_bytes, b"\0")
        record = self._records[text] = tokens + text.encode()
        return record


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
