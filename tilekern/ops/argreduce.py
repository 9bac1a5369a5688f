"""Where the extremes are. The first of equals wins, -0 equals +0, and the first NaN wins."""

from .._calls.declare import arg_reduction
from .._dtypes.order import Order
from .._planning.reductions import Output

_LARGEST, _SMALLEST = Order(largest=True), Order(largest=False)


@arg_reduction
def argmax() -> Output:
    """The index of the first largest element, or of the first NaN.

    >>> tk.argmax([[1, 7, 7], [9, 0, 2]], axis=1)
    array([1, 0])
    """
    return Output(_LARGEST)


@arg_reduction
def argmin() -> Output:
    """The index of the first smallest element, or of the first NaN.

    >>> tk.argmin([[1, 7, 7], [9, 0, 2]])
    np.int64(4)
    """
    return Output(_SMALLEST)
