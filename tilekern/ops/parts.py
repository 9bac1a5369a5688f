"""Floats taken apart and put together."""

from collections.abc import Callable

from .._call.declare import binary, unary, unary_pair
from .._ir.dtypes.codecs import codec
from .._ir.dtypes.table import FLOATS, ML_FLOATS
from .._ir.rules import Loop
from .._kernels.math import parts
from .._kernels.math.floats import INF, NAN
from .._language.elements import Lanes
from .._language.lanes import select
from .._language.target import Target


@unary_pair(FLOATS)
def modf(x: Lanes) -> Lanes:
    """`(fraction, whole)`, both with the sign of `x`.

    >>> tk.modf([2.5, -0.25])
    (array([ 0.5 , -0.25]), array([ 2., -0.]))
    """
    return parts.fraction_and_whole(x)


@unary_pair(FLOATS, cost=4, needs_format=True)
def frexp(x: Lanes) -> Lanes:
    """`(mantissa, exponent)`, with a mantissa whose size is from 1/2 to 1 and an int32 exponent.

    Zero, infinity and NaN are their own mantissas, with the exponent 0.

    >>> tk.frexp([8.0, -0.75])
    (array([ 0.5 , -0.75]), array([4, 0], dtype=int32))
    """
    return parts.mantissa_and_exponent(x)


@binary(FLOATS, cost=4)
def ldexp(a: Lanes, b: Lanes) -> Lanes:
    """`x1 * 2**x2` for an integer `x2`, rounded once.

    >>> tk.ldexp(np.float32(2.0**-149), [149, 276])
    array([1.0000000e+00, 1.7014118e+38], dtype=float32)
    """
    return parts.times_power_of_two(a, b)


@unary(FLOATS, needs_format=True)
def spacing(loop: Loop, target: Target) -> Callable[..., Lanes]:
    """The step to the neighbour that is further from zero. As in NumPy, float16 steps upwards.

    >>> tk.spacing(np.float32([1, -2]))
    array([ 1.1920929e-07, -2.3841858e-07], dtype=float32)
    """
    dtype = loop.inputs[0]
    (decode, encode), form = codec(dtype, target), dtype.format
    assert form is not None
    if dtype.name == "float16":
        return lambda bits: encode(_upwards(decode, bits))
    size, largest, keeps_minus_zero = form.sign_bit - 1, form.largest_code, dtype in ML_FLOATS
    beyond = {"ieee": None, "none": 0.0}.get(form.nan, NAN)
    last, of_last = (largest, beyond) if beyond is not None else (size + 1, NAN)

    def rule(bits: Lanes) -> Lanes:
        x = decode(bits)
        step = decode(select((x == 0) & (not keeps_minus_zero), 0, bits) + 1) - x
        return encode(select(bits & size == last, of_last, step))

    return rule


def _upwards(decode: Callable[[Lanes], Lanes], bits: Lanes) -> Lanes:
    x = decode(bits)
    return select(abs(x) == INF, NAN, decode(select(x < 0, bits - 1, (bits & 0x7FFF) + 1)) - x)
