"""A listener that starts from pretrained word vectors, and adjusts those of its own words."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from refgame_env.game.vocabulary import PAD

_SHARPNESS = 15


class WordSumNet(nn.Module):
    """Each of its own words has a weight and a shift. Untrained, it changes no word.

    Args:
        words: How many words are its own.
        width: E, the width of the pretrained vectors.
    """

    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.zeros(()))
        self.log_weights = nn.Embedding.from_pretrained(
            torch.zeros(words, 1), freeze=False, padding_idx=PAD
        )
        self.shifts = nn.Parameter(torch.zeros(words, width))

    def forward(self, vectors: Tensor, tokens: Tensor, own: Tensor, pictures: Tensor) -> Tensor:
        """Scores [B, K] for pictures [B, K, E].

        tokens [B, T] are rows of the pretrained vectors [W, E]. own [B, T] are the same words as
        this network numbers them, or PAD.
        """
        weights = _SHARPNESS * (self.sharpness + self.log_weights(own).squeeze(2)).exp()
        meaning = embedding_bag(tokens, vectors, mode="sum", per_sample_weights=weights)
        meaning = meaning + embedding_bag(own, self.shifts, mode="sum", padding_idx=PAD)
        return (pictures * meaning[:, None]).sum(dim=2)
