"""Words and their token ids. Text is the utterance; token ids are a view of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, takewhile

import numpy as np
from numpy.typing import NDArray

PAD, UNK, SOS, EOS, NO_MENTION = range(5)
SPECIALS = ("<pad>", "<unk>", "<sos>", "<eos>", "<none>")


class Vocabulary:
    """The special tokens, then the words."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = (*SPECIALS, *words)
        # Of the special tokens, text can spell only <unk>: a typed "<eos>" ends nothing.
        self._ids = {word: index for index, word in enumerate(self.words) if is_spoken(index)}

    @classmethod
    def from_corpus(cls, texts: Iterable[str]) -> "Vocabulary":
        """The words of texts that are already tokenised with spaces, commonest first."""
        counts = Counter(" ".join(texts).split())
        return cls(sorted(counts.keys() - SPECIALS, key=lambda word: (-counts[word], word)))

    def __len__(self) -> int:
        return len(self.words)

    def encode_one(self, text: str) -> list[int]:
        ids = []
        for chunk in text.split():
            if chunk in self._ids:
                ids.append(self._ids[chunk])
            else:
                ids.extend(self._ids.get(word, UNK) for word in tokenize(chunk))
        return ids

    def encode(self, texts: Iterable[str], width: int | None = None) -> NDArray[np.int64]:
        """Token ids [B, width], padded with PAD. The default width fits the longest text."""
        rows = [self.encode_one(text)[:width] for text in texts]
        lengths = np.array([len(row) for row in rows], np.int64)
        tokens = np.zeros((len(rows), width or lengths.max(initial=1)), np.int64)
        tokens[np.arange(tokens.shape[1]) < lengths[:, None]] = list(chain.from_iterable(rows))
        return tokens

    def decode_one(self, tokens: Sequence[int]) -> str:
        """The words before the first EOS, skipping the special tokens other than UNK."""
        before_end = takewhile(EOS.__ne__, tokens)
        return " ".join([self.words[token] for token in before_end if is_spoken(token)])

    def decode(self, tokens: NDArray[np.integer]) -> list[str]:
        return [self.decode_one(row) for row in tokens.tolist()]


def is_spoken(token: int) -> bool:
    return token > NO_MENTION or token == UNK


@lru_cache(maxsize=2**16)
def tokenize(text: str) -> tuple[str, ...]:
    """Split text into lower-case words as the PhotoBook corpus was split."""
    if text.isalpha():
        return (text.lower(),)
    from nltk.tokenize import TweetTokenizer  # slow to import, and plain words do not need it

    return tuple(TweetTokenizer(preserve_case=False).tokenize(text))
