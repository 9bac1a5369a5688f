"""Roots, exponentials and logarithms."""

import numpy as np

from .._frontend.declare import unary
from .._ir.dtypes.table import FLOATS
from .._kernels.math import exponential, sigmoids
from .._language import lanes
from .._language.elements import Lanes


@unary(FLOATS, cost=8)
def sqrt(x: Lanes) -> Lanes:
    """The square root.

    >>> tk.sqrt([4.0, 2.0])
    array([2.        , 1.41421356])
    """
    return lanes.sqrt(x)


@unary(FLOATS, cost=24, like=np.exp)
def exp(x: Lanes) -> Lanes:
    """`exp(x)`.

    >>> tk.exp([1.0, 2.0])
    array([2.71828183, 7.3890561 ])
    """
    return exponential.exp(x)


@unary(FLOATS, cost=24, like=np.exp)
def log(x: Lanes) -> Lanes:
    """`log(x)`.

    >>> tk.log([1.0, 2.0])
    array([0.        , 0.69314718])
    """
    return exponential.log(x)


@unary(FLOATS, cost=32, like=np.exp)
def log1p(x: Lanes) -> Lanes:
    """`log1p(x)`.

    >>> tk.log1p([1.0, 2.0])
    array([0.69314718, 1.09861229])
    """
    return exponential.log1p(x)


@unary(FLOATS, cost=40, like=np.exp)
def tanh(x: Lanes) -> Lanes:
    """`tanh(x)`.

    >>> tk.tanh([1.0, 2.0])
    array([0.76159416, 0.96402758])
    """
    return sigmoids.tanh(x)


@unary(FLOATS, cost=48, like=np.exp)
def erf(x: Lanes) -> Lanes:
    """`erf(x)`.

    >>> tk.erf([1.0, 2.0])
    array([0.84270079, 0.99532227])
    """
    return sigmoids.erf(x)
