"""The discriminator (section 5.2 and appendix A.2)."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from refgame_agents.nets.layers import CandidateScorer, WordPooling, standardize, trim
from refgame_env.vocabulary import PAD, UNK

if TYPE_CHECKING:
    from refgame_agents.settings import WordNetwork


class Scene(NamedTuple):
    """What a network makes of B rounds' pictures, whatever is said about them."""

    context: Tensor
    """[B, H]"""
    candidates: Tensor
    """[B, K, H]"""

    def select(self, rows: Tensor) -> "Scene":
        return Scene(*(part[rows] for part in self))


class ListenerNet(nn.Module):
    known: Tensor

    def __init__(self, words: int, candidates: int, features: int, size: "WordNetwork") -> None:
        super().__init__()
        self.dropout = nn.Dropout(size.dropout)
        self.embed = nn.Embedding(words, size.embedding, padding_idx=PAD)
        nn.init.uniform_(self.embed.weight[1:], -0.1, 0.1)
        self.hear = nn.Linear(size.embedding, size.hidden)
        self.see_context = nn.Linear(candidates * features, size.hidden)
        # One layer over [word; context], in two halves so that the context is projected once.
        self.mix_word = nn.Linear(size.hidden, size.hidden)
        self.mix_context = nn.Linear(size.hidden, size.hidden, bias=False)
        self.pool = WordPooling(size.hidden, size.attention)
        self.scorer = CandidateScorer(features, size.hidden)
        self.register_buffer("known", torch.ones(words, dtype=torch.bool))

    def know_only(self, tokens: Tensor) -> None:
        """From now on, hear every word that is not among `tokens` as <unk>."""
        self.known.fill_(False)
        self.known[tokens.unique()] = True
        self.known[PAD] = True

    def look(self, features: Tensor) -> Scene:
        """features [B, K, D]"""
        features = self.dropout(features)
        context = standardize(self.see_context(features.flatten(1)).relu())
        return Scene(self.mix_context(context), self.scorer.embed(features))

    def word_vectors(self, tokens: Tensor) -> Tensor:
        """[...] -> [..., H]"""
        words = self.dropout(self.embed(tokens.where(self.known[tokens], UNK)))
        return self.mix_word(standardize(nn.functional.leaky_relu(self.hear(words))))

    def forward(self, scene: Scene, tokens: Tensor) -> Tensor:
        """tokens [B, T] -> scores [B, K]"""
        tokens = trim(tokens)
        words = (self.word_vectors(tokens) + scene.context[:, None]).relu()
        return self.scorer.score(scene.candidates, self.pool(words, tokens))
