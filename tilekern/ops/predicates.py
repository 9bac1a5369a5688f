"""Comparisons and logic, which give bool. Integers compare exactly, whatever their dtypes."""

import operator
from collections.abc import Callable

from .._call.declare import ByGroup, binary, unary
from .._ir.dtypes.table import COMPLEX, LONG_INTEGERS, REALS
from .._ir.rules import Loop, OnBits
from .._kernels.math.complex import are_equal
from .._language.elements import Lanes, uint8
from .._language.lanes import bitcast, select, signed
from .._language.target import Target


def _across_signs(compare: Callable[..., Lanes]) -> ByGroup:
    """int64 and uint64 have no common dtype. A negative number is the smaller; the rest are unsigned."""

    def make(loop: Loop, target: Target) -> Callable[..., Lanes]:
        first, second = (dtype.compute for dtype in loop.inputs)
        if first == second:
            return lambda a, b: uint8(compare(bitcast(a, first), bitcast(b, first)))
        if first.kind == "int":
            return lambda a, b: uint8(select(signed(a) < 0, compare(0, 1), compare(a, b)))
        return lambda a, b: uint8(select(signed(b) < 0, compare(1, 0), compare(a, b)))

    return {LONG_INTEGERS: OnBits(make)}


@binary(REALS, {**_across_signs(operator.eq), COMPLEX: are_equal}, compare=operator.eq)
def equal(a: Lanes, b: Lanes) -> Lanes:
    """`x1 == x2`.

    >>> tk.equal([1.0, 2.0, np.nan], 2)
    array([False,  True, False])
    """
    return a == b


@binary(
    REALS,
    {**_across_signs(operator.ne), COMPLEX: lambda a, b: ~are_equal(a, b)},
    compare=operator.ne,
)
def not_equal(a: Lanes, b: Lanes) -> Lanes:
    """`x1 != x2`.

    >>> tk.not_equal([1.0, 2.0, np.nan], 2)
    array([ True, False,  True])
    """
    return a != b


@binary(REALS, _across_signs(operator.lt), compare=operator.lt)
def less(a: Lanes, b: Lanes) -> Lanes:
    """`x1 < x2`.

    >>> tk.less([1.0, 2.0, np.nan], 2)
    array([ True, False, False])
    """
    return a < b


@binary(REALS, _across_signs(operator.le), compare=operator.le)
def less_equal(a: Lanes, b: Lanes) -> Lanes:
    """`x1 <= x2`.

    >>> tk.less_equal([1.0, 2.0, np.nan], 2)
    array([ True,  True, False])
    """
    return a <= b


@binary(REALS, _across_signs(operator.gt), compare=operator.gt)
def greater(a: Lanes, b: Lanes) -> Lanes:
    """`x1 > x2`.

    >>> tk.greater([1.0, 2.0, np.nan], 2)
    array([False, False, False])
    """
    return a > b


@binary(REALS, _across_signs(operator.ge), compare=operator.ge)
def greater_equal(a: Lanes, b: Lanes) -> Lanes:
    """`x1 >= x2`.

    >>> tk.greater_equal([1.0, 2.0, np.nan], 2)
    array([False,  True, False])
    """
    return a >= b


@binary(REALS)
def logical_and(a: Lanes, b: Lanes) -> Lanes:
    """Whether both are nonzero. NaN is.

    >>> tk.logical_and([0.0, 2.0, np.nan], [0, 0, 1])
    array([False, False,  True])
    """
    return (a != 0) & (b != 0)


@binary(REALS)
def logical_or(a: Lanes, b: Lanes) -> Lanes:
    """Whether either is nonzero. NaN is.

    >>> tk.logical_or([0.0, 2.0, np.nan], [0, 0, 1])
    array([False,  True,  True])
    """
    return (a != 0) | (b != 0)


@binary(REALS)
def logical_xor(a: Lanes, b: Lanes) -> Lanes:
    """Whether just one is nonzero. NaN is.

    >>> tk.logical_xor([0.0, 2.0, np.nan], [0, 0, 1])
    array([False,  True, False])
    """
    return (a != 0) ^ (b != 0)


@unary(REALS)
def logical_not(a: Lanes) -> Lanes:
    """Whether it is zero.

    >>> tk.logical_not([0.0, 2.0, np.nan])
    array([ True, False, False])
    """
    return a == 0
