"""Reductions, in NumPy's order: they call its loops on the runs of elements that NumPy would."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from ..._language.elements import int32
from ..._language.listings import Operand
from ..._schedule.groups.nodes import DType
from .. import policy
from ..loops import foreign, internals
from ..loops.code import FALSE, ONE, TRUE, ZERO
from ..loops.context import Context
from ..loops.sweeps import Place, cell, copied, fill, for_each, in_memory, load, nested
from ..loops.values import BOOL, FLOAT, INT, Lazy, Numeric, Scalar, View
from ..loops.views import arranged, integer
from ..primitives import (
    REDUCE,
    SCAN,
)
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .casts import cast, converted
from .elements import inlined
from .shaping import along, array, axes_of
from .ufuncs import result_of

_UFUNCS = {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "any": np.logical_or,
    "all": np.logical_and,
}


def _array(value: Value) -> View | Lazy:
    if not isinstance(value, View | Lazy) or not value.shape:
        raise Fallback
    return value


def reduced(
    cx: Context,
    ufunc: np.ufunc,
    x: View | Lazy,
    axes: Sequence[int],
    dtype: DType,
    keepdims: bool = False,
) -> Numeric:
    code, long = cx.code, [axis for axis in x.order if x.shape[axis] != ONE]
    # The order of a float sum or product decides its last bits.
    is_ordered = dtype.kind in "fc" and ufunc.identity is not None
    is_direct = x.dtype == dtype and (
        isinstance(x, Lazy) or x.is_dense or (len(long) < 2 and x.is_apart)
    )
    if is_ordered and not is_direct:  # NumPy gathers a buffer at a time, and reduces each alone.
        cx.check(code.le(code.product(x.shape), cx.inputs.setting(np.getbufsize)))
    cx.check(*(code.lt(0, x.shape[axis]) for axis in axes if ufunc.identity is None))
    # Unless the innermost axis is reduced, NumPy combines whole rows, one after the other.
    by_rows = inlined(ufunc, dtype.kind) if long and long[-1] not in axes else None
    data = _array(cast(cx, x, dtype))
    if not by_rows or ufunc.identity is None:
        data = in_memory(cx, data) if is_direct else copied(cx, data)
    cx.count_pass(x.shape, policy.MOST_REDUCED if is_direct else policy.MOST_COPIED)
    cx.python_time += policy.REDUCTION_TIME
    shape = tuple(ONE if n in axes else each for n, each in enumerate(x.shape))
    kept = [n for n in range(len(shape)) if keepdims or n not in axes]
    if kept:
        result = cx.allocate(
            dtype, tuple(shape[n] for n in kept), [kept.index(n) for n in x.order if n in kept]
        )
        strides = [ZERO if n in axes else result.strides[kept.index(n)] for n in range(len(shape))]
        out = arranged(result, result.address, shape, strides, x.order, True)
    else:
        out = arranged(array(data), cell(cx), shape, [ZERO] * len(shape), x.order, True)
    if ufunc.identity is None:
        fill(cx, out, functools.reduce(lambda v, n: along(cx, v, n, ZERO, ONE), axes, array(data)))
    else:
        fill(cx, out, cast(cx, Scalar.of(int(ufunc.identity)), dtype))
    runs = [[*run] for _, run in itertools.groupby(long, lambda axis: axis in axes)] or [[0]]
    extents = [code.product(x.shape[axis] for axis in run) for run in runs]
    # NumPy would merge the reduced axes around a run of length 1, or take them for the innermost.
    cx.check(
        *(
            code.ne(n, 1)
            for n, run in [*zip(extents, runs, strict=True)][1:]
            if is_ordered and run[0] not in axes
        )
    )
    if by_rows:

        def combine(at: Place) -> None:
            at.write(out, by_rows(code, at.read(out), at.read(data)))

        for_each(cx, x.shape, x.order, [out, data], combine)
        return result
    data = array(data)
    steps = [[out.strides[run[-1]], data.strides[run[-1]]] for run in runs]
    most = cx.inputs.setting(internals.longest_run) if is_ordered else extents[-1]
    with (
        nested(code, extents[:-1], steps[:-1], [out.address, data.address]) as firsts,
        code.chunks(extents[-1], most) as (start, count),
    ):
        total, terms = map(code.add, firsts, (code.mul(start, each) for each in steps[-1]))
        strides = [*steps[-1], steps[-1][0]]
        cx.call_numpy(ufunc, [dtype] * 3, [total, terms, total], [count], strides)
    return result if kept else Scalar(dtype, load(code, dtype, out.address))


def _reduction(
    ufunc: np.ufunc, cx: Context, a: Value, /, axis: Value = None, *, keepdims: Value = False
) -> Numeric:
    x = _array(a)
    dtype = np.dtype(ufunc.reduce(np.ones(1, x.dtype)).dtype.str)
    return reduced(
        cx, ufunc, x, axes_of(cx, axis, len(x.shape)), dtype, bool(cx.constant(keepdims))
    )


for _name, _ufunc in _UFUNCS.items():
    REDUCE.in_loops(getattr(np, _name), getattr(np.ndarray, _name), takes_lazies=True)(
        functools.partial(_reduction, _ufunc)
    )
REDUCE.in_loops(np.amax, takes_lazies=True)(functools.partial(_reduction, np.maximum))
REDUCE.in_loops(np.amin, takes_lazies=True)(functools.partial(_reduction, np.minimum))


@REDUCE.in_loops(np.count_nonzero, takes_lazies=True)
def _count_nonzero(cx: Context, a: Value, /) -> Scalar:
    mask = _array(cast(cx, _array(a), BOOL))
    total = _folded(cx, np.add, cast(cx, mask, INT), Scalar.of(0))
    return Scalar(
        INT, total.parts, TRUE if isinstance(np.count_nonzero([1]), np.generic) else FALSE
    )


def _folded(
    cx: Context, ufunc: np.ufunc, terms: Numeric, first: Scalar, out: View | None = None
) -> Scalar:
    """Combine the terms one by one, in C order. `out` gets each partial result."""
    code, x = cx.code, _array(terms)
    if not (function := inlined(ufunc, x.dtype.kind)):
        raise Fallback
    totals = [*map(code.variable, converted(code, first.parts, x.dtype))]

    def combine(at: Place) -> None:
        parts = function(code, tuple(map(code.read, totals)), at.read(x))
        for pair in zip(totals, parts, strict=True):
            code.assign(*pair)
        if out:
            at.write(out, parts)

    for_each(cx, x.shape, range(len(x.shape)), [x, *filter(None, [out])], combine, is_sweep=False)
    return Scalar(x.dtype, tuple(map(code.read, totals)))


@REDUCE.in_loops(sum, takes_lazies=True)
def _builtin_sum(cx: Context, *args: Value) -> Value:
    if len(args) != 1 or not isinstance(x := args[0], View | Lazy) or len(x.shape) != 1:
        return NotImplemented
    if not cx.decide(cx.code.lt(0, x.shape[0])):
        return 0
    return _folded(cx, np.add, cast(cx, x, INT if x.dtype == BOOL else x.dtype), Scalar.of(0))


def _cumulative(ufunc: np.ufunc, first: complex, cx: Context, a: Value, /) -> View:
    if len((x := _array(a)).shape) != 1:
        raise Fallback
    dtype = np.dtype(ufunc.reduce(np.ones(1, x.dtype)).dtype.str)
    _folded(cx, ufunc, cast(cx, x, dtype), Scalar.of(first), out := cx.allocate(dtype, x.shape))
    return out


for _name, _ufunc, _first in ("cumsum", np.add, complex(-0.0, -0.0)), ("cumprod", np.multiply, 1):
    _rule = functools.partial(_cumulative, _ufunc, _first)
    SCAN.in_loops(getattr(np, _name), getattr(np.ndarray, _name), takes_lazies=True)(_rule)


def _averaged(
    cx: Context, x: View | Lazy, axes: Sequence[int], keepdims: bool, ddof: Operand = ZERO
) -> Numeric:
    """With too few elements NumPy warns."""
    dtype, count = (
        x.dtype if x.dtype.kind in "fc" else FLOAT,
        cx.code.product(x.shape[axis] for axis in axes),
    )
    cx.check(cx.code.le(0, ddof), cx.code.lt(ddof, count))
    total = reduced(cx, np.add, x, axes, dtype, keepdims)
    return cast(
        cx, result_of(cx, np.divide, total, Scalar(INT, (cx.code.sub(count, ddof),))), dtype
    )


@REDUCE.in_loops(np.mean, np.ndarray.mean, takes_lazies=True)
def _mean(cx: Context, a: Value, /, axis: Value = None, *, keepdims: Value = False) -> Numeric:
    return _averaged(
        cx, _array(a), axes_of(cx, axis, len(_array(a).shape)), bool(cx.constant(keepdims))
    )


@REDUCE.in_loops(np.var, np.ndarray.var)
def _var(
    cx: Context, a: Value, /, axis: Value = None, *, ddof: Value = None, keepdims: Value = False
) -> Numeric:
    if (x := _array(a)).dtype.kind == "c":
        raise Fallback
    axes = axes_of(cx, axis, len(x.shape))
    mean = _averaged(cx, x, axes, len(axes) < len(x.shape))
    squares = result_of(
        cx,
        np.square,
        result_of(cx, np.subtract, x, mean if isinstance(mean, Scalar) else in_memory(cx, mean)),
    )
    return _averaged(
        cx,
        _array(squares),
        axes,
        bool(cx.constant(keepdims)),
        ZERO if ddof is None else integer(cx, ddof),
    )


@REDUCE.in_loops(np.std, np.ndarray.std)
def _std(cx: Context, *args: Value, **named: Value) -> Numeric:
    return result_of(cx, np.sqrt, _var(cx, *args, **named))


def _search(name: str, cx: Context, a: Value, /) -> Scalar:
    code, x = cx.code, _array(a)
    cx.check(code.lt(0, size := code.product(x.shape)))
    if not (isinstance(x, View) and x.is_c_contiguous):
        x = copied(cx, x, range(len(x.shape)))
    cx.count_pass(x.shape, policy.MOST_INLINED)
    function, found = (
        cx.inputs.address((name, x.dtype), foreign.array_function(name, x.dtype)),
        cell(cx),
    )
    code.get("call", int32, function, x.address, size, found, 0)
    return Scalar(INT, load(code, INT, found))


for _name in "argmax", "argmin":
    _both = getattr(np, _name), getattr(np.ndarray, _name)
    REDUCE.in_loops(*_both, takes_lazies=True)(functools.partial(_search, _name))
