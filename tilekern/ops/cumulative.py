"""Running sums and products. They go in order, so float32 and float64 have NumPy's bits."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._call import selecting
from .._call.call import Call
from .._call.declare import scan
from .._call.errors import reduced_axes
from .._call.options import checked_options, flag
from .._ir.building import Builder, Value, constant
from .._ir.catalog import FUNCTIONS
from .._ir.ops import Options
from .._kernels.folding import folding_in_order
from ._long_rows import count_parts, cut_rows
from ._reducing import computed, masked, reduced_dtype, rules_of, without_nan

_LEAST_PART = 1 << 16
_FEWEST_PARTS = 3  # Joining them is a second pass over the results, which two threads do not repay.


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
    # Only integers may be regrouped. A selection need not have the op that joins the parts.
    stays_whole = function._settings.get("is_serial") or selecting.current() is not None
    joining = graph.reducers[0].name.removesuffix("_accumulate")
    run = (
        Call.run
        if stays_whole or dtype.kind not in "biu"
        else functools.partial(_by_parts, joining, dtype)
    )

    def perform(*values: Any) -> Any:
        given = Call.of(function, values)
        x, (out,), axis = np.asarray(given.inputs[0]), given.outs, given.scope
        if type(axis) is int and x.ndim and not given.options.get("include_initial"):
            return run(given)
        if not x.ndim and name.endswith("accumulate"):
            raise TypeError(f"{name}: cannot accumulate on a scalar")
        if axis is None and x.ndim > 1:
            if not flattens:
                raise ValueError(f"{name}: the array has {x.ndim} axes, so name one with axis=")
            x, out = _flattened(x, out, dtype)
        x = x.reshape(1) if not x.ndim else x
        (axis,) = reduced_axes(name, 0 if axis is None else operator.index(axis), x.ndim)
        if not given.options.get("include_initial"):
            return run(given._replace(inputs=(x,), outs=(out,), scope=axis))
        shape = tuple(extent + (n == axis) for n, extent in enumerate(x.shape))
        if out is not None and out.shape != shape:
            raise ValueError(f"{name}: out has shape {out.shape}, but the result has shape {shape}")
        out = np.empty(shape, dtype) if out is None else out
        before: Any = (slice(None),) * axis
        run(given._replace(inputs=(x,), outs=(out[(*before, slice(1, None))],), scope=axis))
        out[(*before, 0)] = identity
        return out

    return perform


def _by_parts(joining: str, dtype: Any, call: Call) -> Any:
    """Scan the parts of long rows side by side, and then join each to the total before it."""
    (x,), (out,), axis = call.inputs, call.outs, call.scope
    if (
        type(x) is not np.ndarray
        or x.size < _FEWEST_PARTS * _LEAST_PART
        or not -x.ndim <= axis < x.ndim
    ):
        return call.run()
    rows = np.moveaxis(x, axis, -1)
    if (parts := count_parts(rows, _LEAST_PART)) < _FEWEST_PARTS:
        return call.run()
    if out is None:
        out = np.empty_like(x, dtype)
    elif not _can_take_parts(out, x, dtype):
        return call.run()
    (head, tail), (head_out, tail_out) = (
        cut_rows(each, parts) for each in (rows, np.moveaxis(out, axis, -1))
    )

    def scanned(source: Any, to: Any) -> Any:
        return call._replace(inputs=(source,), outs=(to,), scope=-1).run()

    join = FUNCTIONS[joining]._variant(is_inner=True)
    ends = scanned(head, head_out)[..., -1]
    totals = scanned(ends, np.empty(ends.shape, dtype))
    join(totals[..., :-1, None], head_out[..., 1:, :], out=head_out[..., 1:, :])
    join(totals[..., -1:], scanned(tail, tail_out), out=tail_out)
    return out


def _can_take_parts(out: Any, x: Any, dtype: Any) -> bool:
    """Any other out gets the checks of one whole call, before the first write."""
    if type(out) is not np.ndarray or (out.shape, out.dtype) != (x.shape, dtype):
        return False
    return out.flags.forc and out.flags.writeable and (out is x or not np.may_share_memory(out, x))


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
