"""Which library an array is from, and its memory as a NumPy array."""

import functools
import sys
from typing import Any

import numpy as np

from .._call.operands import as_argument, is_chunked, is_tensor
from .._interop.chunks import check_array
from .._ir.dtypes.table import DType


def as_numpy(op: str, value: Any) -> Any:
    """A Dask array stays one."""
    if type(value) is np.ndarray:
        return value
    if is_tensor(value):
        from .._interop import tensors

        return tensors.as_numpy(op, value)
    if is_chunked(value):
        check_array(op, value)
        if any(each != each for each in value.shape):
            raise ValueError(f"{op}: the chunks' sizes are unknown; call x.compute_chunk_sizes()")
        return value
    return np.asarray(as_argument(op, value))


def like(op: str, example: Any, array: Any) -> Any:
    """As a tensor, if the example is one."""
    if not is_tensor(example):
        return array
    from .._interop import tensors

    return tensors.as_tensor(op, array)


def transposed(value: Any) -> Any:
    """With all its axes reversed. PyTorch warns of `T` on any but a matrix."""
    return value.permute(*reversed(range(value.ndim))) if is_tensor(value) else value.T


def dtype_name(value: Any) -> str:
    return _name_of(value.dtype)


@functools.lru_cache(256)
def _name_of(dtype: Any) -> str:
    return dtype.name if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")


def viewed(value: Any, dtype: DType) -> Any:
    """The same bytes."""
    if dtype_name(value) == dtype.name:
        return value
    return value.view(
        getattr(sys.modules["torch"], dtype.name) if is_tensor(value) else dtype.numpy
    )
