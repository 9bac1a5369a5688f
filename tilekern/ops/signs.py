"""Signs and sizes. On narrow floats they are a matter of one bit, and need no decoding."""

import builtins
from collections.abc import Callable

from .._call.declare import unary
from .._ir.dtypes.table import COMPLEX, FLOATS, INTEGERS, ML_FLOATS, NARROW_FLOATS, REALS
from .._ir.rules import Loop, OnBits
from .._kernels.math import complex_functions
from .._language.elements import Lanes, uint8
from .._language.lanes import like, select
from .._language.target import Target

_WITH_SIGN_BIT = frozenset(
    each
    for each in NARROW_FLOATS
    if each.format and each.format.is_signed and each.format.nan != "minus_zero"
)


def _sign_bit(loop: Loop) -> int:
    form = loop.inputs[0].format
    assert form is not None
    return form.sign_bit * form.is_signed


def _flipping(loop: Loop, target: Target) -> Callable[..., Lanes]:
    bit = _sign_bit(loop)
    return lambda bits: bits ^ bit


def _clearing(loop: Loop, target: Target) -> Callable[..., Lanes]:
    size = _sign_bit(loop) - 1
    return lambda bits: bits & size


_COPY = OnBits(lambda loop, target: lambda bits: bits)


@unary(INTEGERS | FLOATS, {_WITH_SIGN_BIT: OnBits(_flipping), COMPLEX: lambda z: (-z[0], -z[1])})
def negative(x: Lanes) -> Lanes:
    """`-x`. Integers wrap.

    >>> tk.negative([1, -2])
    array([-1,  2])
    """
    return -x


@unary(INTEGERS | FLOATS | COMPLEX, {NARROW_FLOATS: _COPY})
def positive(x: Lanes) -> Lanes:
    """`+x`, a copy.

    >>> tk.positive([1, -2])
    array([ 1, -2])
    """
    return x


@unary(INTEGERS | FLOATS, {NARROW_FLOATS: _COPY, COMPLEX: lambda z: (z[0], -z[1])})
def conjugate(x: Lanes) -> Lanes:
    """With the imaginary part negated. A real is copied.

    >>> tk.conjugate([1 + 2j, -3j])
    array([ 1.-2.j, -0.+3.j])
    """
    return x


@unary(REALS, {_WITH_SIGN_BIT: OnBits(_clearing), COMPLEX: complex_functions.absolute})
def absolute(x: Lanes) -> Lanes:
    """The size. That of a complex number is real, and the least signed integer stays as it is.

    >>> tk.absolute([-2, 3 + 4j])
    array([2., 5.])
    """
    return builtins.abs(x)


@unary(FLOATS, {_WITH_SIGN_BIT: OnBits(_clearing)})
def fabs(x: Lanes) -> Lanes:
    """The size, as a float.

    >>> tk.fabs([-2, 3])
    array([2., 3.])
    """
    return builtins.abs(x)


def _sign_or(x: Lanes, of_zero: Lanes) -> Lanes:
    return select(x > 0, 1, select(x < 0, like(x, -1), of_zero))


@unary(INTEGERS | FLOATS, {ML_FLOATS: lambda x: _sign_or(x, x), COMPLEX: complex_functions.sign})
def sign(x: Lanes) -> Lanes:
    """-1, 0, 1 or NaN, and `x / abs(x)` for a complex number. Only ml_dtypes' floats keep -0.

    >>> tk.sign([-3.0, -0.0, 0.5])
    array([-1.,  0.,  1.])
    """
    return _sign_or(x, select(x == 0, 0, x))


@unary(FLOATS)
def signbit(loop: Loop, target: Target) -> Callable[..., Lanes]:
    """Whether the sign is set, as it is in -0.

    >>> tk.signbit([-1.0, -0.0, 0.0])
    array([ True,  True, False])
    """
    bit = _sign_bit(loop)
    return lambda bits: uint8(bits & bit != 0)


abs, conj = absolute, conjugate
