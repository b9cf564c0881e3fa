"""Texts as the fixed-width arrays that observations hold."""

from collections.abc import Iterable
from struct import pack

import numpy as np
from numpy.typing import NDArray

from refgame_env.dataset import Dataset
from refgame_env.utterances import MAX_TEXT_BYTES, to_bytes

_MEMO_LIMIT = 2**16


class Packer(dict[str, bytes]):
    """Packs texts, and remembers each one's record, since most are said again and again."""

    def __init__(self, dataset: Dataset) -> None:
        self._vocabulary = dataset.vocabulary
        self._width = dataset.max_tokens
        self._padded = np.dtype(f"S{8 * self._width + MAX_TEXT_BYTES}")
        self._record = np.dtype(
            [("tokens", np.int64, (self._width,)), ("bytes", np.uint8, (MAX_TEXT_BYTES,))]
        )

    def __missing__(self, text: str) -> bytes:
        if len(self) >= _MEMO_LIMIT:
            self.clear()
        encoded = to_bytes(text)
        ids = self._vocabulary.encode_one(text)[: self._width]
        self[text] = record = pack(f"{len(ids)}q", *ids).ljust(8 * self._width, b"\0") + encoded
        return record

    def pack(self, texts: Iterable[str]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
        """UTF-8 bytes [B, MAX_TEXT_BYTES] and token ids [B, max_tokens], padded with zeros."""
        records = np.frombuffer(np.array([self[t] for t in texts], self._padded), self._record)
        return records["bytes"], records["tokens"]
