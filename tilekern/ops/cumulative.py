"""Running sums and products. They go in order, so float32 and float64 have NumPy's bits."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._call.call import Call
from .._call.declare import scan
from .._call.errors import reduced_axes
from .._call.options import checked_options, flag
from .._ir.building import Builder, Value, constant
from .._ir.catalog import FUNCTIONS
from .._ir.ops import Options
from .._kernels.folding import folding_in_order
from ._reducing import computed, masked, reduced_dtype, rules_of, without_nan


def running(graph: Builder, op: str, x: Value, options: Options, skips_nan: bool) -> list[Value]:
    ufunc = getattr(np, op)
    dtype = reduced_dtype(graph, ufunc, x, options)
    x = computed(graph, x, dtype)
    if skips_nan and ufunc.identity is not None:
        x = masked(graph, without_nan(graph, x, None), x, constant(ufunc.identity))
    rules = rules_of(op, dtype.compute_dtype, graph.name)
    return [
        graph.read(graph.reduce(folding_in_order(rules, dtype.compute_dtype, True), x)[0], dtype)
    ]


def on_one_axis(call: Call, *, flattens: bool = False, identity: int = 0) -> Callable[..., Any]:
    """The detour of every cumulative op. It settles the axis, and leaves room for the identity."""
    name, function = call.op.name, call.function._variant(is_direct=True)
    graph = call._replace(options=checked_options(call.op, call.options)).graph()
    dtype = graph.dtype_of(graph.outputs[0]).numpy

    def perform(*values: Any) -> Any:
        given = Call.of(function, values)
        x, (out,), axis = np.asarray(given.inputs[0]), given.outs, given.scope
        if type(axis) is int and x.ndim and not given.options.get("include_initial"):
            return given.run()
        if not x.ndim and name.endswith("accumulate"):
            raise TypeError(f"{name}: cannot accumulate on a scalar")
        if axis is None and x.ndim > 1:
            if not flattens:
                raise ValueError(f"{name}: the array has {x.ndim} axes, so name one with axis=")
            x, out = _flattened(x, out, dtype)
        x = x.reshape(1) if not x.ndim else x
        (axis,) = reduced_axes(name, 0 if axis is None else operator.index(axis), x.ndim)
        if not given.options.get("include_initial"):
            return given._replace(inputs=(x,), outs=(out,), scope=axis).run()
        shape = tuple(extent + (n == axis) for n, extent in enumerate(x.shape))
        if out is not None and out.shape != shape:
            raise ValueError(f"{name}: out has shape {out.shape}, but the result has shape {shape}")
        out = np.empty(shape, dtype) if out is None else out
        before: Any = (slice(None),) * axis
        given._replace(inputs=(x,), outs=(out[(*before, slice(1, None))],), scope=axis).run()
        out[(*before, 0)] = identity
        return out

    return perform


def _flattened(x: Any, out: Any, dtype: Any) -> tuple[Any, Any]:
    """Where that takes a copy, the copy becomes the result."""
    if x.flags.c_contiguous or out is not None:
        return x.reshape(-1), out
    flat = FUNCTIONS["astype"]._variant(is_inner=True)(x, dtype, order="C").reshape(-1)
    return flat, flat


_AS_NUMPY_1 = scan("a axis dtype out", detour=functools.partial(on_one_axis, flattens=True))
_STANDARD = "x / * axis dtype out include_initial", flag("include_initial")


@_AS_NUMPY_1
def cumsum(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The sums so far along an axis, or along the flattened array.

    >>> tk.cumsum(np.int8([90, 90, 90]))
    array([ 90, 180, 270])
    """
    return running(graph, "add", args[0], options, options["skipna"])


@_AS_NUMPY_1
def nancumsum(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`cumsum`, in which NaN counts as 0.

    >>> tk.nancumsum([1, np.nan, 2])
    array([1., 1., 3.])
    """
    return running(graph, "add", args[0], options, True)


@_AS_NUMPY_1
def cumprod(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """The products so far along an axis, or along the flattened array.

    >>> tk.cumprod([[1, 2], [3, 4]], axis=0)
    array([[1, 2],
           [3, 8]])
    """
    return running(graph, "multiply", args[0], options, options["skipna"])


@_AS_NUMPY_1
def nancumprod(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`cumprod`, in which NaN counts as 1.

    >>> tk.nancumprod([2, np.nan, 3])
    array([2., 2., 6.])
    """
    return running(graph, "multiply", args[0], options, True)


@scan(*_STANDARD, detour=on_one_axis)
def cumulative_sum(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`cumsum` as the array API has it. With `include_initial` it starts with 0.

    >>> tk.cumulative_sum([1, 2, 3], include_initial=True)
    array([0, 1, 3, 6])
    """
    return running(graph, "add", args[0], options, options["skipna"])


@scan(*_STANDARD, detour=functools.partial(on_one_axis, identity=1))
def cumulative_prod(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`cumprod` as the array API has it. With `include_initial` it starts with 1.

    >>> tk.cumulative_prod([2, 3, 4], include_initial=True)
    array([ 1,  2,  6, 24])
    """
    return running(graph, "multiply", args[0], options, options["skipna"])
