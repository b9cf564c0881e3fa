"""The frozen speaker's fast decoder. `LstmDecoder` is its plain twin.

Steering spends nearly all its time here, so it trades some clarity for speed.
"""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional

from refgame_agents.models.speaker import LstmPlan, SpeakerNet, additive_energies

_MANY_PRODUCTS = 2**22
"""Below this, converting to and from oneDNN's layout costs more than it saves."""


class FrozenDecoder:
    """Gives the logits of the spoken words, with no work on padding and no host sync."""

    def __init__(self, weights: "DecoderWeights", plan: LstmPlan) -> None:
        self.weights = weights
        self.plan, self.hidden, self.cell = plan, plan.h0, plan.h0
        self._attend_to(torch.arange(len(plan.h0), device=plan.h0.device))

    def advance(self, words: Tensor) -> Tensor:
        gates = self.weights.recur(self.hidden) + self.weights.gates_of_word.index_select(0, words)
        enter, keep, _, leave = gates.sigmoid().chunk(4, dim=1)
        self.cell = torch.addcmul(keep * self.cell, enter, _tanh(gates.chunk(4, dim=1)[2]))
        self.hidden = leave * _tanh(self.cell)
        return self.weights.logits(torch.cat([self.hidden, self._attend()], dim=1))

    def keep(self, rows: Tensor) -> None:
        self.hidden, self.cell = self.hidden.index_select(0, rows), self.cell.index_select(0, rows)
        self._attend_to(self.rounds[rows])

    def _attend_to(self, rounds: Tensor) -> None:
        """List the real words of these rounds' previous mentions, with the row that reads each."""
        real = ~self.plan.padding.index_select(0, rounds)
        self.rounds, self.width = rounds, real.shape[1]
        [self.cells] = real.flatten().nonzero(as_tuple=True)
        self.readers = self.cells // self.width
        self.entries = rounds[self.readers] * self.width + self.cells % self.width
        self.starts = torch.searchsorted(
            self.readers, torch.arange(len(rounds), device=real.device)
        )

    def _attend(self) -> Tensor:
        """[B, A]"""
        memory = self.plan.memory.flatten(0, 1)
        queries = self.weights.query(self.hidden).index_select(0, self.readers)
        read = memory.index_select(0, self.entries)
        energies = additive_energies(read, queries, self.weights.energy)
        padded = energies.new_full((len(self.rounds), self.width), -torch.inf)
        padded.view(-1).index_copy_(0, self.cells, energies)
        shares = padded.softmax(dim=1).view(-1).index_select(0, self.cells)
        return functional.embedding_bag(
            self.entries, memory, self.starts, mode="sum", per_sample_weights=shares
        )


def frozen_weights(net: SpeakerNet) -> "DecoderWeights | None":
    """None while `net` is being trained."""
    parameters = list(net.parameters())
    if any(p.requires_grad for p in parameters):
        return None
    return _arranged(net, edits=sum(p._version for p in parameters))


@lru_cache(maxsize=4)  # not on the network, which has to stay fit to copy and to pickle
def _arranged(net: SpeakerNet, edits: int) -> "DecoderWeights":
    """`edits` tells a network from itself before its weights were changed in place."""
    return DecoderWeights(net)


class DecoderWeights:
    """The decoder's weights, arranged once for all its steps."""

    def __init__(self, net: SpeakerNet) -> None:
        input_weight, weight, input_bias, bias = net.decoder.all_weights[0]
        self.gates_of_word = _Linear(input_weight, input_bias + bias)(net.embed.weight)
        self.recur = _Linear(weight)
        self.query = _Linear(net.to_query.weight, net.to_query.bias)
        self.energy = net.energy.weight[0]
        self.logits = _Linear(net.to_words.weight, net.to_words.bias + net.unspoken)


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


def _tanh(values: Tensor) -> Tensor:
    """By the sigmoid, for the reason given in `additive_energies`."""
    return (2 * values).sigmoid_().mul_(2).sub_(1)
