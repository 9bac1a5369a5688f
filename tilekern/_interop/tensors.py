"""PyTorch CPU tensors, viewed as NumPy arrays through integers of the same size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from .._calls.bound import bind
from .._calls.dispatch import perform
from .._dtypes.table import DTYPES
from .._planning.ops import Op
from .arguments import as_result, as_tuple, map_arrays, outs_in

# PyTorch names sub-byte integers too, but has no storage for them.
_TORCH_DTYPES = {
    name: getattr(torch, name)
    for name, row in DTYPES.items()
    if hasattr(torch, name) and (row.bits >= 8 or name == "bool")
}
_ROWS = {dtype: DTYPES[name] for name, dtype in _TORCH_DTYPES.items()}
_CARRIERS = {1: "uint8", 2: "int16", 4: "int32", 8: "int64", 16: "complex128"}


def call(op: Op, arguments: Sequence[Any]) -> Any:
    outs = outs_in(op, arguments)
    written = [out for out in outs if isinstance(out, torch.Tensor)]
    if any(out.is_conj() or out.is_neg() for out in written):
        raise TypeError(
            f"{op.name}: out is a lazily conjugated or negated tensor; pass a plain one"
        )
    bound = bind(op, *map_arrays(op, arguments, lambda each: as_numpy(op.name, each)))
    try:
        results = as_tuple(perform(bound))
    except KeyboardInterrupt:  # the one error that comes after a write
        torch.autograd.graph.increment_version(written)
        raise
    torch.autograd.graph.increment_version(written)
    pairs = zip(results, outs, strict=True)
    return as_result([_as_tensor(op.name, new) if out is None else out for new, out in pairs])


def as_numpy(op: str, value: Any) -> Any:
    """A view, unless a lazy conjugate or negation has to be applied first."""
    if not isinstance(value, torch.Tensor):
        return value
    problem = _problem(value)
    if problem:
        raise TypeError(f"{op}: this tensor {problem}")
    row = _ROWS[value.dtype]
    carrier = value.resolve_conj().resolve_neg().view(_TORCH_DTYPES[_CARRIERS[row.itemsize]])
    return carrier.numpy().view(row.numpy)


def _problem(tensor: Any) -> str | None:
    if tensor.requires_grad:
        return "requires grad, and tilekern has no autograd; pass x.detach()"
    if not tensor.is_cpu:
        return f"is on the device {tensor.device}; pass x.cpu()"
    if tensor.layout != torch.strided or tensor.is_nested:
        return "is sparse or nested; pass x.to_dense(), or a padded one"
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return f"is a {type(tensor).__name__}, with arithmetic of its own; pass a plain tensor"
    if tensor.dtype not in _ROWS:
        return f"has dtype {tensor.dtype}, which is not supported; convert or dequantize it"
    return None


def _as_tensor(op: str, result: Any) -> Any:
    array = np.asarray(result)
    dtype = _TORCH_DTYPES.get(array.dtype.name)
    if dtype is None or not array.dtype.isnative:
        raise TypeError(
            f"{op}: PyTorch has no dtype {array.dtype} for the result; pass a NumPy array"
        )
    return torch.from_numpy(array.view(_CARRIERS[array.itemsize])).view(dtype)
