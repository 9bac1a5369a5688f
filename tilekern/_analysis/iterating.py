"""Python's own `min`, `max` and `sum` of a vector, which go through its elements in order."""

import functools
from typing import Any

import numpy as np

from .forms import require, require_plain

_PART = 1 << 14


def _require_vector(a: Any) -> None:
    require_plain(a)
    require(a.ndim == 1 and a.size and a.dtype.char not in "eg")


def _extreme(is_largest: bool, a: Any, /) -> Any:
    """No comparison with NaN holds, so one is the result only if it comes first."""
    _require_vector(a)
    best = a[a.argmax() if is_largest else a.argmin()]
    if best == best or a[0] != a[0]:
        return best
    return a[(a == (np.fmax if is_largest else np.fmin).reduce(a)).argmax()]


largest, least = (functools.partial(_extreme, is_largest) for is_largest in (True, False))


def total(a: Any, /) -> Any:
    _require_vector(a)
    sums = np.zeros(min(a.size, _PART) + 1, a.dtype)
    for first in range(0, a.size, _PART):
        part = a[first : first + _PART]
        sums[1 : part.size + 1] = part
        sums[0] = np.add.accumulate(sums[: part.size + 1], dtype=a.dtype)[-1]
    return sums[0]
