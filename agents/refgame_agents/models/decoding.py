"""The one sampler. Every speaker that generates word by word plugs a `Decoder` into it."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_env.game.randomness import derive, uniform
from refgame_env.game.vocabulary import EOS, PAD, SOS

_BLOCK, _FEW_BLOCKS, _FEW_ROWS = 64, 8, 8


class Decoder(Protocol):
    """A batch of utterances under way."""

    def advance(self, words: Tensor) -> Tensor:
        """Take each row's latest word [B], and return the logits of its next one [B, V]."""

    def keep(self, rows: Tensor) -> None:
        """Go on with these rows only."""


@torch.no_grad()
def decode(
    decoder: Decoder, keys: NDArray[np.int64], top_p: float, max_tokens: int, device: torch.device
) -> Tensor:
    """Sample an utterance for each key: tokens [B, max_tokens], padded and without EOS.

    A row's noise depends on its key and the word's position alone.
    """
    tokens = torch.full((len(keys), max_tokens), PAD, device=device)
    rows = torch.arange(len(keys), device=device)
    words = torch.full_like(rows, SOS)
    for position in range(max_tokens):
        words = sample_nucleus(decoder.advance(words), top_p, keys, position)
        going = (words != EOS).nonzero().squeeze(1)
        if len(going) == 0:
            break
        if len(going) < len(words):
            decoder.keep(going)
            rows, words, keys = rows[going], words[going], keys[going.cpu().numpy()]
        tokens[rows, position] = words
    return tokens


def draft_keys(keys: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """[B, count] a key for each of a round's drafts. The first is the round's own."""
    return np.c_[keys, derive(keys[:, None], "draft", np.arange(1, count))]


def sample_nucleus(logits: Tensor, top_p: float, keys: NDArray[np.int64], position: int) -> Tensor:
    """Draw a word [B] from the smallest set of likeliest words that holds `top_p` of [B, V].

    There is no sort. A word is in that set when the words likelier than it hold less than
    `top_p`. So draw from all words, and where the test fails draw again from the likelier ones:
    they include the whole set, which makes the result exact.
    """
    if top_p == 0:
        return logits.argmax(dim=1)
    weights = logits.softmax(dim=1, dtype=torch.promote_types(logits.dtype, torch.float32))
    words = _draw(weights, keys, position, attempt=0)
    if top_p == 1:
        return words.squeeze(1)
    prob = weights.gather(1, words)
    rows = (prob <= 1 - top_p).nonzero()[:, 0]  # a likelier word is surely in the set
    weights, prob = weights.index_select(0, rows), prob[rows]
    drawn_weight, attempt = prob, 0
    while len(rows):
        # In units of the word drawn, one threshold picks out the likelier words of every row.
        likelier = torch.threshold_(weights.div_(drawn_weight), 1, 0)
        outside = (likelier.sum(dim=1, keepdim=True) * prob >= top_p).nonzero()[:, 0]
        if len(outside) == 0:
            break
        rows, weights, attempt = rows[outside], likelier.index_select(0, outside), attempt + 1
        words[rows] = drawn = _draw(weights, keys[rows.cpu().numpy()], position, attempt)
        drawn_weight = weights.gather(1, drawn)
        prob = prob[outside] * drawn_weight
    return words.squeeze(1)


def _draw(weights: Tensor, keys: NDArray[np.int64], position: int, attempt: int) -> Tensor:
    """[B, 1] an index into each row of [B, V], in proportion to its weight."""
    # In (0, 1], so that the word found never has weight 0.
    share = torch.from_numpy(1 - uniform(keys, position, attempt)[:, None]).to(weights)
    rows, count = weights.shape
    if rows < _FEW_ROWS or count < _FEW_BLOCKS * _BLOCK:
        return _locate(weights.cumsum(dim=1), share)
    # A running sum is serial, so find a block of words by plain sums, and then a word in it.
    rest = weights[:, count - count % _BLOCK :].sum(dim=1, keepdim=True)
    blocks = torch.cat([weights.unfold(1, _BLOCK, _BLOCK).sum(dim=2), rest], dim=1)
    ends = blocks.cumsum(dim=1)
    block = _locate(ends, share)
    beyond = (ends.gather(1, block) - share * ends[:, -1:]) / blocks.gather(1, block)
    places = block * _BLOCK + torch.arange(_BLOCK, device=block.device)
    words = places.clamp(max=count - 1)
    ends = (weights.gather(1, words) * (words == places)).cumsum(dim=1)
    return words.gather(1, _locate(ends, (1 - beyond).clamp(min=2**-40)))


def _locate(ends: Tensor, share: Tensor) -> Tensor:
    """[B, 1] where each row's running sum reaches a share of its total."""
    return torch.searchsorted(ends, share * ends[:, -1:]).clamp(max=ends.shape[1] - 1)
