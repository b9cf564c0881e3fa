"""Running an LSTM over a padded batch."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from refgame_agents.nets.wide import in_round_numbers, is_wide


def run_lstm(lstm: nn.LSTM, inputs: Tensor, start: Tensor, real: Tensor) -> Tensor:
    """inputs [B, T, E] -> states [B, T, H], of which only those where `real` [B, T] mean anything.

    `start` [B, H] begins both of the LSTM's states.
    """
    if not is_wide(start):
        return lstm(inputs, (start[None], start[None]))[0]
    # The CPU's fused kernel reads padding, and copies all its weights in and out at every call.
    places = torch.arange(real.numel()).view_as(real)
    packed = pack_padded_sequence(places, real.sum(dim=1).clamp(min=1), True, enforce_sorted=False)
    input_weight, own_weight, input_bias, bias = lstm.all_weights[0]
    hear = partial(nn.functional.linear, weight=input_weight, bias=input_bias + bias)
    heard = in_round_numbers(hear, inputs.flatten(0, 1).index_select(0, packed.data))
    weight = own_weight.to(heard.dtype)
    before: list[Tensor] = []
    states = []
    hidden = start[packed.sorted_indices].to(heard.dtype)
    cell = hidden.to(torch.promote_types(hidden.dtype, torch.float32))
    for gates in _CreditWeight.apply(heard, weight, before).split(packed.batch_sizes.tolist()):
        hidden, cell = hidden[: len(gates)], cell[: len(gates)]
        before.append(hidden.detach())
        hidden, cell = lstm_cell(torch.addmm(gates, hidden, weight.detach().T), cell)
        states.append(hidden)
    padded = hidden.new_zeros(real.numel(), hidden.shape[1])
    return padded.index_copy(0, packed.data, torch.cat(states)).unflatten(0, real.shape)


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """From all that feeds the gates [B, 4H] and the cell [B, H], the next two states."""
    enter, keep, _, leave = gates.sigmoid().chunk(4, dim=1)
    cell = torch.addcmul(keep * cell, enter, gates.chunk(4, dim=1)[2].tanh())
    return leave * cell.to(gates.dtype).tanh(), cell


class _CreditWeight(torch.autograd.Function):
    """Passes the gates' inputs on. Their gradient is the gates' own, at every step at once, so the
    recurrent weight's is one product with the states `before`, not a sum of one for each step."""

    @staticmethod
    def forward(context: Any, heard: Tensor, weight: Tensor, before: list[Tensor]) -> Tensor:
        context.before = before
        return heard.view_as(heard)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        fill = 0, 0, 0, -len(gradient) % 32  # for fewer kernels, as in `in_round_numbers`
        gates, before = (nn.functional.pad(x, fill) for x in (gradient, torch.cat(context.before)))
        return gradient, gates.T @ before, None
