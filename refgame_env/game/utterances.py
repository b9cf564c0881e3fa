"""What a speaker says in a batch of rounds."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refgame_env.game.vocabulary import MAX_TEXT_BYTES, Vocabulary
from refgame_env.support.errors import RefgameError


class Trace(NamedTuple):
    """One round's monitoring loop: an entry for each of the S utterances planned."""

    texts: list[str]
    simulator_choices: list[int]
    h0: NDArray[np.floating]
    """[S, H] the decoder's initial state behind each utterance."""


class Utterances:
    """B texts, and optionally the trace of how each was arrived at."""

    def __init__(self, texts: Iterable[str], traces: Sequence[Trace] | None = None) -> None:
        self._texts: list[str] | None = list(texts)
        self._source: tuple[NDArray[np.integer], Vocabulary] | None = None
        self.traces = traces
        for text in self._texts:
            to_bytes(text)

    @classmethod
    def from_tokens(cls, tokens: NDArray[np.integer], vocabulary: Vocabulary) -> "Utterances":
        """Token ids [B, T], turned into text only if someone reads it."""
        utterances = cls([])
        utterances._texts, utterances._source = None, (tokens, vocabulary)
        return utterances

    def __len__(self) -> int:
        return len(self._source[0] if self._source else self.texts)

    @property
    def texts(self) -> list[str]:
        if self._texts is None:
            assert self._source
            tokens, vocabulary = self._source
            self._texts = vocabulary.decode(tokens)
        return self._texts


def to_bytes(text: str) -> bytes:
    """A legal utterance as UTF-8. Observations pad it with zero bytes to MAX_TEXT_BYTES."""
    if not isinstance(text, str):
        raise RefgameError(f"an utterance must be a string, not {type(text).__name__}")
    try:
        encoded = text.encode()
    except UnicodeEncodeError as error:
        raise RefgameError(f"an utterance must be valid Unicode: {error}") from None
    if len(encoded) > MAX_TEXT_BYTES:
        raise RefgameError(
            f"an utterance may take {MAX_TEXT_BYTES} bytes of UTF-8; this one takes {len(encoded)}"
        )
    if 0 in encoded:
        raise RefgameError("an utterance may not contain the NUL character")
    return encoded
