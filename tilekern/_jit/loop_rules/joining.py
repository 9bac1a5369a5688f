"""Joining arrays, on which the library's `stack`, `roll`, `pad` and their kin are built."""

import numpy as np

from .. import policy
from ..loops.code import ZERO
from ..loops.context import Context
from ..loops.sweeps import fill
from ..loops.values import View
from ..primitives import (
    JOIN,
)
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .casts import cast, common_dtype
from .making import array_of
from .shaping import along, array, axis_of


@JOIN.in_loops(np.concatenate)
def _concatenate(cx: Context, arrays: Value, /, axis: Value = 0) -> View:
    """The result is in C order only if all the parts are."""
    if not (items := cx.items_of(arrays)):
        raise Fallback
    parts = [each if isinstance(each, View) else array_of(cx, each, None) for each in items]
    code, shape = cx.code, [*array(parts[0]).shape]
    own, dtype = axis_of(cx, axis, len(shape)), np.result_type(*(each.dtype for each in parts))
    common_dtype(cx, parts)  # It refuses a mix whose promotion a loop does not know.
    for each in parts:
        if each.order != tuple(range(len(shape))):
            raise Fallback
        cx.check(*(code.eq(shape[n], extent) for n, extent in enumerate(each.shape) if n != own))
    shape[own] = code.fold("add", (each.shape[own] for each in parts), ZERO)
    cx.require_at_most(tuple(shape), policy.MOST_COPIED)
    result = cx.allocate(dtype, tuple(shape))
    for n, each in enumerate(parts):
        start = code.fold("add", (earlier.shape[own] for earlier in parts[:n]), ZERO)
        fill(cx, along(cx, result, own, start, each.shape[own]), cast(cx, each, dtype))
    return result
