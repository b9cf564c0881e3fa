"""Words and their token ids. Text is the utterance; token ids are a view of it."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
import regex  # type: ignore[import-untyped]
from numpy.typing import NDArray

PAD, UNK, SOS, EOS, NO_MENTION = range(5)
SPECIALS = ("<pad>", "<unk>", "<sos>", "<eos>", "<none>")
MAX_TEXT_BYTES = 1024
_SILENT = frozenset({PAD, SOS, EOS, NO_MENTION})

# One character, with its marks, of Chinese, Japanese, Thai, Lao, Khmer or Burmese.
_UNSPACED = regex.compile(
    r"((?!\p{M}|\p{scx=Latn})[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Line_Break=SA}]\p{M}*)"
)
_CURLY_APOSTROPHE = regex.compile(r"(?<=\w)\N{RIGHT SINGLE QUOTATION MARK}(?=\w)")


class Vocabulary:
    """The special tokens, then the words.

    Args:
        words: In the order of their ids, which start after the five special tokens'.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self.words = (*SPECIALS, *words)
        # Of the special tokens, text can spell only <unk>: a typed "<eos>" ends nothing.
        self._ids = {word: index for index, word in enumerate(self.words) if is_spoken(index)}
        self._unspaced = {index for word, index in self._ids.items() if _UNSPACED.fullmatch(word)}

    @classmethod
    def from_corpus(cls, texts: Iterable[str]) -> "Vocabulary":
        """The words of some texts, commonest first."""
        counts = count_words(texts)
        return cls(sorted(counts.keys() - SPECIALS, key=lambda word: (-counts[word], word)))

    def __len__(self) -> int:
        return len(self.words)

    def encode_one(self, text: str) -> list[int]:
        ids = []
        for chunk in text.split():
            if chunk in self._ids:
                ids.append(self._ids[chunk])
            else:
                ids.extend([self._ids.get(word, UNK) for word in tokenize(chunk)])
        return ids

    def encode(self, texts: Iterable[str], width: int | None = None) -> NDArray[np.int64]:
        """Token ids [B, width], padded with PAD. The default width fits the longest text."""
        rows = [self.encode_one(text)[:width] for text in texts]
        lengths = np.array([len(row) for row in rows], np.int64)
        tokens = np.zeros((len(rows), width or lengths.max(initial=1)), np.int64)
        tokens[np.arange(tokens.shape[1]) < lengths[:, None]] = list(chain.from_iterable(rows))
        return tokens

    def say(self, tokens: Sequence[int]) -> tuple[str, list[int]]:
        """The utterance that token ids make, and the ids of its words.

        It ends at the first EOS, or with the last word that fits in MAX_TEXT_BYTES. Special tokens
        other than UNK are skipped.
        """
        ids = list(tokens)
        if not _SILENT.isdisjoint(ids):
            ids = [t for t in (ids[: ids.index(EOS)] if EOS in ids else ids) if t not in _SILENT]
        while len((text := self._join(ids)).encode()) > MAX_TEXT_BYTES:
            ids.pop()
        return text, ids

    def decode(self, tokens: NDArray[np.integer]) -> list[str]:
        # Cutting the padding off first spares most rows the search for special tokens.
        rows = zip(tokens.tolist(), (tokens != PAD).sum(1).tolist(), strict=True)
        return [self.say(row if any(row[count:]) else row[:count])[0] for row, count in rows]

    def _join(self, ids: list[int]) -> str:
        words, unspaced = self.words, self._unspaced
        if not unspaced:
            return " ".join([words[token] for token in ids])
        gaps = ["" if a in unspaced and b in unspaced else " " for a, b in pairwise([PAD, *ids])]
        return "".join([gap + words[token] for gap, token in zip(gaps, ids, strict=True)])[1:]


def is_spoken(token: int) -> bool:
    return token not in _SILENT


def count_words(texts: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for chunk, count in Counter(chain.from_iterable(map(str.split, texts))).items():
        for word in tokenize(chunk):
            counts[word] += count
    return counts


def count_tokens(text: str) -> int:
    return sum(map(len, map(tokenize, text.split())))


@lru_cache(maxsize=2**18)
def tokenize(text: str) -> tuple[str, ...]:
    """Split text into lower-case words as the PhotoBook corpus was split.

    In a script that is written without spaces, each character is a word.
    """
    if text.isascii():
        return _split_spaced(text)
    text = _CURLY_APOSTROPHE.sub("'", unicodedata.normalize("NFC", text))
    words: list[str] = []
    for place, piece in enumerate(_UNSPACED.split(text)):
        words += [piece] if place % 2 else _split_spaced(piece)
    return tuple(words)


def _split_spaced(text: str) -> tuple[str, ...]:
    if text.isalpha() or len(text) <= 1:
        return tuple(text.lower().split())
    from nltk.tokenize import TweetTokenizer  # slow to import, and plain words do not need it

    return tuple(TweetTokenizer(preserve_case=False).tokenize(text))
