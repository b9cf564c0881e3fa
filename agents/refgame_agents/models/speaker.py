"""The visually conditioned language model (section 5.1 and appendix A.1)."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from refgame_agents.models.layers import Dropout, attend, in_order_of_length, standardize, trim
from refgame_env.game.vocabulary import EOS, NO_MENTION, PAD, SOS

NEVER = -1e4
"""The logit of a word that is not said. It is finite, so that logits can be subtracted."""


class LstmPlan(NamedTuple):
    """All that the decoder is told about B rounds."""

    h0: Tensor
    """[B, H] starts both of the decoder's states. Steering changes this alone."""
    memory: Tensor
    """[B, S, A] the previous mention's words, to attend to."""
    padding: Tensor
    """[B, S] true past the previous mention's end."""

    def select(self, rows: Tensor) -> "LstmPlan":
        return LstmPlan(*(part[rows] for part in self))


class SpeakerNet(nn.Module):
    """A BiLSTM reads the previous mention, starting from what is seen. An LSTM then speaks.

    It reads all `words`, and says only the first `spoken_words`, which are the commonest.
    """

    unspoken: Tensor

    def __init__(
        self,
        spoken_words: int,
        words: int,
        candidates: int,
        features: int,
        embedding: int,
        hidden: int,
        attention: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.embed = nn.Embedding(words, embedding, padding_idx=PAD)
        self.see_target = nn.Linear(features, hidden)
        self.see_context = nn.Linear(candidates * features, hidden)
        self.see_both = nn.Linear(2 * hidden, hidden)
        # A BiLSTM as two LSTMs: packed sequences would forgo the CPU's fused kernel.
        self.read_forward = nn.LSTM(embedding, hidden, batch_first=True)
        self.read_backward = nn.LSTM(embedding, hidden, batch_first=True)
        self.to_h0 = nn.Linear(2 * hidden, hidden)
        self.to_memory = nn.Linear(2 * hidden, attention)
        self.decoder = nn.LSTM(embedding, hidden, batch_first=True)
        self.to_query = nn.Linear(hidden, attention)
        self.energy = nn.Linear(attention, 1, bias=False)
        self.to_words = nn.Linear(hidden + attention, spoken_words)
        unspoken = torch.zeros(spoken_words)
        unspoken[[PAD, SOS, NO_MENTION]] = NEVER
        self.register_buffer("unspoken", unspoken, persistent=False)
        self._initialize()

    @torch.no_grad()
    def _initialize(self) -> None:
        """Let the target reach the decoder from the first update: it has six layers to cross."""
        for layer in (self.see_target, self.see_both, self.to_h0):
            nn.init.kaiming_normal_(layer.weight)
        self.embed.weight.mul_(0.3)
        self.embed.weight[SOS] *= 12  # or a steered h0 would drown it out, and often end at once
        for lstm in (self.read_forward, self.read_backward, self.decoder):
            _, forget_gate, _, _ = lstm.get_parameter("bias_hh_l0").chunk(4)
            forget_gate.fill_(2)

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> "SpeakerNet":
        """The network with this `state_dict`, whatever its sizes, and no dropout."""
        words, embedding = weights["embed.weight"].shape
        attention, hidden = weights["to_query.weight"].shape
        features = weights["see_target.weight"].shape[1]
        candidates = weights["see_context.weight"].shape[1] // features
        counts = len(weights["to_words.bias"]), words, candidates, features
        with torch.random.fork_rng(devices=[]):
            net = cls(*counts, embedding, hidden, attention, dropout=0)
        net.load_state_dict(weights)
        return net

    def encode(self, features: Tensor, target: Tensor, previous: Tensor) -> LstmPlan:
        """features [B, K, D], target [B], previous [B, S] (all padding if there is none)"""
        rows = torch.arange(len(target), device=target.device)
        seen = [self.see_context(features.flatten(1)), self.see_target(features[rows, target])]
        visual = standardize(self.see_both(torch.cat(seen, dim=1).relu())).relu()
        previous = trim(previous)

        def read(part: Tensor, visual: Tensor) -> list[Tensor]:
            h0, memory, padding = self._read(part, visual)
            short = previous.shape[1] - padding.shape[1]
            return [h0, pad(memory, (0, 0, 0, short)), pad(padding, (0, short), value=True)]

        return LstmPlan(*in_order_of_length(read, previous, visual))

    def _read(self, previous: Tensor, visual: Tensor) -> LstmPlan:
        """previous [B, S], starting from visual [B, H]"""
        previous, rows = trim(previous).clone(), torch.arange(len(visual), device=visual.device)
        previous[:, 0].masked_fill_(previous[:, 0] == PAD, NO_MENTION)
        real = previous != PAD
        mirror = (real.sum(dim=1, keepdim=True) - real.cumsum(dim=1))[..., None]

        def backwards(values: Tensor) -> Tensor:
            return values.gather(1, mirror.expand_as(values))

        words = self.dropout(self.embed(previous)).to(visual.dtype)
        start = visual[None], visual[None]
        forward, _ = self.read_forward(words, start)
        backward = backwards(self.read_backward(backwards(words), start)[0])
        ends = torch.cat([forward[rows, mirror[:, 0, 0]], backward[:, 0]], dim=1)
        memory = self.to_memory(torch.cat([forward, backward], dim=2))
        return LstmPlan(self.to_h0(ends).tanh(), memory, ~real)

    def start(self, plan: LstmPlan) -> "LstmDecoder":
        return LstmDecoder(self, plan)

    def read_out(self, plan: LstmPlan, hidden: Tensor) -> Tensor:
        """The decoder's states [B, T, H] beside what they attend to: [B, T, H + A]."""
        queries = self.to_query(hidden)[:, :, None]
        energies = additive_energies(plan.memory[:, None], queries, self.energy.weight[0])
        attended = attend(energies, plan.memory, plan.padding)
        return torch.cat([hidden, attended], dim=-1)

    def logits(self, read_out: Tensor) -> Tensor:
        """[..., H + A] -> [..., V], for the spoken words"""
        bias = self.to_words.bias + self.unspoken
        return nn.functional.linear(self.dropout(read_out), self.to_words.weight, bias)

    def force(self, plan: LstmPlan, tokens: Tensor) -> Tensor:
        """The read-out [B, T, H + A] behind each of `tokens` [B, T]."""
        words = self.dropout(self.embed(words_before(tokens))).to(plan.h0.dtype)
        hidden, _ = self.decoder(words, (plan.h0[None], plan.h0[None]))
        return self.read_out(plan, hidden)

    def log_probs(self, plan: LstmPlan, tokens: Tensor) -> Tensor:
        """[B, T] each token's log-probability, and 0 for padding and words that it never says."""
        scored = tokens.masked_fill(tokens >= self.to_words.out_features, PAD)
        return log_probs_of(scored, self.logits(self.force(plan, tokens)[scored != PAD]))


class LstmDecoder:
    """Runs `net` one word at a time from `plan`. It follows updates, and has gradients."""

    def __init__(self, net: SpeakerNet, plan: LstmPlan) -> None:
        self.net, self.plan = net, plan
        self.hidden = self.cell = plan.h0

    def advance(self, words: Tensor) -> Tensor:
        states, weights = (self.hidden, self.cell), self.net.decoder.all_weights[0]
        self.hidden, self.cell = torch.lstm_cell(self.net.embed(words), states, *weights)
        return self.net.logits(self.read_out())

    def read_out(self) -> Tensor:
        return self.net.read_out(self.plan, self.hidden[:, None]).squeeze(1)

    def keep(self, rows: Tensor) -> None:
        self.plan = self.plan.select(rows)
        self.hidden, self.cell = self.hidden[rows], self.cell[rows]


def additive_energies(memory: Tensor, queries: Tensor, weight: Tensor) -> Tensor:
    """`(memory + queries).tanh() @ weight`, but for a constant that a softmax ignores.

    tanh(x) is 2 sigmoid(2x) - 1, and on AMD processors torch's sigmoid is ten times as fast.
    """
    return (2 * memory + 2 * queries).sigmoid_() @ (2 * weight)


def words_before(tokens: Tensor) -> Tensor:
    """[B, T] what a language model reads before each of `tokens` [B, T]."""
    return pad(tokens[:, :-1], (1, 0), value=SOS)


def log_probs_of(tokens: Tensor, logits: Tensor) -> Tensor:
    """[B, T] from the logits [N, V] behind the N tokens that are not padding, which gets 0."""
    real = tokens != PAD
    surprisal = nn.functional.cross_entropy(logits, tokens[real], reduction="none")
    return surprisal.new_zeros(tokens.shape).masked_scatter(real, -surprisal)


def with_end(tokens: Tensor) -> Tensor:
    """[B, T] -> [B, T + 1], with EOS after each utterance's last word."""
    lengths = (tokens != PAD).sum(dim=1, keepdim=True)
    return pad(tokens, (0, 1)).scatter(1, lengths, EOS)
