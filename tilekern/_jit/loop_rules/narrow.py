"""Arithmetic on float16 and the floats of ml_dtypes, whose values a loop holds as their stored bits.

NumPy computes such an op in float32 and rounds the result, and so does this.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._language.elements import float32
from ..._schedule.groups.nodes import DType
from ..loops.context import Context
from ..loops.sweeps import mapped, scalar_in
from ..loops.values import FLOAT, INT, Numeric, Parts, Scalar, element_of, is_narrow, shape_of
from ..tracer.stops import Fallback
from .casts import cast
from .elements import inlined

_TESTS = (
    np.equal,
    np.not_equal,
    np.less,
    np.less_equal,
    np.greater,
    np.greater_equal,
    np.isnan,
    np.isfinite,
)
_EXACT = (
    *_TESTS,
    np.add,
    np.subtract,
    np.multiply,
    np.divide,
    np.sqrt,
    np.square,
    np.negative,
    np.absolute,
)
# ml_dtypes may promote by a Python number's value. A loop takes those between these, if they agree.
_ENDS: dict[DType, tuple[float, float]] = {INT: (-127, 127), FLOAT: (-6e4, 6e4)}


def has_narrow(*values: Numeric) -> bool:
    return any(is_narrow(value.dtype) for value in values)


def promoted(
    cx: Context, function: Callable[..., Any], ufunc: np.ufunc, args: Sequence[Numeric]
) -> list[Numeric]:
    """Convert the operands to the dtype that `function` computes in, which NumPy shows on samples."""
    args = [cx.settled(x) if isinstance(x, Scalar) else x for x in args]
    if ufunc not in _EXACT:
        raise Fallback(f"{ufunc.__name__} of a narrow float")
    # A comparison converts its operands as a sum does.
    trial = function if ufunc not in _TESTS else np.add if ufunc.nin == 2 else np.negative
    samples = [_samples(cx, x) for x in args]
    results = [trial(*given) for given in zip(*samples, strict=True)]
    dtype = getattr(results[0], "dtype", None)
    if dtype is None or any(getattr(result, "dtype", None) != dtype for result in results):
        raise Fallback("a narrow float beside this number")
    return [cast(cx, scalar_in(cx, x), dtype) for x in args]


def _samples(cx: Context, x: Numeric) -> tuple[object, object]:
    if not isinstance(x, Scalar) or issubclass(x.kind, np.generic):
        sample = np.ones((1,) * len(shape_of(x)), x.dtype)
        return (sample[()] if isinstance(x, Scalar) else sample,) * 2
    if (known := x.constant()) is not None:
        return known, known
    if x.dtype not in _ENDS:
        raise Fallback("a narrow float beside this number")
    low, high = _ENDS[x.dtype]
    cx.check(cx.code.le(low, x.value), cx.code.le(x.value, high))
    return low, high


def computed(cx: Context, ufunc: np.ufunc, args: Sequence[Numeric]) -> Numeric:
    """Apply an exact ufunc to operands of one narrow dtype."""
    code, dtype, function = cx.code, args[0].dtype, inlined(ufunc, "f")
    assert function

    def rounded(result: DType, *operands: Parts) -> Parts:
        (value,) = function(code, *((code.convert(x, float32),) for (x,) in operands))
        return (code.convert(value, element_of(result)),)

    result = np.dtype(bool) if ufunc in _TESTS else dtype
    return mapped(cx, result, functools.partial(rounded, result), *args)
