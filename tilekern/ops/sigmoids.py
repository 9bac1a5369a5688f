"""The S-shaped functions that NumPy lacks. They have the dtypes of `exp`."""

import numpy as np

from .._call.declare import inexact
from .._kernels.math import sigmoids
from .._language.elements import Lanes


@inexact(24, like=np.exp)
def erf(x: Lanes) -> Lanes:
    """The error function.

    >>> tk.erf([0.0, 1.0, np.inf])
    array([0.        , 0.84270079, 1.        ])
    """
    return sigmoids.erf(x)


@inexact(48, like=np.exp)
def erfc(x: Lanes) -> Lanes:
    """`1 - erf(x)`, which keeps its digits for large `x`.

    >>> tk.erfc([0.0, 10.0])
    array([1.00000000e+00, 2.08848758e-45])
    """
    return sigmoids.erfc(x)


@inexact(32, sigmoids.fast_sigmoid, like=np.exp)
def sigmoid(x: Lanes) -> Lanes:
    """`1 / (1 + exp(-x))`, without overflow.

    >>> tk.sigmoid([0.0, 2.0, -1000.0])
    array([0.5       , 0.88079708, 0.        ])
    """
    return sigmoids.sigmoid(x)
