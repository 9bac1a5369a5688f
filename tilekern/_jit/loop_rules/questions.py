"""Questions about shapes and dtypes, which need no array's data."""

import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from ..loops.context import Context
from ..loops.sweeps import broadcast_extents
from ..loops.values import BOOL, INT, Lazy, Scalar, View, is_computed, python_number, shape_of
from ..loops.views import integer
from ..primitives import (
    INSPECT,
)
from ..tracer.effects import lowers
from ..tracer.values import Value
from .arithmetic import on_scalars


def _of_shape(name: str, cx: Context, a: Value) -> Value:
    if not isinstance(a, Scalar | View | Lazy):
        return NotImplemented
    shape = tuple(python_number(INT, each) for each in shape_of(a))
    size = python_number(INT, cx.code.product(shape_of(a)))
    return {"shape": shape, "ndim": len(shape), "size": size}[name]


for _name in "shape", "ndim", "size":
    INSPECT.in_loops(getattr(np, _name), takes_lazies=True)(functools.partial(_of_shape, _name))


def _of_types(function: Callable[..., object], cx: Context, *args: Value) -> Value:
    """Ask it of constants that have the arguments' types and dtypes."""

    def stand_in(x: Value) -> object:
        if isinstance(x, Scalar):
            return cx.settled(x).kind(0)
        return (
            np.zeros((0,) * len(x.shape), x.dtype) if isinstance(x, View | Lazy) else cx.constant(x)
        )

    return function(*map(stand_in, args)) if is_computed(args) else NotImplemented


for _function in np.result_type, np.isscalar, np.iscomplexobj, np.isrealobj:
    INSPECT.in_loops(_function, takes_lazies=True)(functools.partial(_of_types, _function))


@lowers(operator.index)
def _index(cx: Context, x: Value, /) -> Value:
    return python_number(INT, integer(cx, x)) if isinstance(x, Scalar) else NotImplemented


def _integers(value: Value) -> tuple[Scalar, ...] | None:
    """Return a tuple that may be a shape, and None for anything else."""
    is_shape = type(value) is tuple and all(isinstance(x, Scalar) and x.dtype == INT for x in value)
    return value if is_shape else None  # type: ignore[return-value]


def _compared(is_equality: bool, cx: Context, *pair: Value) -> Value:
    a, b = map(_integers, pair)
    if a is None or b is None:
        return NotImplemented
    if len(a) != len(b):
        return not is_equality
    code = cx.code
    are_equal = code.all(*(code.eq(x.value, y.value) for x, y in zip(a, b, strict=True)))
    return python_number(BOOL, are_equal if is_equality else code.not_(are_equal))


lowers(operator.eq, takes_lazies=True)(functools.partial(_compared, True))
lowers(operator.ne, takes_lazies=True)(functools.partial(_compared, False))


def _folded(ufunc: np.ufunc, cx: Context, *args: Value) -> Value:
    if len(args) != 1 or not (numbers := _integers(args[0])):
        return NotImplemented
    return functools.reduce(functools.partial(on_scalars, cx, ufunc), numbers)


lowers(math.prod)(functools.partial(_folded, np.multiply))
lowers(sum, takes_lazies=True)(functools.partial(_folded, np.add))


@INSPECT.in_loops(np.broadcast_shapes)
def _broadcast_shapes(cx: Context, *shapes: Value) -> Value:
    if any(_integers(each) is None for each in shapes):
        return NotImplemented
    extents = [tuple(x.value for x in _integers(each) or ()) for each in shapes]
    cx.check(*(cx.code.le(0, n) for each in extents for n in each))
    return tuple(python_number(INT, each) for each in broadcast_extents(cx, extents))
