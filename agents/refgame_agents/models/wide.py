"""Faster layers for a CPU, chiefly at the paper's widths, where torch's own fall behind."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_WIDE = 512
_FEW_ROWS = 64


def is_wide(values: Tensor) -> bool:
    return values.is_cpu and values.shape[-1] >= _WIDE and values.numel() > 0


def to_round_number(values: Tensor) -> Tensor:
    """Add rows of 0: oneDNN compiles a kernel for each number, so allow eight in a doubling."""
    rows = values.shape[0]
    extra = -rows % (1 << max(rows.bit_length() - 4, 0))
    return nn.functional.pad(values, (0, 0) * (values.ndim - 1) + (0, extra)) if extra else values


def in_round_numbers(compute: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    return compute(to_round_number(values))[: values.shape[0]]


def prepacked(weight: Tensor, bias: Tensor | None = None) -> Callable[[Tensor], Tensor]:
    """A linear map. oneDNN, given its weights in its own layout, is up to twice as fast."""
    if not _suits_onednn(weight):
        return partial(nn.functional.linear, weight=weight, bias=bias)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 64)
    linear = torch.ops.mkldnn._linear_pointwise
    return partial(in_round_numbers, lambda values: linear(values, packed, bias, "none", [], ""))


def _suits_onednn(weight: Tensor) -> bool:
    if not (weight.is_cpu and torch.backends.mkldnn.is_available()):
        return False
    if weight.dtype == torch.bfloat16:
        return torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return weight.dtype == torch.float32


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.p and is_wide(values)):
            return super().forward(values)
        # Torch spends 64 random bits on each value, on one thread. 16 are enough.
        words = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        noise = words.view(torch.int16)[: values.numel()].view_as(values)
        kept = noise >= int(self.p * 2**16) - 2**15
        return values * kept.view(torch.uint8).to(values.dtype).mul_(1 / (1 - self.p))


class ContextLinear(nn.Linear):
    """Has many weights and few rows, so that casting to bfloat16 would cost more than it saves."""

    def forward(self, values: Tensor) -> Tensor:
        is_training = self.weight.requires_grad and torch.is_grad_enabled()
        is_float32 = self.weight.dtype == torch.float32 and _suits_onednn(self.weight)
        suits = is_training and is_float32 and 0 < len(values) <= _FEW_ROWS
        if not (suits and is_wide(self.bias) and not values.requires_grad):
            return super().forward(values)
        return _Float32Product.apply(values.float(), self.weight) + self.bias


class _Float32Product(torch.autograd.Function):
    """`values @ weight.T` by oneDNN, which on AMD processors is twice as fast as MKL."""

    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(values)
        return _product(weight, values).T.contiguous()  # the right one is copied, so the smaller

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _product(gradient.T.contiguous(), context.saved_tensors[0].T)


def _product(left: Tensor, right: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")
