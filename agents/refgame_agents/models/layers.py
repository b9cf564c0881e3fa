"""Pieces that the networks share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from refgame_env.game.vocabulary import PAD

_ROWS_AT_ONCE = 128


def standardize(values: Tensor) -> Tensor:
    """Zero mean and unit variance along the last axis, so no row depends on another."""
    return nn.functional.layer_norm(values, values.shape[-1:])


def trim(tokens: Tensor) -> Tensor:
    """Drop the columns of [B, T] that are padding in every row, but for the first."""
    return tokens[:, : max(1, int((tokens != PAD).any(dim=0).sum()))]


def in_order_of_length(
    compute: Callable[..., Sequence[Tensor]], tokens: Tensor, *columns: Tensor
) -> Sequence[Tensor]:
    """`compute(tokens, *columns)`, a few rows of like length at a time: less is padding."""
    if len(tokens) <= _ROWS_AT_ONCE:
        return compute(tokens, *columns)
    order = (tokens != PAD).sum(dim=1).argsort(stable=True)
    batches = order.split(_ROWS_AT_ONCE)
    results = [compute(*(column[rows] for column in (tokens, *columns))) for rows in batches]
    return [torch.cat(parts)[order.argsort()] for parts in zip(*results, strict=True)]


def padding_of(tokens: Tensor) -> Tensor:
    """Where [..., T] is padding, except at the start: attention needs something to attend to."""
    padding = tokens == PAD
    padding[..., 0] = False
    return padding


def attend(energies: Tensor, values: Tensor, padding: Tensor) -> Tensor:
    """Average values [B, S, H] by the softmax of energies [B, Q, S], giving [B, Q, H]."""
    weights = energies.masked_fill(padding[:, None], -torch.inf).softmax(dim=-1)
    return weights @ values


def attend_to_real(energies: Tensor, values: Tensor, entries: Tensor, real: Tensor) -> Tensor:
    """[B, H] attention with no work on padding.

    `energies` [N] and `values[entries]` [N, H] have a row for each true of `real` [B, S].
    """
    weights = energies.new_full(real.shape, -torch.inf).masked_scatter(real, energies).softmax(1)
    lengths = real.sum(dim=1)
    return nn.functional.embedding_bag(
        entries,
        values,
        lengths.cumsum(dim=0) - lengths,
        mode="sum",
        per_sample_weights=weights.masked_select(real).to(values.dtype),
    )


class MemoryAttention:
    """Additive attention to `memory` [B, S, A], with no work on padding.

    Each of N queries reads the memory of the round that `rounds` [N] names.
    """

    def __init__(self, memory: Tensor, padding: Tensor, rounds: Tensor) -> None:
        self.words, self.real = memory.flatten(0, 1), ~padding.index_select(0, rounds)
        self.owners, places = self.real.nonzero(as_tuple=True)
        self.entries = rounds[self.owners] * padding.shape[1] + places

    def __call__(self, queries: Tensor, energy: Tensor) -> Tensor:
        """queries [N, A] and the weights `energy` [A] -> [N, A]"""
        mixed = queries.index_select(0, self.owners)
        mixed += self.words.index_select(0, self.entries)
        energies = (mixed.tanh_() * energy.to(mixed.dtype)).sum(dim=1)
        return attend_to_real(energies, self.words, self.entries, self.real)


class WordPooling(nn.Module):
    """Attention over an utterance's words."""

    def __init__(self, hidden: int, attention: int) -> None:
        super().__init__()
        self.project = nn.Linear(hidden, attention)
        self.energy = nn.Linear(attention, 1, bias=False)

    def forward(self, words: Tensor, tokens: Tensor) -> Tensor:
        """words [B, T, H] of tokens [B, T] -> [B, H]"""
        return attend(self.energies(words)[:, None], words, padding_of(tokens)).squeeze(1)

    def over_real(self, words: Tensor, real: Tensor) -> Tensor:
        """The same for words [N, H] that stand where `real` [B, T] is true."""
        entries = torch.arange(len(words), device=real.device)
        return attend_to_real(self.energies(words), words, entries, real)

    def energies(self, words: Tensor) -> Tensor:
        """[..., H] -> [...]"""
        return self.energy(standardize(self.project(words).relu())).squeeze(-1)


class CandidateScorer(nn.Module):
    """Compares a meaning with each candidate by a dot product."""

    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.project = nn.Linear(features, hidden)

    def embed(self, features: Tensor) -> Tensor:
        """[..., D] -> [..., H]"""
        return standardize(self.project(features).relu()) * self.project.out_features**-0.5

    @staticmethod
    def score(candidates: Tensor, meaning: Tensor) -> Tensor:
        """[B, K, H] and [B, H] -> [B, K]"""
        return (candidates * meaning[:, None]).sum(dim=-1)
