"""Words as bags of pieces, so that "bluish", "bluest" and "bleu" have something in common."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from refgame_env.game.vocabulary import PAD, count_words, tokenize

_PIECE_LENGTHS = (2, 3, 4)
_LETTERS_READ = 24


class Spelled(NamedTuple):
    """B utterances. Both tensors are padded with PAD."""

    words: Tensor
    """[B, T] rows of `pieces`."""
    pieces: Tensor
    """[W, P] the known pieces of each different word."""


class Speller:
    """Knows the words that `texts` use twice, and the runs of letters that three words share.

    Args:
        texts: The training utterances.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        counts = Counter[str]()
        for word, count in count_words(texts).items():
            counts.update(dict.fromkeys(_parts(word), count))
        shared = Counter(piece for word in counts for piece in _pieces(word))
        known = {piece for piece, count in shared.items() if count >= 3}
        known |= {f"<{word}>" for word, count in counts.items() if count >= 2}
        self._ids = {piece: index for index, piece in enumerate(sorted(known), PAD + 1)}

    def __len__(self) -> int:
        return len(self._ids) + 1

    def spell(self, texts: Iterable[str], device: torch.device) -> Spelled:
        rows = {"": PAD}
        words = [[rows.setdefault(word, len(rows)) for word in _words(text)] for text in texts]
        pieces = [[self._ids[p] for p in _pieces(word) if p in self._ids] for word in rows]
        return Spelled(_padded(words).to(device), _padded(pieces).to(device))


class SpelledEmbedding(nn.Module):
    """A word's vector is the scaled sum of its pieces'. Dropping pieces stands in for typos.

    Args:
        pieces: How many pieces there are, with PAD.
        width: The length of a vector.
        dropout: The share of pieces that are dropped in training.
    """

    def __init__(self, pieces: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.bag = nn.EmbeddingBag(pieces, width, mode="sum", padding_idx=PAD)
        nn.init.normal_(self.bag.weight[1:], std=0.1)

    def forward(self, said: Spelled) -> Tensor:
        """[B, T, width]"""
        different, words = said.words.unique(return_inverse=True)
        pieces = said.pieces[different]
        if self.training:
            pieces = pieces.where(torch.rand_like(pieces, dtype=torch.float32) >= self.dropout, PAD)
        sums = self.bag(pieces)
        counts = (pieces != PAD).sum(dim=1, keepdim=True).clamp(min=1)
        return nn.functional.embedding(words, sums * counts.to(sums.dtype).rsqrt())


def _words(text: str) -> list[str]:
    return [part for chunk in text.split() for word in tokenize(chunk) for part in _parts(word)]


def _parts(word: str) -> list[str]:
    return [part for part in word.split("-") if part] or [word]


def _pieces(word: str) -> list[str]:
    marked = f"<{word[:_LETTERS_READ]}>"
    runs = {marked[at : at + n] for n in _PIECE_LENGTHS for at in range(len(marked) - n + 1)}
    return sorted({f"<{word}>", *runs}) if word else []


def _padded(rows: Sequence[Sequence[int]]) -> Tensor:
    lengths = np.array([len(row) for row in rows], np.int64)
    table = np.full((len(rows), lengths.max(initial=1)), PAD)
    table[np.arange(table.shape[1]) < lengths[:, None]] = [index for row in rows for index in row]
    return torch.from_numpy(table)
