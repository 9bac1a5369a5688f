"""What Dask's tasks take and give."""

from typing import Any

import numpy as np

from .._call.operands import as_argument
from .._ir.dtypes.table import DTYPES


def check_array(op: str, array: Any) -> None:
    """Refuse a Dask array that tilekern cannot build tasks on."""
    if "_array_expr" in type(array).__module__:
        raise TypeError(
            f"{op}: Dask's query planning is not supported; set array.query-planning to False "
            "before dask.array is imported"
        )
    as_argument(op, array._meta)  # This refuses masked, sparse and GPU chunks.


def checked(op: str, chunk: Any, dtype: str) -> Any:
    """Dask does not check that a chunk is what its array declares."""
    array = np.asarray(as_argument(op, chunk))
    if array.dtype.name != dtype:
        raise TypeError(
            f"{op}: a chunk has dtype {array.dtype}, but its Dask array declares {dtype}; "
            "correct the dtype= or meta= of the step that made it"
        )
    return array


def packed_dtype(*dtypes: Any) -> Any:
    return np.dtype([(f"part{n}", f"V{each.itemsize}") for n, each in enumerate(dtypes)])


def packed(*arrays: Any) -> Any:
    """Several arrays of one shape as one. It holds bits: `distributed` cannot deserialize some dtypes."""
    together = np.empty(np.shape(arrays[0]), packed_dtype(*(each.dtype for each in arrays)))
    for name, each in zip(together.dtype.names, arrays, strict=True):
        together[name] = np.asarray(each).view(together.dtype[name])
    return together


def member(together: Any, number: int, dtype: str) -> Any:
    return together[f"part{number}"].copy().view(DTYPES[dtype].numpy)
