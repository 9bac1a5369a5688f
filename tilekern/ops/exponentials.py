"""Exponentials and logarithms. Integers are converted to floats first."""

from .._call.declare import inexact
from .._ir.dtypes.table import COMPLEX
from .._kernels.math import complex_functions, exponential, logarithms
from .._language.elements import Lanes


@inexact(20, special={COMPLEX: complex_functions.exp})
def exp(x: Lanes) -> Lanes:
    """`e ** x`.

    >>> tk.exp([0.0, 1.0, -np.inf])
    array([1.        , 2.71828183, 0.        ])
    """
    return exponential.exp(x)


@inexact(20)
def exp2(x: Lanes) -> Lanes:
    """`2 ** x`, exact for whole numbers.

    >>> tk.exp2([3.0, -0.5])
    array([8.        , 0.70710678])
    """
    return exponential.exp2(x)


@inexact(32, exponential.fast_expm1)
def expm1(x: Lanes) -> Lanes:
    """`exp(x) - 1`, which keeps its digits near 0.

    >>> tk.expm1(1e-20)
    np.float64(1e-20)
    """
    return exponential.expm1(x)


@inexact(24, special={COMPLEX: complex_functions.log})
def log(x: Lanes) -> Lanes:
    """The natural logarithm. For a negative real it is NaN.

    >>> tk.log([1.0, 0.0, -1.0])
    array([  0., -inf,  nan])
    """
    return logarithms.log(x)


@inexact(24)
def log2(x: Lanes) -> Lanes:
    """The logarithm to base 2, exact for its powers.

    >>> tk.log2([8.0, 10.0])
    array([3.        , 3.32192809])
    """
    return logarithms.log2(x)


@inexact(24)
def log10(x: Lanes) -> Lanes:
    """The logarithm to base 10, exact for its powers.

    >>> tk.log10([1000.0, 2.0])
    array([3.     , 0.30103])
    """
    return logarithms.log10(x)


@inexact(28)
def log1p(x: Lanes) -> Lanes:
    """`log(1 + x)`, which keeps its digits near 0.

    >>> tk.log1p(1e-20)
    np.float64(1e-20)
    """
    return logarithms.log1p(x)
