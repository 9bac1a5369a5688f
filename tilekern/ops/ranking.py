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
from ._reducing import ordered_dtype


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


def _into_heaps(call: Call) -> Callable[..., Any]:
    """The results are longer than a reduction's, so the kernel is told where they are."""
    call = call._replace(options=checked_options(call.op, call.options))
    admit(call, call.graph())
    note(call, call.graph())
    fill = (
        _fill_heaps._variant(is_serial=True)
        if call.function._settings.get("is_serial")
        else _fill_heaps
    )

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
        *batch, length = x.shape
        values, indices = (
            np.empty((*batch, k), x.dtype.newbyteorder("=")),
            np.zeros((*batch, k), np.intp),
        )
        if length == 1:
            values[...] = x[..., :k]
        elif values.size:
            ranks = np.empty(values.size, np.int64)
            heaps = np.array(
                [k, length, ranks.ctypes.data, indices.ctypes.data, values.ctypes.data]
            )
            fill(
                x,
                np.arange(math.prod(batch)).reshape(*batch, 1),
                heaps.ctypes.data,
                -1,
                bool(largest),
            )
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
