"""The discriminator (section 5.2 and appendix A.2)."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, leaky_relu

from refgame_agents.models.layers import (
    CandidateScorer,
    Dropout,
    WordPooling,
    distinct,
    see_in_place,
    standardize,
    trim,
)
from refgame_env.game.vocabulary import PAD, UNK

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
    """Reads each word in the context of all candidates, and matches their mean to each one."""

    known: Tensor

    def __init__(self, words: int, candidates: int, features: int, size: "WordNetwork") -> None:
        super().__init__()
        self.dropout = Dropout(size.dropout)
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
        # Little in the context tells the target, and random weights would be noise to unlearn.
        nn.init.zeros_(self.mix_context.weight)
        self.scorer.project.weight.data.mul_(0.3)

    def know_only(self, tokens: Tensor) -> None:
        """From now on, hear every word that is not among `tokens` as <unk>."""
        self.known.fill_(False)
        self.known[tokens.unique()] = True
        self.known[PAD] = True

    def look(self, features: Tensor, images: Tensor) -> Scene:
        """images [B, K] are rows of features [N, D]"""
        shown, places = distinct(images)
        seen = self.dropout(embedding(shown, features).to(self.embed.weight.dtype))
        context = standardize(see_in_place(self.see_context, seen, places).relu())
        return Scene(self.mix_context(context), embedding(places, self.scorer.embed(seen)))

    def forward(self, scene: Scene, tokens: Tensor) -> Tensor:
        """tokens [B, T] -> scores [B, K]"""
        tokens = trim(tokens)
        return self.scorer.score(scene.candidates, self.pool(self._ground(scene, tokens), tokens))

    def evidence(self, scene: Scene, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Each word of [B, N] on its own: its attention energy [B, N] and its scores [B, N, K].

        An utterance's scores are its words', averaged by the softmax of their energies.
        """
        words = self._ground(scene, tokens)
        return self.pool.energies(words), words @ scene.candidates.mT

    def _ground(self, scene: Scene, tokens: Tensor) -> Tensor:
        """[B, T] -> [B, T, H]"""
        words, places = distinct(tokens.where(self.known[tokens], UNK))
        heard = standardize(leaky_relu(self.hear(self.dropout(self.embed(words)))))
        return (embedding(places, self.mix_word(heard)) + scene.context[:, None]).relu_()
