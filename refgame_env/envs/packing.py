"""Texts as observations hold them: UTF-8 bytes and token ids, each padded with zeros.

On the way there a text is a record: one byte string of its padded token ids, then its UTF-8.
"""

import struct
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from refgame_env.data.dataset import Dataset
from refgame_env.game.utterances import to_bytes
from refgame_env.game.vocabulary import MAX_TEXT_BYTES

Packed = tuple[NDArray[np.uint8], NDArray[np.int64]]

_MEMO_LIMIT = 2**16


class Packer:
    def __init__(self, dataset: Dataset) -> None:
        self._vocabulary = dataset.vocabulary
        self._width = dataset.max_tokens
        self._memo: dict[str, bytes] = {}  # a fixed speaker says the same things on every pass

    def pack(self, texts: Sequence[str]) -> Packed:
        """Bytes [B, MAX_TEXT_BYTES] and token ids [B, max_tokens]."""
        if len(self._memo) > _MEMO_LIMIT:
            self._memo.clear()
        memo = self._memo
        return self.unfold([memo.get(t) or memo.setdefault(t, self.record(t)) for t in texts])

    def pack_text(self, text: str) -> Packed:
        """Bytes [MAX_TEXT_BYTES] and token ids [max_tokens]."""
        return self._pack_one(text, self._vocabulary.encode_one(text))

    def pack_tokens(self, ids: list[int]) -> Packed:
        """`pack_text` of what the ids decode to, without the trip from text back to ids."""
        return self._pack_one(*self._vocabulary.say(ids))

    def record(self, text: str) -> bytes:
        return self._padded(self._vocabulary.encode_one(text)) + to_bytes(text)

    def unfold(self, records: Sequence[bytes] | NDArray[np.bytes_]) -> Packed:
        split = 8 * self._width
        table = np.array(records, f"S{split + MAX_TEXT_BYTES}")[:, None].view(np.uint8)
        return table[:, split:], table[:, :split].view(np.int64)

    def _pack_one(self, text: str, ids: list[int]) -> Packed:
        encoded = to_bytes(text).ljust(MAX_TEXT_BYTES, b"\0")
        return np.frombuffer(encoded, np.uint8), np.frombuffer(self._padded(ids), np.int64)

    def _padded(self, ids: list[int]) -> bytes:
        ids = ids[: self._width]
        return struct.pack(f"{len(ids)}q", *ids).ljust(8 * self._width, b"\0")


@lru_cache(maxsize=8)
def previous_records(dataset: Dataset, split: str) -> tuple[NDArray[np.bytes_], NDArray[np.int64]]:
    """The records of a split's distinct previous mentions, and each round's row among them."""
    rows: dict[str, int] = {}
    texts = np.where(dataset.round_splits == split, dataset.rounds.previous, "")
    index = np.array([rows.setdefault(text, len(rows)) for text in texts])
    return np.array(list(map(Packer(dataset).record, rows))), index
