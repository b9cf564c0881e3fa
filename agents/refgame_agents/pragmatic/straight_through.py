"""Straight-through Gumbel-softmax: listeners hear whole tokens, and speakers get gradients."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

_NOISE_DRAWS = 2**22


class GumbelNoise:
    """Random windows on one long run of noise: fresh draws would cost more than the network."""

    def __init__(self, width: int, device: torch.device) -> None:
        exponential = torch.empty(_NOISE_DRAWS + width, device=device).exponential_()
        self._windows = exponential.clamp_(min=1e-12).log_().neg_().unfold(0, width, 1)

    def __call__(self, rows: int) -> Tensor:
        """[rows, width]"""
        starts = torch.randint(_NOISE_DRAWS, (rows,)).tolist()
        return torch.stack([self._windows[start] for start in starts])


def relax(noisy_logits: Tensor, temperature: float, limit: float) -> Tensor:
    """[B, V] the softmax, which hands back a gradient no longer than `limit` for each row.

    A confident listener's few large gradients would otherwise drown the rest of a batch.
    """

    def clip(gradient: Tensor) -> Tensor:
        return gradient * (limit / gradient.norm(dim=1, keepdim=True)).clamp(max=1)

    noisy_logits.register_hook(clip)
    return (noisy_logits / temperature).softmax(dim=1)


class RelaxedUtterances(NamedTuple):
    """B sampled utterances, and the relaxed samples behind their N tokens."""

    tokens: Tensor
    """[B, T], closed and padded with the end token."""
    places: tuple[Tensor, Tensor]
    """The row [N] and the position [N] of each token that was sampled."""
    relaxed: Tensor
    """[N, V]"""

    def embed(self, table: Tensor) -> Tensor:
        """[B, T, E] the tokens' rows of a frozen table [V, E], with a gradient to the speaker."""
        sampled = _Lookup.apply(self.relaxed, self.tokens[self.places], table)
        return table[self.tokens].index_put(self.places, sampled)


class _Lookup(torch.autograd.Function):
    """`(one_hot + relaxed - relaxed.detach()) @ table`, without making any of those arrays."""

    @staticmethod
    def forward(context: Any, relaxed: Tensor, tokens: Tensor, table: Tensor) -> Tensor:
        context.table = table
        return table[tokens]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient @ context.table.T, None, None
