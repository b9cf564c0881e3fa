"""Two ways to lay a batch's words out as the rows of a matrix, and to run an LSTM over them."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence

from refgame_agents.models.recurrence import Recurrence
from refgame_agents.models.wide import is_wide, to_round_number


class Padded:
    """A row for every place of `real` [B, T], padding too, as torch's fused LSTM needs."""

    def __init__(self, real: Tensor) -> None:
        self.shape = real.shape

    def rows(self, padded: Tensor) -> Tensor:
        """[B, T, ...] -> [N, ...]"""
        return padded.flatten(0, 1)

    def padded(self, rows: Tensor) -> Tensor:
        """[N, ...] -> [B, T, ...], of which only the real places mean anything"""
        return rows.unflatten(0, self.shape)

    def run(self, lstm: nn.LSTM, words: Tensor, start: Tensor) -> Tensor:
        """words [N, E] -> states [N, H]. `start` [B, H] begins both of the LSTM's states."""
        return self.rows(lstm(self.padded(words), (start[None], start[None]))[0])


class Packed(Padded):
    """Rows for the real words, step by step, and then a few spare ones to make a round number."""

    def __init__(self, real: Tensor) -> None:
        super().__init__(real)
        places, lengths = torch.arange(real.numel()).view_as(real), real.sum(dim=1).clamp(min=1)
        packed = pack_padded_sequence(places, lengths, batch_first=True, enforce_sorted=False)
        self.longest_first, self.sizes = packed.sorted_indices, packed.batch_sizes.tolist()
        self.place_of_row = to_round_number(packed.data)
        self.row_of_place = torch.zeros(real.numel(), dtype=torch.int64)
        self.row_of_place[packed.data] = torch.arange(len(packed.data))

    def rows(self, padded: Tensor) -> Tensor:
        return super().rows(padded).index_select(0, self.place_of_row)

    def padded(self, rows: Tensor) -> Tensor:
        return super().padded(rows.index_select(0, self.row_of_place))

    def run(self, lstm: nn.LSTM, words: Tensor, start: Tensor) -> Tensor:
        input_weight, weight, input_bias, bias = lstm.all_weights[0]
        heard = nn.functional.linear(words, input_weight, input_bias + bias)
        start = start[self.longest_first].to(heard.dtype)
        return Recurrence.apply(heard, weight.to(heard.dtype), start, self.sizes)


def layout_for(real: Tensor, start: Tensor) -> Padded:
    """A CPU's fused LSTM reads padding, and copies all its weights in and out at every call."""
    return Packed(real) if is_wide(start) else Padded(real)
