"""A language model for pictures that it has never seen.

An LSTM that sees no picture supplies the grammar. A picture only adds to each word's logit, by how
well a pretrained image-text model finds that the word fits it. So no picture can be learned by
heart, and a word that no caption used can be said.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from refgame_agents.models.speaker import words_before
from refgame_env.game.vocabulary import EOS, PAD, SPECIALS, UNK

# People's words often fit poorly, which is mostly the image-text model's failing. Imitated, that
# would be random words. So once trained, the model shuns a content word whose fit is below a share
# of its usual one: a fit that makes "red" likely true makes "laptop" likely false.
_SHARE_OF_USUAL_FIT, _COST_OF_A_POOR_FIT = 0.75, 6.0
_CONTENT_WORD = 0.3
"""The least concreteness at which a word counts fully as one."""
_WORD_FACTS = ("counts", "usual_fits", "concreteness", "is_everyday", "is_widespread")
_PER_WORD = ("vectors", "own_embeddings", *_WORD_FACTS)


class CaptionPlan(NamedTuple):
    """All that the captioner is told about B rounds."""

    h0: Tensor
    """[B, E] the target's embedding. Steering changes this."""

    def select(self, rows: Tensor) -> "CaptionPlan":
        return CaptionPlan(self.h0[rows])


class CaptionerNet(nn.Module):
    """The network. Its buffers say what is known of each word, and are filled before training.

    Args:
        words: V, the size of its vocabulary.
        features: E, the width of the image-text model's embeddings.
        embedding: The width of a word in the LSTM.
        hidden: The width of the LSTM's state.
        dropout: The share of the LSTM's inputs and outputs that training drops.
    """

    vectors: Tensor
    """[V, E] what each word means to the image-text model, centred."""
    counts: Tensor
    """[V] in the training utterances."""
    usual_fits: Tensor
    """[V] a word's mean fit to the pictures that people say it of."""
    concreteness: Tensor
    """[V] the same, kept within 0 and 1."""
    is_everyday: Tensor
    """[V] whether it is on the list of everyday words."""
    is_widespread: Tensor
    """[V] whether it was said of several scenes. Only then has it an embedding of its own."""
    is_trained: Tensor

    def __init__(
        self, words: int, features: int, embedding: int, hidden: int, dropout: float
    ) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(words, features))
        for name in _WORD_FACTS:
            self.register_buffer(name, torch.zeros(words))
        self.register_buffer("is_trained", torch.zeros(()))
        self.dropout = nn.Dropout(dropout)
        self.embed_vector = nn.Linear(features, embedding)
        self.own_embeddings = nn.Parameter(0.1 * torch.randn(words, embedding))
        self.lstm = nn.LSTM(embedding, hidden, batch_first=True)
        self.to_words = nn.Linear(hidden, embedding)
        self.attend_to_picture = nn.Linear(hidden, 1)
        self.count_weight = nn.Parameter(torch.tensor(0.8))
        self.log_extra_counts = nn.Parameter(torch.tensor([0.0, 1.0]))  # any word; an everyday one
        self.fit_weights = nn.Parameter(torch.tensor([1.0, 0.3]))  # any fit; a positive one
        self.repeat_costs = nn.Parameter(torch.tensor([1.0, 3.0]))  # any word; a concrete one

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> "CaptionerNet":
        """The network with this `state_dict`, whatever its sizes, and no dropout."""
        words, features = weights["vectors"].shape
        embedding, hidden = weights["to_words.weight"].shape
        with torch.random.fork_rng(devices=[]):
            net = cls(words, features, embedding, hidden, dropout=0).to(weights["vectors"])
        net.load_state_dict(weights)
        return net

    def with_first_words(self, count: int) -> "CaptionerNet":
        """A copy with a smaller vocabulary."""
        weights = self.state_dict()
        return self.from_weights(weights | {name: weights[name][:count] for name in _PER_WORD})

    @property
    def is_content(self) -> Tensor:
        """[V] 0 for a word such as "the", and up to 1 for one that describes."""
        return (self.concreteness / _CONTENT_WORD).clamp(max=1)

    def encode(
        self, features: Tensor, target: Tensor, previous: Tensor | None = None
    ) -> CaptionPlan:
        """features [B, K, E] and target [B]. It reads no distractor and no previous mention."""
        return CaptionPlan(features[torch.arange(len(target)), target].to(self.vectors.dtype))

    def start(self, plan: CaptionPlan, words: int | None = None) -> "CaptionDecoder":
        return CaptionDecoder(self, plan, words)

    def fits(self, h0: Tensor) -> Tensor:
        """[B, E] -> [B, V] each word's fit, in standard deviations above the vocabulary's mean."""
        return functional.layer_norm(h0 @ self.vectors.T, self.counts.shape)

    def embeddings(self) -> Tensor:
        """[V, W] for both reading and writing."""
        shared = self.embed_vector(
            self.dropout(self.vectors.new_ones(self.vectors.shape[1])) * self.vectors
        )
        return 0.3 * shared + self.own_embeddings * self.is_widespread[:, None]

    def word_logits(self, h0: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """Two terms [B, V]: one for every position, and one for those that describe the picture."""
        fits = self.fits(h0)
        extra = self.log_extra_counts.exp()
        always = self.count_weight * (counts + extra[0] + extra[1] * self.is_everyday).log()
        ids = torch.arange(len(self.counts), device=h0.device)
        always = always.masked_fill((ids < len(SPECIALS)) & (ids != EOS), -1e4)
        shortfall = (_SHARE_OF_USUAL_FIT * self.usual_fits - fits).relu()
        cost = self.is_trained * _COST_OF_A_POOR_FIT * self.is_content.square() * shortfall
        gain = self.concreteness.sqrt()
        return always - cost, gain * (
            self.fit_weights[0] * fits + self.fit_weights[1] * fits.relu()
        )

    def repeat_cost(self, words: Tensor) -> Tensor:
        """What having said each of `words` takes from its logit."""
        return self.repeat_costs[0] + self.repeat_costs[1] * self.concreteness[words]

    def gate(self, hidden: Tensor) -> Tensor:
        """[..., H] -> [..., 1] how much the picture counts for the next word."""
        return 2 * self.attend_to_picture(hidden).sigmoid()

    def log_probs(self, plan: CaptionPlan, tokens: Tensor, counts: Tensor | None = None) -> Tensor:
        """[B, T] each token's log-probability, and 0 for padding and unknown words.

        `counts` [B, V] stand in for the words' own.
        """
        before, embeddings = words_before(tokens), self.embeddings()
        hidden = self.dropout(self.lstm(self.dropout(functional.embedding(before, embeddings)))[0])
        terms = self.word_logits(plan.h0, self.counts if counts is None else counts)
        shares = functional.pad(self.gate(hidden), (1, 0), value=1)
        logits = torch.baddbmm(self.to_words(hidden) @ embeddings.T, shares, torch.stack(terms, 1))
        said = before[:, None].expand(-1, tokens.shape[1], -1)  # [B, T, T], of which tril is past
        logits.scatter_add_(2, said, -self.repeat_cost(said).tril().to(logits.dtype))
        scored = tokens.masked_fill(tokens == UNK, PAD).flatten()
        losses = functional.cross_entropy(
            logits.flatten(0, 1), scored, ignore_index=PAD, reduction="none"
        )
        return -losses.view_as(tokens)


class CaptionDecoder:
    """Runs the captioner one word at a time.

    Args:
        net: The captioner.
        plan: The rounds to describe.
        words: It gives the logits of this many of the first words, or of all if None.
    """

    def __init__(self, net: CaptionerNet, plan: CaptionPlan, words: int | None) -> None:
        self.net, self.embeddings = net, net.embeddings()[:words]
        self.always, self.described = (t[:, :words] for t in net.word_logits(plan.h0, net.counts))
        self.hidden = self.cell = plan.h0.new_zeros(len(plan.h0), net.lstm.hidden_size)

    def advance(self, words: Tensor) -> Tensor:
        net, states = self.net, (self.hidden, self.cell)
        self.hidden, self.cell = torch.lstm_cell(
            self.embeddings[words], states, *net.lstm.all_weights[0]
        )
        cost = net.repeat_cost(words).to(self.always.dtype)
        self.always.scatter_add_(1, words[:, None], -cost[:, None])
        logits = torch.addcmul(self.always, net.gate(self.hidden), self.described)
        return torch.addmm(logits, net.to_words(self.hidden), self.embeddings.T)

    def keep(self, rows: Tensor) -> None:
        self.always, self.described = self.always[rows], self.described[rows]
        self.hidden, self.cell = self.hidden[rows], self.cell[rows]
