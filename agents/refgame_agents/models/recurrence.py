"""An LSTM's steps, for the places where torch's own are too slow."""

from typing import Any

import torch
from torch import Tensor

from refgame_agents.models.wide import prepacked

_through_sigmoid, _through_tanh = torch.ops.aten.sigmoid_backward, torch.ops.aten.tanh_backward


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """From all that feeds the gates [B, 4H] and the cell [B, H], the next two states."""
    enter, keep, new, leave = _activate(gates)
    cell = torch.addcmul(keep * cell, enter, new)
    return leave * cell.tanh(), cell


def _activate(gates: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    enter, keep, _, leave = gates.sigmoid().chunk(4, dim=1)
    return enter, keep, gates.chunk(4, dim=1)[2].tanh(), leave


class Recurrence(torch.autograd.Function):
    """An LSTM over packed words. Its gradient is written out, so that all of it but one product
    and a few sums is done for every step at once."""

    @staticmethod
    def forward(
        context: Any, heard: Tensor, weight: Tensor, start: Tensor, sizes: list[int]
    ) -> Tensor:
        """What the words feed the gates [N, 4H] -> states [N, H]. Step t has `sizes[t]` rows."""
        recur = prepacked(weight)
        hidden = cell = start
        steps: list[tuple[Tensor, ...]] = []
        *heard_by_step, spare = heard.split([*sizes, len(heard) - sum(sizes)])
        for gates in heard_by_step:
            before = hidden[: len(gates)], cell[: len(gates)]
            gates = recur(before[0]).add_(gates)
            hidden, cell = lstm_cell(gates, before[1])
            steps.append((hidden, cell, gates, *before))
        steps.append(tuple(part.new_zeros(len(spare), part.shape[1]) for part in steps[0]))
        states, *history = map(torch.cat, zip(*steps, strict=True))
        context.save_for_backward(weight, *history)
        context.sizes = [*sizes, len(spare)]
        return states

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, for_states: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        weight, cell, gates, hidden_before, cell_before = context.saved_tensors
        (enter, keep, new, leave), shown = _activate(gates), cell.tanh()
        # Each gate's slope: of the cell for the first three, and of the state for the last.
        slopes = [
            _through_sigmoid(new, enter),
            _through_sigmoid(cell_before, keep),
            _through_tanh(enter, new),
            _through_sigmoid(shown, leave),
        ]
        for_gates = torch.stack(slopes, dim=1)
        for_hidden, for_cell = for_states.new_zeros(2, context.sizes[0], cell.shape[1])
        columns = for_states, for_gates, _through_tanh(leave, shown), keep
        *steps, (_, spare, _, _) = zip(
            *(column.split(context.sizes) for column in columns), strict=True
        )
        spare.zero_()
        for for_state, slope, by_cell, kept in reversed(steps):
            hidden, cell = for_hidden[: len(slope)].add_(for_state), for_cell[: len(slope)]
            slope[:, :3].mul_(cell.addcmul_(hidden, by_cell)[:, None])
            slope[:, 3].mul_(hidden)
            cell.mul_(kept)
            torch.mm(slope.flatten(1), weight, out=hidden)
        for_gates = for_gates.flatten(1)
        return for_gates, for_gates.T @ hidden_before, for_hidden + for_cell, None
