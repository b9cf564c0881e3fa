"""Pieces that the networks share."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from refgame_env.game.vocabulary import PAD

_FEWEST_ROWS, _MOST_ROWS = 48, 256
_FEW_IDS = 32


def is_host(device: torch.device) -> bool:
    """Whether a tensor's values can be read there without waiting, as they cannot on a GPU."""
    return device.type == "cpu"


def standardize(values: Tensor) -> Tensor:
    """Zero mean and unit variance along the last axis, so no row depends on another."""
    return nn.functional.layer_norm(values, values.shape[-1:])


def trim(tokens: Tensor) -> Tensor:
    """Drop the columns of [B, T] that are padding in every row, but for the first."""
    return tokens[:, : max(1, int((tokens != PAD).any(dim=0).sum()))]


def distinct(ids: Tensor) -> tuple[Tensor, Tensor]:
    """The values [N] that occur in `ids`, and the place of each id among them.

    A batch repeats its words and pictures, so what depends on one alone is worked out once.
    """
    if ids.numel() <= _FEW_IDS or not is_host(ids.device):  # not worth a sort, or a wait
        return ids.flatten(), torch.arange(ids.numel(), device=ids.device).view_as(ids)
    return ids.unique(return_inverse=True)


def see_in_place(layer: nn.Linear, pictures: Tensor, places: Tensor) -> Tensor:
    """`layer` on each round's pictures, joined in order: [N, D] and places [B, K] -> [B, H].

    With fewer pictures than rounds, it is cheaper to work out each picture in each place once.
    """
    rounds, count = places.shape
    if len(pictures) >= rounds:
        return layer(embedding(places, pictures).flatten(1))
    parts = nn.functional.linear(pictures, layer.weight.view(-1, pictures.shape[1]))
    parts = parts.view(len(pictures), -1, count).mT.flatten(0, 1)
    return embedding(places * count + torch.arange(count).to(places), parts).sum(dim=1) + layer.bias


def in_order_of_length(
    compute: Callable[..., Sequence[Tensor]], tokens: Tensor, *columns: Tensor
) -> Sequence[Tensor]:
    """`compute(tokens, *columns)`, a few rows of like length at a time: less is padding."""
    if len(tokens) < 2 * _FEWEST_ROWS or not is_host(tokens.device):
        return compute(tokens, *columns)
    order = (tokens != PAD).sum(dim=1).argsort(stable=True)
    batches = order.split(min(max(len(tokens) // 8, _FEWEST_ROWS), _MOST_ROWS))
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


class Dropout(nn.Dropout):
    """The same, from uniform draws, which a CPU makes three times as fast as Bernoulli ones."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p):
            return values
        kept = torch.rand(values.shape, device=values.device).ge_(self.p)
        return values * kept.div_(1 - self.p).to(values.dtype)


class WordPooling(nn.Module):
    """Attention over an utterance's words."""

    def __init__(self, hidden: int, attention: int) -> None:
        super().__init__()
        self.project = nn.Linear(hidden, attention)
        self.energy = nn.Linear(attention, 1, bias=False)

    def forward(self, words: Tensor, tokens: Tensor) -> Tensor:
        """words [B, T, H] of tokens [B, T] -> [B, H]"""
        return attend(self.energies(words)[:, None], words, padding_of(tokens)).squeeze(1)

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
