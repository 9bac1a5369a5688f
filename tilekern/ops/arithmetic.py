"""The four basic operations. Narrow floats compute in float32 and round once more on the store."""

from .._calls.declare import binary
from .._dtypes.table import FLOATS, INTEGERS, REALS
from .._language.elements import Lanes


@binary(REALS)
def add(a: Lanes, b: Lanes) -> Lanes:
    """`x1 + x2`. Integers wrap; on bool it is "or".

    >>> tk.add(np.float16([1, 2]), 0.5)
    array([1.5, 2.5], dtype=float16)
    """
    return a + b


@binary(INTEGERS | FLOATS)
def subtract(a: Lanes, b: Lanes) -> Lanes:
    """`x1 - x2`. Integers wrap.

    >>> tk.subtract(np.uint8([5, 0]), 1)
    array([  4, 255], dtype=uint8)
    """
    return a - b


@binary(REALS)
def multiply(a: Lanes, b: Lanes) -> Lanes:
    """`x1 * x2`. Integers wrap; on bool it is "and".

    >>> tk.multiply([[1], [2]], [10, 20])
    array([[10, 20],
           [20, 40]])
    """
    return a * b


@binary(FLOATS, cost=8)
def divide(a: Lanes, b: Lanes) -> Lanes:
    """`x1 / x2`. Integers divide as floats.

    >>> tk.divide([1, 0, 3], [0, 0, 2])
    array([inf, nan, 1.5])
    """
    return a / b
