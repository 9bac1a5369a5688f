"""How a function here says which calls it takes.

One that stands for a function of NumPy's or SciPy's has its signature, or a part of that.
It raises `Declined` before it writes anything, and its caller then uses that function, which also raises
the errors.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._kernels.tile import Kernel
from .._runtime.tasks import is_built

LEAST_ELEMENTS = 2048  # With fewer, starting a kernel from Python costs more than it saves.
TASK_BYTES = 1 << 18


class Declined(Exception):
    pass


def require(condition: object) -> None:
    if not condition:
        raise Declined


@np.errstate(all="ignore")
def first_result(
    ways: Sequence[Callable[..., Any]],
    args: Sequence[Any],
    named: Mapping[str, Any],
    is_interrupt: Callable[[Exception], bool] = lambda error: False,
) -> Any:
    """Return the result of the first way that takes a call, or `NotImplemented`.

    A way that fails on its arguments has declined them too.
    """
    for way in ways:
        try:
            return way(*args, **named)
        except (
            Declined,
            ArithmeticError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            if is_interrupt(error):
                raise
    return NotImplemented


def are_built(*kernels: Kernel | None) -> bool:
    """Ask for each kernel, since a recording notes those that are asked for."""
    answers = [kernel is not None and is_built(kernel) for kernel in kernels]
    return all(answers)


def require_built(*kernels: Kernel | None) -> None:
    """Call it before looking at sizes, so that a recording notes the kernels for all sizes."""
    require(are_built(*kernels))


def require_plain(*arrays: Any, kinds: str = "iuf") -> None:
    """Require ordinary arrays of NumPy's own dtypes, of these kinds."""
    for array in arrays:
        require(
            type(array) is np.ndarray and array.dtype.isbuiltin == 1 and array.dtype.kind in kinds
        )


def is_in_c_order(strides: tuple[int, ...]) -> bool:
    """Return whether NumPy's results that keep this layout's order of axes are in C order."""
    return all(map(int.__ge__, strides, strides[1:])) and min(strides, default=1) > 0


def has_negative_zero(floats: Any) -> bool:
    """Its bits are those of the least integer."""
    return bool(floats.view(f"i{floats.itemsize}").min() == -(2 ** (8 * floats.itemsize - 1)))


def ceiling(count: int, part: int) -> int:
    return -(-count // part)
