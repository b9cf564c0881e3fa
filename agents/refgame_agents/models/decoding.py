"""The one sampler. Every speaker that generates word by word plugs a `Decoder` into it."""

import math
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_agents.models.layers import is_host
from refgame_env.game.randomness import derive, uniform
from refgame_env.game.vocabulary import EOS, PAD, SOS

_BLOCK, _MANY_WEIGHTS = 64, 2**16
_CHECKS_ON_A_GPU = 3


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

    A CPU drops the rows that have ended after each word. On a GPU that would take a host sync
    each time, so it checks only a few times, and in between goes on with them.
    """
    noise = torch.from_numpy(word_noise(keys, np.arange(max_tokens))).to(device)
    stride = 1 if is_host(device) else math.ceil(max_tokens / (_CHECKS_ON_A_GPU + 1))
    tokens = torch.full((len(keys), max_tokens), PAD, device=device)
    rows = torch.arange(len(keys), device=device)
    words = torch.full_like(rows, SOS)
    for start in range(0, max_tokens, stride):
        stretch = []
        for position in range(start, min(start + stride, max_tokens)):
            words = sample_nucleus(decoder.advance(words), top_p, noise[position][rows])
            stretch.append(words)
        tokens[rows, start : start + stride] = said = torch.stack(stretch, dim=1)
        going = (said != EOS).all(dim=1).nonzero()[:, 0]
        if len(going) == 0:
            break
        if len(going) < len(words):
            decoder.keep(going)
            rows, words = rows[going], words[going]
    return tokens.masked_fill_((tokens == EOS).cumsum(dim=1) > 0, PAD)


def word_noise(keys: NDArray[np.int64], positions: NDArray[np.int64]) -> NDArray[np.float32]:
    """[T, B, 2] a word's two draws, which depend on its row's key and its position alone.

    They are in (0, 1], so that the word found never has weight 0.
    """
    return (1 - uniform(keys[:, None], positions[:, None, None], np.arange(2))).astype(np.float32)


def draft_keys(keys: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """[B, count] a key for each of a round's drafts. The first is the round's own."""
    return np.c_[keys, derive(keys[:, None], "draft", np.arange(1, count))]


def sample_nucleus(logits: Tensor, top_p: float, noise: Tensor) -> Tensor:
    """Draw a word [B] from the smallest set of likeliest words that holds `top_p` of [B, V].

    A word is in that set when the words likelier than it hold less than `top_p`. So draw from all
    words by `noise[:, 0]`, and only where that test fails, sort to find the set and draw from it
    by `noise[:, 1]`. The result is exact.
    """
    if top_p == 0:
        return logits.argmax(dim=1)
    weights = logits.softmax(dim=1, dtype=torch.promote_types(logits.dtype, torch.float32))
    words = _draw(weights, noise[:, :1])
    if top_p == 1:
        return words[:, 0]
    # In units of the word drawn, one threshold picks out the likelier words of every row.
    drawn = weights.gather(1, words)
    likelier, mass = torch.threshold_(weights.div_(drawn), 1, 0), top_p / drawn
    outside = likelier.sum(dim=1, keepdim=True) >= mass
    if not is_host(logits.device):
        return torch.where(outside, _draw(_nucleus(likelier, mass), noise[:, 1:]), words)[:, 0]
    if len(rows := outside.nonzero()[:, 0]):
        words[rows] = _draw(_nucleus(likelier[rows], mass[rows]), noise[rows, 1:])
    return words[:, 0]


def _nucleus(weights: Tensor, mass: Tensor) -> Tensor:
    """Each row of [B, V] with only as many of its heaviest weights as reach its `mass` [B, 1]."""
    if is_host(weights.device):  # NumPy sorts ten times as fast
        ordered = torch.from_numpy(np.sort(weights.numpy())).flip(1)
    else:
        ordered = weights.sort(descending=True).values
    return weights * (weights >= ordered.gather(1, _locate(ordered.cumsum(dim=1), mass)))


def _draw(weights: Tensor, share: Tensor) -> Tensor:
    """[B, 1] where each row of [B, V] reaches a share [B, 1] of its total weight."""
    count = weights.shape[1]
    if weights.numel() < _MANY_WEIGHTS or count < _BLOCK or not is_host(weights.device):
        ends = weights.cumsum(dim=1)
        return _locate(ends, share * ends[:, -1:])
    # A running sum is serial, so find a block of words by plain sums, and then a word in it.
    rest = weights[:, count - count % _BLOCK :].sum(dim=1, keepdim=True)
    blocks = torch.cat([weights.unfold(1, _BLOCK, _BLOCK).sum(dim=2), rest], dim=1)
    ends = blocks.cumsum(dim=1)
    mass = share * ends[:, -1:]
    block = _locate(ends, mass)
    within = 1 - (ends.gather(1, block) - mass) / blocks.gather(1, block)
    places = block * _BLOCK + torch.arange(_BLOCK)
    words = places.clamp(max=count - 1)
    ends = (weights.gather(1, words) * (words == places)).cumsum(dim=1)
    return words.gather(1, _locate(ends, within.clamp(min=2**-40) * ends[:, -1:]))


def _locate(ends: Tensor, mass: Tensor) -> Tensor:
    """[B, 1] where each row's running sum reaches its `mass` [B, 1]."""
    return torch.searchsorted(ends, mass).clamp(max=ends.shape[1] - 1)
