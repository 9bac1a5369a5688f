"""The best few elements."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._call import signatures
from .._call.call import Call
from .._call.declare import inputs, public
from .._call.errors import reduced_axes
from .._call.function import Function
from .._call.options import AXIS, LABELLED, checked_options, flag
from .._call.recording import note
from .._call.selecting import admit
from .._ir.building import HELD_AS, Builder, Value
from .._ir.dtypes.order import Order
from .._ir.graph import Input
from .._ir.ops import Expansion, Op, Options
from .._kernels.heaps import selecting_top
from ._long_rows import count_parts, cut_rows
from ._reducing import ordered_dtype

# Each part fills a heap of its own, which must be cheap beside reading it.
_LEAST_PART, _PART_PER_RESULT = 1 << 17, 1 << 12


def _filled(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    dtype, largest = ordered_dtype(graph, args[0]), options["largest"]
    return graph.reduce(selecting_top(dtype, Order(largest, not largest).on(dtype)), *args)


_fill_heaps = Function(
    Op(
        name="top_k",
        parameters=(*inputs("x rows heaps"), AXIS, flag("largest")),
        positional_only=0,
        positional=5,
        expand=_filled,
    ),
    is_inner=True,
)


def _best(fill: Function, x: Any, k: int, largest: bool) -> tuple[Any, Any]:
    """Return the best along the last axis, and their indices. The kernel is told where to put them."""
    *batch, length = x.shape
    values = np.empty((*batch, k), x.dtype.newbyteorder("="))
    indices = np.zeros((*batch, k), np.intp)
    if length == 1:
        values[...] = x[..., :k]
    elif values.size:
        ranks = np.empty(values.size, np.int64)
        heaps = np.array([k, length, ranks.ctypes.data, indices.ctypes.data, values.ctypes.data])
        fill(x, np.arange(math.prod(batch)).reshape(*batch, 1), heaps.ctypes.data, -1, largest)
    return values, indices


def _best_by_parts(fill: Function, x: Any, k: int, largest: bool, parts: int) -> tuple[Any, Any]:
    """Take the best of each part's best. Equal candidates stay in order, so ties go as in one pass."""
    if parts == 1 or not k:
        return _best(fill, x, k, largest)
    (head, tail), batch = cut_rows(x, parts), x.shape[:-1]
    values, indices = _best(fill, head, k, largest)
    indices += np.arange(parts)[:, None] * head.shape[-1]
    last = np.broadcast_to(np.arange(x.shape[-1] - tail.shape[-1], x.shape[-1]), tail.shape)
    candidates = np.concatenate([values.reshape(*batch, -1), tail], -1)
    values, chosen = _best(fill, candidates, k, largest)
    return values, np.take_along_axis(
        np.concatenate([indices.reshape(*batch, -1), last], -1), chosen, -1
    )


def _into_heaps(call: Call) -> Callable[..., Any]:
    call = call._replace(options=checked_options(call.op, call.options))
    admit(call, call.graph())
    note(call, call.graph())
    is_serial = bool(call.function._settings.get("is_serial"))
    fill = _fill_heaps._variant(is_serial=True) if is_serial else _fill_heaps

    def perform(x: Any, k: Any, _: None, __: None, axis: Any, largest: Any, *rest: Any) -> Any:
        x = np.asarray(x)
        if not x.ndim or axis is None or type(axis) is tuple:
            raise ValueError("top_k: it needs an array with axes, and one of them as axis=")
        (axis,), k = reduced_axes("top_k", axis, x.ndim), operator.index(k)
        if not 0 <= k <= x.shape[axis]:
            raise ValueError(
                f"top_k: k must be from 0 to the axis's {x.shape[axis]} elements, not {k}"
            )
        x = x if axis == x.ndim - 1 else np.moveaxis(x, axis, -1)
        parts = 1 if is_serial else count_parts(x, max(_LEAST_PART, _PART_PER_RESULT * k))
        values, indices = _best_by_parts(fill, x, k, bool(largest), parts)
        return (
            (values, indices)
            if axis == x.ndim - 1
            else tuple(np.moveaxis(each, -1, axis) for each in (values, indices))
        )

    return perform


_declare_top_k: "Callable[[Expansion], signatures.General[signatures.Pair]]" = public(
    (*inputs("x k"), AXIS._replace(default=-1), flag("largest", True), *LABELLED[::2]),
    2,
    3,
    results=2,
    indices=(1, 3),
    scalars=(1,),
    settings=({"largest": True}, {"largest": False}),
    detour=_into_heaps,
)


@_declare_top_k
def top_k(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`(values, indices)` of the `k` largest or smallest elements along an axis, best first.

    Any NaN ranks above infinity, as in `np.sort`. Ties go to the lower index.

    >>> tk.top_k([3, 9, 1, 9], 3)
    (array([9, 9, 3]), array([1, 3, 0]))
    """
    words = (Value(HELD_AS[int].numpy, operand=Input(1, True)),) * 2
    return _filled(graph, [args[0], *words], options) * 2
