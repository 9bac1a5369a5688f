"""The hyperbolic functions and their inverses. Integers are converted to floats first."""

from .._call.declare import inexact
from .._kernels.math import hyperbolic
from .._language.elements import Lanes


@inexact(40, hyperbolic.fast_sinh)
def sinh(x: Lanes) -> Lanes:
    """The hyperbolic sine. It overflows only where the result does.

    >>> tk.sinh(np.float32([1, 89.25]))
    array([1.1752012e+00, 2.8823884e+38], dtype=float32)
    """
    return hyperbolic.sinh(x)


@inexact(40, hyperbolic.fast_cosh)
def cosh(x: Lanes) -> Lanes:
    """The hyperbolic cosine. It overflows only where the result does.

    >>> tk.cosh([0.0, 1.0])
    array([1.        , 1.54308063])
    """
    return hyperbolic.cosh(x)


@inexact(28, hyperbolic.fast_tanh)
def tanh(x: Lanes) -> Lanes:
    """The hyperbolic tangent, from -1 to 1.

    >>> tk.tanh([0.5, -100.0])
    array([ 0.46211716, -1.        ])
    """
    return hyperbolic.tanh(x)


@inexact(56)
def arcsinh(x: Lanes) -> Lanes:
    """The inverse of `sinh`.

    >>> tk.arcsinh([1.0, 1e300])
    array([  0.88137359, 691.46867508])
    """
    return hyperbolic.arcsinh(x)


@inexact(56)
def arccosh(x: Lanes) -> Lanes:
    """The inverse of `cosh`. Below 1 it is NaN.

    >>> tk.arccosh([1.0, 2.0, 0.5])
    array([0.       , 1.3169579,       nan])
    """
    return hyperbolic.arccosh(x)


@inexact(48, hyperbolic.fast_arctanh)
def arctanh(x: Lanes) -> Lanes:
    """The inverse of `tanh`. Beyond 1 it is NaN.

    >>> tk.arctanh([0.5, -1.0])
    array([0.54930614,       -inf])
    """
    return hyperbolic.arctanh(x)


asinh, acosh, atanh = arcsinh, arccosh, arctanh
