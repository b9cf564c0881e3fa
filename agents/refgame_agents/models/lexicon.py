"""An ensemble of small text-only listeners, each no more than a table of what words point to."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from refgame_agents.models.layers import padding_of, trim


class Lexicon(NamedTuple):
    """For each of M members: how loud each word is, and how well it fits each picture.

    A member scores a picture by the fits of an utterance's words, averaged by their loudness.
    Two running sums therefore give the scores of any prefix.
    """

    loudness: Tensor
    """[V, M] positive."""
    fit: Tensor
    """[V, N, M]"""

    def scores(self, tokens: Tensor, images: Tensor) -> Tensor:
        """tokens [B, T] and images [B, K] -> [B, K, M]"""
        loudness = self.loudness[tokens].masked_fill(padding_of(tokens)[..., None], 0)
        fit = self.fit[tokens[:, :, None], images[:, None]]
        return (loudness[:, :, None] * fit).sum(dim=1) / loudness.sum(dim=1)[:, None]


class LexiconNet(nn.Module):
    """A lexicon in low rank, so that what is learned of one picture carries to similar ones."""

    def __init__(self, words: int, features: int, members: int, width: int) -> None:
        super().__init__()
        self.members = members
        # A word departs from `any_word` only as far as there is evidence about it.
        self.meanings = nn.Parameter(torch.randn(words, members, width) * 0.01)
        self.any_word = nn.Parameter(torch.zeros(members, width))
        self.energies = nn.Parameter(torch.zeros(words, members))
        self.see = nn.Linear(features, members * width)

    def forward(self, features: Tensor, tokens: Tensor, images: Tensor) -> Tensor:
        """All pictures' features [N, D], tokens [B, T] and images [B, K] -> scores [B, K, M]"""
        tokens = trim(tokens)
        energies = nn.functional.embedding(tokens, self.energies)
        weights = energies.masked_fill(padding_of(tokens)[..., None], -torch.inf).softmax(dim=1)
        rows = tokens[..., None] * self.members + torch.arange(self.members, device=tokens.device)
        meaning = nn.functional.embedding_bag(
            rows.mT.flatten(0, 1),
            self.meanings.flatten(0, 1),
            per_sample_weights=weights.mT.flatten(0, 1),
            mode="sum",
        ).unflatten(0, (-1, self.members))
        shown, place = images.unique(return_inverse=True)
        scores = torch.einsum("bmw,nmw->bnm", meaning + self.any_word, self._see(features[shown]))
        return scores.gather(1, place[..., None].expand(-1, -1, self.members))

    def lexicon(self, features: Tensor) -> Lexicon:
        fit = torch.einsum("vmw,nmw->vnm", self.meanings + self.any_word, self._see(features))
        return Lexicon(self.energies.exp(), fit.contiguous())

    def _see(self, features: Tensor) -> Tensor:
        return self.see(features).unflatten(1, (self.members, -1))
