"""Sums, products, quotients and powers. Narrow floats compute in float32 and round on the store."""

from collections.abc import Callable

import numpy as np

from .._call.declare import binary, binary_with_precision, unary
from .._ir.dtypes.codecs import codec
from .._ir.dtypes.table import COMPLEX, FLOATS, INTEGERS, REALS, SINGLE_FLOATS
from .._ir.promotion import result_like
from .._ir.rules import Loop
from .._kernels.math import complex as complex_math
from .._kernels.math import complex_functions, powers
from .._language.elements import Lanes
from .._language.lanes import saturating_add, saturating_subtract, select
from .._language.target import Target


@binary(REALS, {COMPLEX: complex_math.sum_of})
def add(a: Lanes, b: Lanes) -> Lanes:
    """`x1 + x2`. Integers wrap; on bool it is "or".

    >>> tk.add(np.float16([1, 2]), 0.5)
    array([1.5, 2.5], dtype=float16)
    """
    return a + b


@binary(INTEGERS | FLOATS, {COMPLEX: complex_math.difference})
def subtract(a: Lanes, b: Lanes) -> Lanes:
    """`x1 - x2`. Integers wrap.

    >>> tk.subtract(np.uint8([5, 0]), 1)
    array([  4, 255], dtype=uint8)
    """
    return a - b


@binary(REALS, {COMPLEX: complex_math.product})
def multiply(a: Lanes, b: Lanes) -> Lanes:
    """`x1 * x2`. Integers wrap; on bool it is "and".

    >>> tk.multiply([[1], [2]], [10, 20])
    array([[10, 20],
           [20, 40]])
    """
    return a * b


@binary_with_precision(FLOATS, {COMPLEX: complex_math.quotient}, fast={}, cost=8)
def divide(a: Lanes, b: Lanes) -> Lanes:
    """`x1 / x2`. Integers divide as floats. Both precisions run the same, exact kernel.

    >>> tk.divide([1, 0, 3], [0, 0, 2])
    array([inf, nan, 1.5])
    """
    return a / b


@binary_with_precision(
    FLOATS,
    {
        SINGLE_FLOATS: powers.single_power,
        INTEGERS: powers.integer_power,
        COMPLEX: complex_math.power,
    },
    fast={SINGLE_FLOATS: powers.fast_single_power},
    cost=64,
    not_negative=(1, "Integers to negative integer powers are not allowed; pass dtype=float"),
)
def power(a: Lanes, b: Lanes) -> Lanes:
    """`x1 ** x2`, with C99's special values. Integers wrap, and refuse a negative exponent.

    `precision="fast"` keeps float32 and narrower floats in float32 throughout.

    >>> tk.power([4.0, -8.0, 0.0], [0.5, 2, -1])
    array([ 2., 64., inf])
    """
    return powers.double_power(a, b)


@binary_with_precision(FLOATS, {SINGLE_FLOATS: powers.single_power}, fast={}, cost=64)
def float_power(a: Lanes, b: Lanes) -> Lanes:
    """`x1 ** x2` in float64, or in one of ml_dtypes' floats if both are of it.

    >>> tk.float_power([2, 10], -2)
    array([0.25, 0.01])
    """
    return powers.double_power(a, b)


@unary(INTEGERS | FLOATS, {COMPLEX: complex_functions.square})
def square(x: Lanes) -> Lanes:
    """`x * x`. Integers wrap.

    >>> tk.square([3, -1.5])
    array([9.  , 2.25])
    """
    return x * x


def _integer_reciprocal(x: Lanes) -> Lanes:
    return select(abs(x) == 1, x, 0)


@unary(FLOATS, {INTEGERS: _integer_reciprocal, COMPLEX: complex_functions.reciprocal}, cost=8)
def reciprocal(x: Lanes) -> Lanes:
    """`1 / x`. For an integer it is truncated, and that of 0 is 0.

    >>> tk.reciprocal([4.0, -0.0])
    array([0.25, -inf])
    """
    return 1 / x


def _clamped(combine: Callable[..., Lanes], loop: Loop, target: Target) -> Callable[..., Lanes]:
    """Sub-byte integers saturate first in their bytes and then in their own range."""
    first, second = (codec(dtype, target).decode for dtype in loop.inputs)
    encode, (low, high) = codec(loop.outputs[0], target).encode, loop.outputs[0].limits
    return lambda a, b: encode(min(max(combine(first(a), second(b)), low), high))


@binary(INTEGERS, promote=result_like(np.add))
def add_saturate(loop: Loop, target: Target) -> Callable[..., Lanes]:
    """`x1 + x2` of integers, clamped to the dtype's range.

    >>> tk.add_saturate(np.uint8([100, 200]), 100)
    array([200, 255], dtype=uint8)
    """
    return _clamped(saturating_add, loop, target)


@binary(INTEGERS, promote=result_like(np.add))
def subtract_saturate(loop: Loop, target: Target) -> Callable[..., Lanes]:
    """`x1 - x2` of integers, clamped to the dtype's range.

    >>> tk.subtract_saturate(np.int8([0, -100]), 100)
    array([-100, -128], dtype=int8)
    """
    return _clamped(saturating_subtract, loop, target)


true_divide = divide
pow = power
