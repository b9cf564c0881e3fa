"""The visually conditioned language model (section 5.1 and appendix A.1)."""

from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn

from refgame_agents.models.layers import MemoryAttention, attend, standardize, trim
from refgame_agents.models.layouts import Packed, layout_for
from refgame_agents.models.wide import ContextLinear, Dropout, in_round_numbers, is_wide
from refgame_env.game.vocabulary import EOS, NO_MENTION, PAD, SOS

if TYPE_CHECKING:
    from refgame_agents.settings import WordNetwork


class Plan(NamedTuple):
    """All that the decoder is told about B rounds."""

    h0: Tensor
    """[B, H] starts both of the decoder's states. Steering changes this alone."""
    memory: Tensor
    """[B, S, A] the previous mention's words, to attend to."""
    padding: Tensor
    """[B, S] true past the previous mention's end."""

    def select(self, rows: Tensor) -> "Plan":
        return Plan(*(part[rows] for part in self))


class SpeakerNet(nn.Module):
    unspoken: Tensor

    def __init__(self, words: int, candidates: int, features: int, size: "WordNetwork") -> None:
        super().__init__()
        hidden, attention = size.hidden, size.attention
        self.dropout = Dropout(size.dropout)
        self.embed = nn.Embedding(words, size.embedding, padding_idx=PAD)
        self.see_target = nn.Linear(features, hidden)
        self.see_context = ContextLinear(candidates * features, hidden)
        self.see_both = nn.Linear(2 * hidden, hidden)
        # A BiLSTM as two LSTMs: packed sequences would forgo the CPU's fused kernel.
        self.read_forward = nn.LSTM(size.embedding, hidden, batch_first=True)
        self.read_backward = nn.LSTM(size.embedding, hidden, batch_first=True)
        self.to_h0 = nn.Linear(2 * hidden, hidden)
        self.to_memory = nn.Linear(2 * hidden, attention)
        self.decoder = nn.LSTM(size.embedding, hidden, batch_first=True)
        self.to_query = nn.Linear(hidden, attention)
        self.energy = nn.Linear(attention, 1, bias=False)
        self.to_words = nn.Linear(hidden + attention, words)
        unspoken = torch.zeros(words).index_fill(0, torch.tensor([PAD, SOS, NO_MENTION]), -1e4)
        self.register_buffer("unspoken", unspoken, persistent=False)
        self._initialize()

    @torch.no_grad()
    def _initialize(self) -> None:
        """Let the target reach the decoder from the first update: it has six layers to cross."""
        for layer in (self.see_target, self.see_both, self.to_h0):
            nn.init.kaiming_normal_(layer.weight)
        self.embed.weight.mul_(0.3)
        for lstm in (self.read_forward, self.read_backward, self.decoder):
            _, forget_gate, _, _ = lstm.get_parameter("bias_hh_l0").chunk(4)
            forget_gate.fill_(2)

    def encode(self, features: Tensor, target: Tensor, previous: Tensor) -> Plan:
        """features [B, K, D], target [B], previous [B, S] (all padding if there is none)"""
        rows = torch.arange(len(target), device=target.device)
        seen = [self.see_context(features.flatten(1)), self.see_target(features[rows, target])]
        visual = standardize(self.see_both(torch.cat(seen, dim=1).relu())).relu()

        previous = trim(previous).clone()
        previous[:, 0].masked_fill_(previous[:, 0] == PAD, NO_MENTION)
        return self._read(previous, visual)

    def _read(self, previous: Tensor, visual: Tensor) -> Plan:
        """The BiLSTM over `previous` [B, S], whose states begin as `visual` [B, H]."""
        real = previous != PAD
        layout = layout_for(real, visual)
        words = self.dropout(self.embed(layout.rows(previous))).to(visual.dtype)
        words_after = real.sum(dim=1, keepdim=True) - real.cumsum(dim=1)
        mirror = layout.padded(torch.arange(len(words), device=real.device)).gather(1, words_after)
        mirrored, last = layout.rows(mirror), mirror[:, 0]
        forward = layout.run(self.read_forward, words, visual)
        backward = layout.run(self.read_backward, words.index_select(0, mirrored), visual)
        ends = torch.cat([forward.index_select(0, last), backward.index_select(0, last)], dim=1)
        memory = self.to_memory(torch.cat([forward, backward.index_select(0, mirrored)], dim=1))
        return Plan(self.to_h0(ends).tanh(), layout.padded(memory), ~real)

    def step(self, words: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """Feed the decoder one word [B], and return its next two states, each [B, H]."""
        weights = self.decoder.all_weights[0]
        return torch.lstm_cell(self.embed(words), (hidden, cell), *weights)

    def read_out(self, plan: Plan, hidden: Tensor) -> Tensor:
        """The decoder's states [B, T, H] beside what they attend to: [B, T, H + A]."""
        mixed = (plan.memory[:, None] + self.to_query(hidden)[:, :, None]).tanh()
        attended = attend(self.energy(mixed).squeeze(-1), plan.memory, plan.padding)
        return torch.cat([hidden, attended], dim=-1)

    def logits(self, read_out: Tensor) -> Tensor:
        """[..., H + A] -> [..., V]"""
        bias = self.to_words.bias + self.unspoken
        return nn.functional.linear(self.dropout(read_out), self.to_words.weight, bias)

    def force(self, plan: Plan, tokens: Tensor) -> Tensor:
        """The logits [N, V] behind each of the N tokens of [B, T] that are not padding."""
        if is_wide(plan.h0):
            return self._force_packed(plan, tokens)
        words = self.dropout(self.embed(words_before(tokens))).to(plan.h0.dtype)
        hidden, _ = self.decoder(words, (plan.h0[None], plan.h0[None]))
        return self.logits(self.read_out(plan, hidden)[tokens != PAD])

    def _force_packed(self, plan: Plan, tokens: Tensor) -> Tensor:
        """The same with no work on padding, and in few enough shapes for oneDNN to keep kernels."""
        real = tokens != PAD
        layout = Packed(real)
        words = self.dropout(self.embed(layout.rows(words_before(tokens)))).to(plan.h0.dtype)
        states = layout.run(self.decoder, words, plan.h0)
        hidden = states.index_select(0, layout.row_of_place[real.flatten()])
        attention = MemoryAttention(plan.memory, plan.padding, real.nonzero()[:, 0])
        attended = attention(in_round_numbers(self.to_query, hidden), self.energy.weight[0])
        return in_round_numbers(self.logits, torch.cat([hidden, attended], dim=1))

    def log_probs(self, plan: Plan, tokens: Tensor) -> Tensor:
        """[B, T] each token's log-probability, and 0 for padding."""
        return log_probs_of(tokens, self.force(plan, tokens))


def words_before(tokens: Tensor) -> Tensor:
    """[B, T] what a language model reads before each of `tokens` [B, T]."""
    return nn.functional.pad(tokens[:, :-1], (1, 0), value=SOS)


def log_probs_of(tokens: Tensor, logits: Tensor) -> Tensor:
    """[B, T] from the logits [N, V] behind the N tokens that are not padding, which gets 0."""
    real = tokens != PAD
    surprisal = nn.functional.cross_entropy(logits, tokens[real], reduction="none")
    return surprisal.new_zeros(tokens.shape).masked_scatter(real, -surprisal)


def with_end(tokens: Tensor) -> Tensor:
    """[B, T] -> [B, T + 1], with EOS after each utterance's last word."""
    lengths = (tokens != PAD).sum(dim=1, keepdim=True)
    return nn.functional.pad(tokens, (0, 1)).scatter(1, lengths, EOS)
