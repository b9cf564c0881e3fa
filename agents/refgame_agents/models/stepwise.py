"""The frozen speaker's fast decoder. `LstmDecoder` is its plain twin.

Steering spends nearly all its time here, so this is the one place that trades clarity for speed.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from refgame_agents.models.speaker import LstmPlan, SpeakerNet

_MANY_PRODUCTS = 2**22
"""Below this, converting to and from oneDNN's layout costs more than it saves."""


class FrozenDecoder:
    """Gives the logits of the first `words` words, or of all, with no work on padding."""

    def __init__(self, net: SpeakerNet, plan: LstmPlan, words: int | None) -> None:
        self.weights = _Weights(net, words, edits=sum(p._version for p in net.parameters()))
        self.plan, self.hidden, self.cell = plan, plan.h0, plan.h0
        self._attend_to(torch.arange(len(plan.h0), device=plan.h0.device))

    def advance(self, words: Tensor) -> Tensor:
        gates = self.weights.recur(self.hidden) + self.weights.gates_of_word.index_select(0, words)
        enter, keep, _, leave = gates.sigmoid().chunk(4, dim=1)
        self.cell = torch.addcmul(keep * self.cell, enter, gates.chunk(4, dim=1)[2].tanh())
        self.hidden = leave * self.cell.tanh()
        return self.weights.logits(torch.cat([self.hidden, self._attend()], dim=1))

    def keep(self, rows: Tensor) -> None:
        self.hidden, self.cell = self.hidden.index_select(0, rows), self.cell.index_select(0, rows)
        self._attend_to(self.rounds[rows])

    def _attend_to(self, rounds: Tensor) -> None:
        """List the real words of these rounds' previous mentions, with the row that reads each."""
        self.rounds, self.real = rounds, ~self.plan.padding.index_select(0, rounds)
        self.readers, places = self.real.nonzero(as_tuple=True)
        self.entries = rounds[self.readers] * self.real.shape[1] + places
        self.starts = torch.searchsorted(
            self.readers.contiguous(), torch.arange(len(rounds)).to(rounds)
        )

    def _attend(self) -> Tensor:
        """[B, A]"""
        memory = self.plan.memory.flatten(0, 1)
        mixed = self.weights.query(self.hidden).index_select(0, self.readers)
        mixed += memory.index_select(0, self.entries)
        energies = (mixed.tanh_() * self.weights.energy).sum(dim=1)
        padded = energies.new_full(self.real.shape, -torch.inf).masked_scatter(self.real, energies)
        shares = padded.softmax(dim=1).masked_select(self.real)
        return functional.embedding_bag(
            self.entries, memory, self.starts, mode="sum", per_sample_weights=shares
        )


@lru_cache(maxsize=4)  # not on the network, which has to stay fit to copy and to pickle
class _Weights:
    """The decoder's weights, arranged once for all its steps."""

    def __init__(self, net: SpeakerNet, words: int | None, edits: int) -> None:
        """`edits` tells a network from itself before its weights were changed in place."""
        input_weight, weight, input_bias, bias = net.decoder.all_weights[0]
        self.gates_of_word = _Linear(input_weight, input_bias + bias)(net.embed.weight[:words])
        self.recur = _Linear(weight)
        self.query = _Linear(net.to_query.weight, net.to_query.bias)
        self.energy = net.energy.weight[0]
        word_bias = net.to_words.bias + net.unspoken
        self.logits = _Linear(net.to_words.weight[:words], word_bias[:words])


class _Linear:
    """A linear map by oneDNN, which on AMD processors is twice as fast as torch's default."""

    def __init__(self, *weights: Tensor) -> None:
        first = weights[0]
        suits = first.is_cpu and first.dtype == torch.float32
        self.weights = weights
        self.onednn_weights = (
            [w.to_mkldnn() for w in weights]
            if suits and torch.backends.mkldnn.is_available()
            else []
        )

    def __call__(self, values: Tensor) -> Tensor:
        rows = len(values)
        if rows * self.weights[0].numel() < _MANY_PRODUCTS:
            return functional.linear(values, *self.weights)
        # oneDNN compiles a kernel for each number of rows, so allow eight in a doubling.
        values = functional.pad(values, (0, 0, 0, -rows % (1 << max(rows.bit_length() - 4, 0))))
        if self.onednn_weights:
            return functional.linear(values.to_mkldnn(), *self.onednn_weights).to_dense()[:rows]
        return functional.linear(values, *self.weights)[:rows]
