"""Functions of floats. Integers are converted first."""

from collections.abc import Callable

import numpy as np

from .._call.declare import binary
from .._ir.dtypes.codecs import codec
from .._ir.dtypes.table import FLOATS
from .._ir.promotion import result_like
from .._ir.rules import Loop
from .._kernels.math.angles import angle
from .._kernels.math.exponential import LOG2_E, exp, exp2
from .._kernels.math.logarithms import log1p_of_fraction
from .._kernels.math.roots import length
from .._language.elements import Lanes
from .._language.lanes import fma, like, select
from .._language.target import Target


@binary(FLOATS)
def copysign(loop: Loop, target: Target) -> Callable[..., Lanes]:
    """`x1` with the sign of `x2`.

    >>> tk.copysign([1.0, -2.0], [-0.0, 3.0])
    array([-1.,  2.])
    """
    form = loop.inputs[0].format
    assert form is not None
    sign, size = form.sign_bit * form.is_signed, form.sign_bit - 1
    if form.nan == "minus_zero":  # neither zero nor NaN has a sign to change
        return lambda a, b: select(a & size == 0, a, a & size | b & sign)
    return lambda a, b: a & size | b & sign


@binary(FLOATS, needs_format=True)
def nextafter(loop: Loop, target: Target) -> Callable[..., Lanes]:
    """The neighbour of `x1` in the direction of `x2`, or `x2` if they are equal.

    >>> tk.nextafter(np.float16([1, 0]), np.float16([2, -1]))
    array([ 1.001e+00, -5.960e-08], dtype=float16)
    """
    form, decode = loop.inputs[0].format, codec(loop.inputs[0], target).decode
    assert form is not None
    sign = form.sign_bit * form.is_signed
    minus_zero = 0 if form.nan == "minus_zero" else sign

    def rule(a: Lanes, b: Lanes) -> Lanes:
        x, y = decode(a), decode(b)
        stepped = select(x == 0, b & sign | 1, select((x < y) == (x > 0), a + 1, a - 1))
        stepped = select(stepped == sign, minus_zero, stepped)
        return select(x != x, a, select((x == y) | (y != y), b, stepped))

    return rule


@binary(FLOATS)
def heaviside(a: Lanes, b: Lanes) -> Lanes:
    """0 where `x1` is negative, `x2` where it is zero, and 1 where it is positive.

    >>> tk.heaviside([-3.0, 0.0, 2.0], 0.5)
    array([0. , 0.5, 1. ])
    """
    return select(a == 0, b, select(a != a, a, like(a, a > 0)))


@binary(FLOATS, cost=48)
def arctan2(a: Lanes, b: Lanes) -> Lanes:
    """The angle of the point (`x2`, `x1`), from -pi to pi.

    >>> tk.arctan2([1.0, 0.0], -1)
    array([2.35619449, 3.14159265])
    """
    return angle(a, b)


@binary(FLOATS, cost=24)
def hypot(a: Lanes, b: Lanes) -> Lanes:
    """`sqrt(x1**2 + x2**2)`, without overflow or underflow on the way.

    >>> tk.hypot([3, 3e200], [4, 4e200])
    array([5.e+000, 5.e+200])
    """
    return length(a, b)


def _gap(a: Lanes, b: Lanes) -> Lanes:
    return select(a == b, 0, abs(a - b))  # also of equal infinities


@binary(FLOATS, cost=48)
def logaddexp(a: Lanes, b: Lanes) -> Lanes:
    """`log(exp(x1) + exp(x2))`, without overflow.

    >>> tk.logaddexp([0.0, 1000.0], [0.0, -np.inf])
    array([6.93147181e-01, 1.00000000e+03])
    """
    return max(a, b) + log1p_of_fraction(exp(-_gap(a, b)))


@binary(FLOATS, cost=48)
def logaddexp2(a: Lanes, b: Lanes) -> Lanes:
    """`log2(2**x1 + 2**x2)`, without overflow.

    >>> tk.logaddexp2([3.0, 2000.0], [3.0, 0.0])
    array([   4., 2000.])
    """
    return fma(log1p_of_fraction(exp2(-_gap(a, b))), LOG2_E, max(a, b))


@binary(FLOATS, cost=24, promote=result_like(np.hypot), names=None)
def exp_diff(a: Lanes, b: Lanes) -> Lanes:
    """`exp(a - b)`, the step of a softmax, in the dtype of `hypot(a, b)`.

    >>> tk.exp_diff([1.0, 2.0], 2)
    array([0.36787944, 1.        ])
    """
    return exp(a - b)


@binary(FLOATS, promote=result_like(np.hypot), names=None)
def leaky_relu(x: Lanes, slope: Lanes) -> Lanes:
    """`x*slope` where `x` is negative and `x` elsewhere, in the dtype of `hypot(x, slope)`.

    >>> tk.leaky_relu([-4.0, 3.0], 0.25)
    array([-1.,  3.])
    """
    return select(x < 0, x * slope, x)


atan2 = arctan2
