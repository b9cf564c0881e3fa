"""A stand-in for a GPU: it computes on the CPU, but keeps its tensors apart as CUDA does.

It borrows the name of torch's `meta` device. It shows that tensors are put where they belong, and
nothing about any real device's kernels.
"""

import sys
from contextlib import contextmanager

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
_TAKE_CPU_INDICES = aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_


class Elsewhere(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    def __deepcopy__(self, memo):
        copy = Elsewhere(self.held.clone()).requires_grad_(self.requires_grad)
        vars(copy).update({name: value for name, value in vars(self).items() if name != "held"})
        return copy

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _compute(func, args, kwargs or {})


def _compute(func, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    is_elsewhere = any(isinstance(tensor, Elsewhere) for tensor in tensors)
    if not is_elsewhere and kwargs.get("device") != DEVICE:
        return func(*args, **kwargs)
    if func.overloadpacket in _TAKE_CPU_INDICES:
        tensors = [args[0], *args[2:3]]
    strays = [tensor for tensor in tensors if not isinstance(tensor, Elsewhere) and tensor.ndim]
    if strays and is_elsewhere and func is not aten.copy_.default:
        raise RuntimeError(f"{func} was given tensors on two devices")
    held_args, held_kwargs = tree_map_only(Elsewhere, lambda tensor: tensor.held, (args, kwargs))
    result = func(*held_args, **held_kwargs | ({"device": CPU} if kwargs.get("device") else {}))
    if func._schema.is_mutable and func._schema.returns and "out" not in kwargs:
        return args[0]
    if kwargs.get("device") == CPU or result is None:
        return tree_map_only(torch.Tensor, torch.clone, result)
    return tree_map_only(torch.Tensor, Elsewhere, result)


class _Operators(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _compute(func, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """These would make a tensor without values, and never reach an operator."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return func(*args, **kwargs | {"device": CPU}).to(DEVICE)
        if func is torch.Tensor.new_tensor and args[0].is_meta:
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if func in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and args[0].is_meta:
            index = args[1] if isinstance(args[1], tuple) else (args[1],)
            index = tuple(
                torch.tensor(i) if hasattr(i, "__len__") and not torch.is_tensor(i) else i
                for i in index
            )
            values = (torch.as_tensor(value, dtype=args[0].dtype) for value in args[2:])
            return func(args[0], index, *values)
        return func(*args, **kwargs)


@contextmanager
def other_device():
    """Within this, the device that is named `cuda` is the stand-in."""
    autocast = torch.autocast
    with pytest.MonkeyPatch.context() as patch, _Constructors(), _Operators():
        patch.setattr(
            "refgame_agents.zoo.resolve_device",
            lambda name: DEVICE if name == "cuda" else CPU,
        )
        patch.setattr(
            torch, "autocast", lambda _, *args, **kwargs: autocast("cpu", *args, **kwargs)
        )
        patch.setattr(
            sys.modules["torch.optim.adam"], "_device_dtype_check_for_fused", lambda *_: None
        )
        # Assigning to `.data`, as modules do by default, would not reach the values held.
        patch.setattr(torch.__future__, "_overwrite_module_params_on_conversion", True)
        yield
