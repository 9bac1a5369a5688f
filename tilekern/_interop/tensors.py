"""PyTorch CPU tensors, viewed as NumPy arrays. `Tensor.numpy` would forbid resizing them for good."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from .._call.call import BY_SLOTS, Call
from .._ir.dtypes.table import DTYPES

# PyTorch names sub-byte integers too, but has no storage for them.
_ROWS = {
    getattr(torch, name): row
    for name, row in DTYPES.items()
    if hasattr(torch, name) and (row.bits >= 8 or name == "bool")
}
_TORCH_DTYPES = {row.name: dtype for dtype, row in _ROWS.items()}
_NUMPY_DTYPES: dict[Any, np.dtype[Any]] = {}
_CARRIERS = {1: "uint8", 2: "int16", 4: "int32"}
_Memory = ctypes.c_char * 2**62
_forward_ad, _plain_dispatch = torch.autograd.forward_ad, torch.Tensor.__torch_dispatch__


def adapter(call: Call) -> Callable[..., Any]:
    """For the calls that have tensors where this one has."""
    function, name, count = call.function, call.op.name, len(call.outs)
    tensors = [n for n, each in enumerate(call.operands) if isinstance(each, torch.Tensor)]
    first_out, is_dry_run = len(call.inputs), "dry_run" in call.function._settings
    written = [n for n in tensors if first_out <= n < first_out + count]

    def perform(*values: Any) -> Any:
        plain, outs = list(values), [values[n] for n in written]
        if outs and any(out.is_conj() or out.is_neg() for out in outs):
            raise TypeError(
                f"{name}: out is a lazily conjugated or negated tensor; pass a plain one"
            )
        for n in tensors:
            plain[n] = as_numpy(name, values[n])
        try:
            results = function(BY_SLOTS, *plain)
        except KeyboardInterrupt:  # the one error that comes after a write
            torch.autograd.graph.increment_version(outs)
            raise
        if is_dry_run:
            return None
        if outs:
            torch.autograd.graph.increment_version(outs)
        if count == 1:
            return as_tensor(name, results) if values[first_out] is None else values[first_out]
        pairs = zip(results, values[first_out:], strict=False)
        return tuple(as_tensor(name, new) if out is None else out for new, out in pairs)

    return perform


def as_numpy(op: str, tensor: Any) -> Any:
    """A view that is valid until the tensor is resized. A lazy conjugate or negation is applied first."""
    if problem := _problem(tensor):
        raise TypeError(f"{op}: this tensor {problem}")
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    dtype = _NUMPY_DTYPES.get(tensor.dtype)
    if dtype is None:
        dtype = _NUMPY_DTYPES[tensor.dtype] = _ROWS[tensor.dtype].numpy
    try:
        address = tensor.data_ptr()
        if not address:
            _check_is_empty(tensor)
            return np.empty(tensor.shape, dtype)
    except RuntimeError:
        raise TypeError(
            f"{op}: this tensor has no memory, as under torch.func; pass a plain one"
        ) from None
    memory: Any = _Memory.from_address(address)
    memory.owner = tensor
    strides = (
        None if tensor.is_contiguous() else [dtype.itemsize * each for each in tensor.stride()]
    )
    return np.ndarray(tensor.shape, dtype, memory, 0, strides)


def _check_is_empty(tensor: Any) -> None:
    if tensor.numel():
        raise RuntimeError


def _problem(tensor: Any) -> str | None:
    if tensor.requires_grad:
        return "requires grad, and tilekern has no autograd; pass x.detach()"
    if not tensor.is_cpu:
        return f"is on the device {tensor.device}; pass x.cpu()"
    if tensor.layout is not torch.strided or tensor.is_nested:
        return "is sparse or nested; pass x.to_dense(), or a padded one"
    if type(tensor).__torch_dispatch__ is not _plain_dispatch:
        return f"is a {type(tensor).__name__}, with arithmetic of its own; pass a plain tensor"
    if tensor.dtype not in _ROWS:
        return f"has dtype {tensor.dtype}, which is not supported; convert or dequantize it"
    if (
        _forward_ad.unpack_dual(tensor).tangent is not None
        if _forward_ad._current_level >= 0
        else False
    ):
        return "has a tangent, and tilekern has no autograd; pass x.detach()"
    return None


def as_tensor(op: str, result: Any) -> Any:
    array = np.asarray(result)
    if array.dtype.isbuiltin == 1:
        return torch.from_numpy(array)
    dtype = _TORCH_DTYPES.get(array.dtype.name)
    if dtype is None or not array.dtype.isnative:
        raise TypeError(
            f"{op}: PyTorch has no dtype {array.dtype} for the result; pass a NumPy array"
        )
    return torch.from_numpy(array.view(_CARRIERS.get(array.itemsize, array.dtype.name))).view(dtype)
