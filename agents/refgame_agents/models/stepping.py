"""The speaker's decoder, one word at a time."""

from functools import lru_cache

import torch
from torch import Tensor

from refgame_agents.models.layers import MemoryAttention
from refgame_agents.models.recurrence import lstm_cell
from refgame_agents.models.speaker import Plan, SpeakerNet
from refgame_agents.models.wide import prepacked


class LstmDecoder:
    """Reads the network as it is now, so it suits one that is being trained."""

    def __init__(self, net: SpeakerNet, plan: Plan) -> None:
        self.net, self.plan = net, plan
        self.hidden = self.cell = plan.h0

    def advance(self, words: Tensor) -> Tensor:
        self.hidden, self.cell = self.net.step(words, self.hidden, self.cell)
        return self.net.logits(self.read_out())

    def read_out(self) -> Tensor:
        return self.net.read_out(self.plan, self.hidden[:, None]).squeeze(1)

    def keep(self, rows: Tensor) -> None:
        self.plan = self.plan.select(rows)
        self.hidden, self.cell = self.hidden[rows], self.cell[rows]


@lru_cache(maxsize=8)  # not on the network, which has to stay fit to copy and to pickle
class _FrozenWeights:
    """A frozen decoder's weights, arranged once for all its steps, for the first `words` words."""

    def __init__(self, net: SpeakerNet, words: int | None, edits: int) -> None:
        """`edits` tells a network from itself before its weights were changed in place."""
        input_weight, weight, input_bias, bias = net.decoder.all_weights[0]
        self.gates_of_word = prepacked(input_weight, input_bias + bias)(net.embed.weight[:words])
        self.recur = prepacked(weight)
        self.query = prepacked(net.to_query.weight, net.to_query.bias)
        self.energy = net.energy.weight[0]
        word_bias = net.to_words.bias + net.unspoken
        self.logits = prepacked(net.to_words.weight[:words], word_bias[:words])


class FrozenDecoder:
    """The same logits as `LstmDecoder`'s, with no work on padding and no copies of the memory."""

    def __init__(self, net: SpeakerNet, plan: Plan, words: int | None) -> None:
        self.weights = _FrozenWeights(net, words, sum(p._version for p in net.parameters()))
        self.plan, self.hidden, self.cell = plan, plan.h0, plan.h0
        self._attend_to(torch.arange(len(plan.h0), device=plan.h0.device))

    def advance(self, words: Tensor) -> Tensor:
        weights = self.weights
        gates = weights.recur(self.hidden).add_(weights.gates_of_word.index_select(0, words))
        self.hidden, self.cell = lstm_cell(gates, self.cell)
        attended = self.attention(weights.query(self.hidden), weights.energy)
        return weights.logits(torch.cat([self.hidden, attended], dim=1))

    def keep(self, rows: Tensor) -> None:
        self.hidden, self.cell = self.hidden.index_select(0, rows), self.cell.index_select(0, rows)
        self._attend_to(self.rounds[rows])

    def _attend_to(self, rounds: Tensor) -> None:
        self.rounds = rounds
        self.attention = MemoryAttention(self.plan.memory, self.plan.padding, rounds)
