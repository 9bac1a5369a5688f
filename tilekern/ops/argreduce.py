"""Where the extremes are. The first of equals wins, -0 equals +0, and the first NaN wins."""

from .._api.declare import arg_reduction, merge
from .._dtypes.order import Order
from .._kernels.merges import merging
from .._kernels.rules import Rules
from .._planning.reductions import Output

_LARGEST, _SMALLEST = Order(largest=True), Order(largest=False)


@arg_reduction
def argmax() -> tuple[Output, ...]:
    """The index of the first largest element, or of the first NaN.

    >>> tk.argmax([[1, 7, 7], [9, 0, 2]], axis=1)
    array([1, 0])
    """
    return (Output(_LARGEST),)


@arg_reduction
def argmin() -> tuple[Output, ...]:
    """The index of the first smallest element, or of the first NaN.

    >>> tk.argmin([[1, 7, 7], [9, 0, 2]])
    np.int64(4)
    """
    return (Output(_SMALLEST),)


@arg_reduction
def nanargmax() -> tuple[Output, ...]:
    """The index of the first largest element that is not NaN. An all-NaN slice is a ValueError.

    >>> tk.nanargmax([np.nan, -np.inf])
    np.int64(1)
    """
    return (Output(Order(largest=True, skips_nan=True)),)


@arg_reduction
def nanargmin() -> tuple[Output, ...]:
    """The index of the first smallest element that is not NaN. An all-NaN slice is a ValueError.

    >>> tk.nanargmin([[np.nan, 4], [2, 3]], axis=0)
    array([1, 1])
    """
    return (Output(Order(largest=False, skips_nan=True)),)


@arg_reduction
def max() -> tuple[Output, ...]:
    """The largest element, or NaN if there is one.

    >>> tk.max([[1, 7, 7], [9, 0, 2]], axis=0)
    array([9, 7, 7])
    """
    return (Output(_LARGEST, "value", widens=True),)


@arg_reduction
def min() -> tuple[Output, ...]:
    """The smallest element, or NaN if there is one.

    >>> tk.min([[1, 7, 7], [9, 0, 2]], axis=1, keepdims=True)
    array([[1],
           [0]])
    """
    return (Output(_SMALLEST, "value", widens=True),)


@arg_reduction
def max_with_index() -> tuple[Output, ...]:
    """`(values, indices)` of `argmax`, in one pass. Each value is the element at its index.

    >>> tk.max_with_index([[1, 7, 7], [9, 0, 2]], axis=1)
    (array([7, 9]), array([1, 0]))
    """
    return Output(_LARGEST, "value"), Output(_LARGEST)


@arg_reduction
def min_with_index() -> tuple[Output, ...]:
    """`(values, indices)` of `argmin`, in one pass. Each value is the element at its index.

    >>> tk.min_with_index([3.0, -1.0, -1.0])
    (np.float64(-1.0), np.int64(1))
    """
    return Output(_SMALLEST, "value"), Output(_SMALLEST)


@arg_reduction
def argminmax() -> tuple[Output, ...]:
    """`(argmin, argmax)`, in one pass.

    >>> tk.argminmax([3, 9, 1])
    (np.int64(2), np.int64(1))
    """
    return Output(_SMALLEST), Output(_LARGEST)


@merge
def merge_argmax(skip_nan: bool) -> Rules:
    """The larger of two partial `(values, indices)`, elementwise.

    NaN wins, or loses with `skip_nan`. Ties go to the lower index, so merges may come in any order.

    >>> tk.merge_argmax([5, 2], [0, 1], [5, 8], [10, 11])
    (array([5, 8]), array([ 0, 11]))
    """
    return merging(Order(largest=True, skips_nan=skip_nan))


@merge
def merge_argmin(skip_nan: bool) -> Rules:
    """The smaller of two partial `(values, indices)`, elementwise.

    NaN wins, or loses with `skip_nan`. Ties go to the lower index, so merges may come in any order.

    >>> tk.merge_argmin([np.nan], [0], [8.0], [10], skip_nan=True)
    (array([8.]), array([10]))
    """
    return merging(Order(largest=False, skips_nan=skip_nan))
