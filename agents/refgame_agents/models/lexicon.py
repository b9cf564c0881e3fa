"""An ensemble of small text-only listeners, each no more than a table of what words point to."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from refgame_agents.models.layers import padding_of, trim

_PICTURES_AT_ONCE = 256


class _JoinedPictures:
    """Several tables [N, M, W] read as one, side by side, without a copy of every picture."""

    def __init__(self, tables: Sequence["Tensor | _JoinedPictures"]) -> None:
        self._tables = tables

    def __getitem__(self, images: Tensor) -> Tensor:
        return torch.cat([table[images] for table in self._tables], dim=-2)


class Lexicon(NamedTuple):
    """For each of M members: each word's weight, and how well the word fits each picture.

    A member scores a picture by the weighted mean of the fits of an utterance's words. Two
    running sums therefore give the scores of any prefix. A fit is the product of a word's vector
    and a picture's, and is computed only for the pictures at hand.
    """

    weights: Tensor
    """[V, M] not negative."""
    words: Tensor
    """[V, M, W]"""
    pictures: Tensor | _JoinedPictures
    """[N, M, W]"""
    prior_weight: float = 0
    """Added to the sum of the weights, so that more words make a member surer."""

    @classmethod
    def join(cls, lexicons: Sequence["Lexicon"]) -> "Lexicon":
        """All their members, with the first one's `prior_weight`."""
        weights, words, pictures, priors = zip(*lexicons, strict=True)
        return cls(torch.cat(weights, 1), torch.cat(words, 1), _JoinedPictures(pictures), priors[0])

    def fits(self, images: Tensor) -> Tensor:
        """images [U] -> [U, V, M]"""
        fits = self.words.new_empty(len(images), *self.weights.shape)
        # In parts, because einsum's result has another layout, and would double the memory.
        for start in range(0, len(images), _PICTURES_AT_ONCE):
            part = slice(start, start + _PICTURES_AT_ONCE)
            fits[part] = torch.einsum("umw,vmw->uvm", self.pictures[images[part]], self.words)
        return fits

    def scores(self, tokens: Tensor, images: Tensor) -> Tensor:
        """tokens [B, T] and images [B, K] -> [B, K, M]"""
        weights = self.weights[tokens].masked_fill(padding_of(tokens)[..., None], 0)
        shares = weights / (self.prior_weight + weights.sum(dim=1, keepdim=True))
        meaning = (shares[..., None] * self.words[tokens]).sum(dim=1)
        return (meaning[:, None] * self.pictures[images]).sum(dim=3)


class LexiconNet(nn.Module):
    """A lexicon to learn, in low rank so that what is learned of a picture carries to like ones.

    Args:
        words: V, how many of the commonest words it has.
        features: D, the width of a picture's features.
        members: M, the size of the ensemble.
        width: W, the width of a word's vector.
    """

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
        seen = nn.functional.embedding(place, self.see(features[shown]))
        return (seen.unflatten(2, (self.members, -1)) * (meaning + self.any_word)[:, None]).sum(3)

    def lexicon(self, features: Tensor, dtype: torch.dtype) -> Lexicon:
        """With every picture's features [N, D]."""
        pictures = self.see(features).unflatten(1, (self.members, -1))
        weights, words = self.energies.exp(), self.meanings + self.any_word
        return Lexicon(weights.to(dtype), words.to(dtype), pictures.to(dtype))
