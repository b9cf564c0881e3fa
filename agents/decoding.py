"""The one sampler. Every speaker that generates word by word plugs a `Decoder` into it."""

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from refgame_env.randomness import uniform
from refgame_env.vocabulary import EOS, PAD, SOS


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


def sample_nucleus(logits: Tensor, top_p: float, keys: NDArray[np.int64], position: int) -> Tensor:
    """Draw a word [B] from the smallest set of likeliest words that holds `top_p` of [B, V].

    There is no sort. A word is in that set when the words likelier than it hold less than
    `top_p`. So draw from all words, and where the test fails draw again from the likelier ones:
    they include the whole set, which makes the result exact.
    """
    if top_p == 0:
        return logits.argmax(dim=1)
    probs = logits.softmax(dim=1, dtype=torch.promote_types(logits.dtype, torch.float32))
    words = torch.empty(len(probs), dtype=torch.long, device=probs.device)
    rows = torch.arange(len(probs), device=probs.device)
    attempt = 0
    while len(rows):
        noise = torch.from_numpy(uniform(keys[rows.cpu().numpy()], position, attempt))
        cumulative = probs.cumsum(dim=1)
        # In (0, total], so that the word found never has probability 0.
        point = (1 - noise[:, None]).to(probs) * cumulative[:, -1:]
        drawn = torch.searchsorted(cumulative, point).clamp(max=probs.shape[1] - 1)
        words[rows] = drawn.squeeze(1)
        if top_p == 1:
            break
        drawn_prob = probs.gather(1, drawn)
        doubtful = drawn_prob.squeeze(1) <= 1 - top_p
        rows, probs = rows[doubtful], probs[doubtful]
        probs *= probs > drawn_prob[doubtful]
        outside = probs.sum(dim=1) >= top_p
        rows, probs = rows[outside], probs[outside]
        attempt += 1
    return words
