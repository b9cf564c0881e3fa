"""A listener's network that compares the candidates with each other, in any order and number."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, embedding, gelu

from refgame_agents.models.layers import padding_of, trim
from refgame_agents.models.spelling import Spelled, SpelledEmbedding

if TYPE_CHECKING:
    from refgame_agents.settings import ContextualNetwork

_RIVALS = 5
"""A candidate is compared with at most this many others: those that fit the words best."""
_LEAST_DISTANCE = 0.05
_FEATURE_NOISE = 0.05


class Reading(NamedTuple):
    """What the network makes of B rounds."""

    scores: Tensor
    """[B, K] a logit for each candidate."""
    utterances: Tensor
    """[B, 2H] the kind of thing that each describes, and how it relates that to the others."""
    candidates: Tensor
    """[B, K, 2H] each on its own and beside its rivals, in the space of `utterances`."""


class ContextualNet(nn.Module):
    """A candidate's score is its fit to the words, plus how it fares against each rival.

    Args:
        pieces: How many pieces words are spelled with.
        features: The width of a candidate's features, each of about unit variance.
        size: The widths and the dropout.
    """

    def __init__(self, pieces: int, features: int, size: "ContextualNetwork") -> None:
        super().__init__()
        hidden, self.dropout = size.hidden, size.dropout
        self.embed = SpelledEmbedding(pieces, size.embedding, size.dropout / 2)
        self.read = nn.LSTM(size.embedding, hidden, batch_first=True)
        self.skip = nn.Linear(size.embedding, hidden)
        self.to_meaning = nn.Linear(hidden, 3 * hidden)
        self.see = nn.Sequential(
            nn.Linear(features, hidden), nn.GELU(), nn.Linear(hidden, hidden), nn.GELU()
        )
        self.to_roles = nn.Linear(hidden, 3 * hidden)
        self.see_direction = nn.Linear(features, hidden, bias=False)
        self.see_distance = nn.Linear(1, hidden, bias=False)
        self.to_contrast = nn.Linear(hidden, hidden)
        self.see_beliefs = nn.Linear(2, hidden)
        self.to_advantage = nn.Linear(hidden, 1, bias=False)

    def forward(self, features: Tensor, said: Spelled) -> Reading:
        """features [B, K, D]"""
        if self.training:
            features = features + _FEATURE_NOISE * torch.randn_like(features)
        kind, relation, bias = self._meaning(said)[:, None].chunk(3, dim=-1)  # each [B, 1, H]
        alone, as_subject, as_rival = self.to_roles(self.see(features)).chunk(3, dim=-1)
        fit = (alone * kind).sum(dim=-1)
        rivals = _best_rivals(fit)

        def of_rivals(values: Tensor) -> Tensor:
            """[B, K, X] -> [B, K, R, X]"""
            return embedding(rivals, values.flatten(0, 1))

        # Direction apart from distance, so that "darker" means the same however small the gap.
        gaps = features[:, :, None] - of_rivals(features)
        distance = gaps.square().mean(dim=-1, keepdim=True).sqrt() + _LEAST_DISTANCE
        position = self.see_direction(features)
        direction = (position[:, :, None] - of_rivals(position)) / distance
        pairs = as_subject[:, :, None] + of_rivals(as_rival)
        contrast = self.to_contrast(gelu(pairs + direction + self.see_distance(distance.log())))

        belief = fit.softmax(dim=1)[..., None]
        beliefs = torch.cat(torch.broadcast_tensors(belief[:, :, None], of_rivals(belief)), dim=-1)
        match = contrast * relation[:, None]
        advantage = self.to_advantage(gelu(match + bias[:, None] + self.see_beliefs(beliefs)))
        return Reading(
            scores=fit + 2 * (advantage + match).mean(dim=(2, 3)),
            utterances=torch.cat([kind, relation], dim=-1).squeeze(1),
            candidates=torch.cat([alone, contrast.mean(dim=2) / 4], dim=-1),
        )

    def _meaning(self, said: Spelled) -> Tensor:
        """[B, 3H] from the largest value that each unit takes over the words."""
        words = trim(said.words)
        heard = dropout(self.embed(said._replace(words=words)), self.dropout, self.training)
        states = self.read(heard)[0] + self.skip(heard)
        pooled = states.masked_fill(padding_of(words)[..., None], -torch.inf).amax(dim=1)
        return self.to_meaning(dropout(pooled, self.dropout, self.training))


def _best_rivals(fit: Tensor) -> Tensor:
    """[B, K] -> [B, K, R] each candidate's best-fitting others, as rows of all B * K."""
    rounds, count = fit.shape
    itself = torch.eye(count, dtype=torch.bool, device=fit.device)
    places = fit[:, None].masked_fill(itself, -torch.inf).topk(min(_RIVALS, count - 1)).indices
    return places + count * torch.arange(rounds, device=fit.device)[:, None, None]
