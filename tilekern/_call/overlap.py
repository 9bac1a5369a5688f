"""Calls whose outs may share memory with an input, with each other or with themselves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._ir.ops import Op
from .._runtime.compiled.records import LAST_OPERAND_BIT

_COPIED_UNSEEN = 1 << 14  # bytes that take less time to copy than to prove apart


def separated(op: Op, values: Sequence[Any], suspects: int) -> list[Any]:
    """A call's values, with a copy of each input that an out would overwrite.

    `suspects` has a bit for each operand.
    """
    apart, first_out = list(values), len(op.inputs)
    scope = first_out + op.results
    outs = values[first_out:scope]
    for n in range(first_out):
        if suspects >> min(n, LAST_OPERAND_BIT) & 1:
            apart[n] = _apart(values[n], outs)
    if suspects >> min(first_out, LAST_OPERAND_BIT):
        _check_outs(op.name, [out for out in outs if out is not None])
        apart[scope] = values[scope] if op.reduces else _apart(values[scope], outs)
    return apart


def _apart(array: Any, outs: Sequence[Any]) -> Any:
    if not isinstance(array, np.ndarray):
        return array
    if array.nbytes <= _COPIED_UNSEEN:
        return array.copy("K")
    if not any(_share_memory(array, out) for out in outs if out is not None):
        return array
    distinct = np.asarray(array)[(..., *(slice(None if stride else 1) for stride in array.strides))]
    return np.broadcast_to(distinct.copy("K"), array.shape)


def _check_outs(op: str, outs: list[Any]) -> None:
    for n, out in enumerate(map(np.asarray, outs)):
        refuse_overlapping_itself(op, out)
        if any(_share_memory(out, other) for other in outs[:n]):
            raise ValueError(f"{op}: the two outs overlap; pass distinct arrays")


def refuse_overlapping_itself(op: str, out: Any) -> None:
    # Two colliding elements first differ on some axis. Shift both until that index and all before are 0.
    for axis in range(out.ndim if out.size else 0):
        if _share_memory(*(out[(0,) * axis + (part,)] for part in (slice(1), slice(1, None)))):
            raise ValueError(
                f"{op}: out, of shape {out.shape} and strides {out.strides}, overlaps itself; "
                "pass an array whose elements are distinct"
            )


def _share_memory(a: Any, b: Any) -> bool:
    """Exact, but for strides so tangled that assuming an overlap is cheaper than finding it."""
    try:
        return bool(np.shares_memory(a, b, max_work=100_000))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True
