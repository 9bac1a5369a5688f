"""What the planner reads from a call's arguments: dtypes, strides and the fitness of an `out`."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from .._dtypes.table import DTYPES, DType, row_for
from .._runtime.program import ABSENT, IN_ARRAY, IN_INTEGER, IN_SCALAR, Hazard, Source
from .layout import Operand, broadcast_strides

Array: TypeAlias = np.ndarray[Any, Any]
Argument: TypeAlias = Any
"""Exactly an ndarray, a scalar of NumPy's own, or a Python bool, int, float or complex."""

HELD_AS = {bool: "int64", int: "int64", float: "float64", complex: "complex128"}
_EXACT_IN_FLOAT = 2**53


def type_of(op: str, argument: Argument) -> Any:
    """What promotion sees: a dtype, or the type of a Python number."""
    if type(argument) in HELD_AS:
        return type(argument)
    dtype = argument.dtype
    row_for(op, dtype)
    return dtype


def shape_of(argument: Argument) -> tuple[int, ...]:
    return argument.shape if type(argument) is np.ndarray else ()


def operand_at(op: str, position: int, argument: Argument, rank: int) -> Operand:
    if type(argument) in HELD_AS:
        return Operand(position, row_for(op, np.dtype(HELD_AS[type(argument)])), (0,) * rank)
    strides = broadcast_strides(argument.shape, argument.strides, rank)
    dtype = row_for(op, argument.dtype)
    return Operand(
        position, dtype, strides, 0, not argument.dtype.isnative and dtype.part.itemsize > 1
    )


def integer_holder(dtype: DType) -> DType:
    """The dtype that NumPy requires a Python integer to fit. Into a sub-byte one it then wraps."""
    if dtype.kind not in ("int", "uint"):
        return DTYPES["int64"]
    return DTYPES[{"int": "int16", "uint": "uint8"}[dtype.kind]] if dtype.is_narrow else dtype


def integer_range(dtype: DType) -> tuple[int, int]:
    """The Python integers that reach this dtype by a plain cast from int64, as they do in NumPy."""
    if dtype.part.format:
        return -_EXACT_IN_FLOAT, _EXACT_IN_FLOAT
    low, high = integer_holder(dtype).limits
    return low, min(high, DTYPES["int64"].limits[1])


def source_of(argument: Argument, dtype: DType = DTYPES["bool"]) -> Source:
    if type(argument) in (int, bool):
        return Source(IN_INTEGER, *integer_range(dtype))
    if argument is None:
        return Source(ABSENT)
    return Source(IN_ARRAY if type(argument) is np.ndarray else IN_SCALAR)


def check_writable(op: str, out: Array) -> None:
    if not out.flags.writeable:
        raise ValueError(f"{op}: the output array is read-only; pass a writable out, or none")
    if _overlaps_itself(out):
        raise ValueError(
            f"{op}: out, of shape {out.shape} and strides {out.strides}, overlaps itself; "
            "pass an array whose elements are distinct"
        )


def _overlaps_itself(array: Array) -> bool:
    if array.flags.forc or not array.size:
        return False
    # Two colliding elements first differ on some axis. Shift both until that index and all before are 0.
    for axis in range(array.ndim):
        head, rest = (array[(0,) * axis + (part,)] for part in (slice(1), slice(1, None)))
        if shares_memory(head, rest):
            return True
    return False


def shares_memory(a: Array, b: Array) -> bool:
    """Exact, but for strides so tangled that assuming an overlap is cheaper than finding it."""
    try:
        return bool(np.shares_memory(a, b, max_work=100_000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def is_same_place(a: Array, out: Array) -> bool:
    """Whether, starting at one address, each element of `a` is the element of `out` that it feeds."""
    strides = (broadcast_strides(each.shape, each.strides, out.ndim) for each in (a, out))
    return a.ndim <= out.ndim and a.itemsize == out.itemsize and next(strides) == next(strides)


def hazards(arguments: Sequence[Argument], outputs: range, *, in_place: bool) -> list[Hazard]:
    """The pairs of arrays whose memory must be found apart before a program may run."""
    arrays = {n: each for n, each in enumerate(arguments) if type(each) is np.ndarray and each.size}
    found = []
    for output in arrays.keys() & outputs:
        for n, array in arrays.items():
            if n < output or n not in outputs:
                (low, high), (out_low, out_high) = _bounds(array), _bounds(arrays[output])
                safe = in_place and n not in outputs and is_same_place(array, arrays[output])
                found.append(Hazard(n, output, out_low - high, out_high - low, safe))
    return found


def _bounds(array: Array) -> tuple[int, int]:
    """From the first element's address to the lowest byte, and to just past the highest."""
    reaches = [
        stride * (extent - 1) for extent, stride in zip(array.shape, array.strides, strict=True)
    ]
    return sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0) + array.itemsize
