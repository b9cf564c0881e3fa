"""Shortcuts through a frozen pretrained model, which change no embedding and no gradient."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_UTTERANCES_KEPT = 16  # 20 MB each, for SigLIP in float32

_Outputs = dict[Tensor, Tensor]
"""For one utterance: what each linear layer gave, by the layer's weight."""


class OneDnnLinears(TorchFunctionMode):
    """Within it, linear layers run by oneDNN where they can, which beats torch's default."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (self.linear if function is functional.linear else function)(*args, **kwargs or {})

    def linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if inputs.is_cpu and inputs.dtype == torch.float32 and torch.backends.mkldnn.is_available():
            return functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()
        return functional.linear(inputs, weight, bias)


class RecentUtterances:
    """Spares the forward pass of an utterance that comes again, as most do late in training.

    Nearly all of the arithmetic is in the linear layers, so their outputs are what is kept.
    """

    def __init__(self) -> None:
        self._outputs: Callable[..., _Outputs] = lru_cache(_UTTERANCES_KEPT)(lambda *tokens: {})

    def recalled(self, tokens: Tensor) -> TorchFunctionMode:
        """The context in which to encode the utterances [B, T]."""
        return _Recall([self._outputs(*row) for row in tokens.tolist()])


class _Recall(OneDnnLinears):
    def __init__(self, outputs: Sequence[_Outputs]) -> None:
        self._outputs = outputs

    def linear(self, inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        # Equal utterances share a dictionary, so one row stands for them all.
        new = {id(kept): row for row, kept in enumerate(self._outputs) if weight not in kept}
        if rows := list(new.values()):
            outputs = super().linear(inputs.detach()[rows], weight, bias)
            for row, output in zip(rows, outputs, strict=True):
                self._outputs[row][weight] = output
        return _FrozenLinear.apply(inputs, weight, [kept[weight] for kept in self._outputs])


class _FrozenLinear(torch.autograd.Function):
    """A linear layer whose rows of output are already known."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, outputs: list[Tensor]) -> Tensor:
        context.weight = weight
        return torch.stack(outputs)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient @ context.weight, None, None


@contextmanager
def last_position_only(model: Any) -> Iterator[None]:
    """SigLIP reads only its last position, so after the last attention it needs no other."""

    def narrow(module: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        return inputs[0][:, -1:]  # the residual sum broadcasts it to the unread positions

    with ExitStack() as hooks:
        if model.config.model_type == "siglip":
            layer = model.text_model.encoder.layers[-1]
            for module in layer.self_attn.out_proj, layer.mlp:
                hooks.enter_context(module.register_forward_pre_hook(narrow))
        yield
