"""The primitives that run between two groups, each with the arguments of the call that it stands for.

NumPy does whatever is too small for a kernel, or has no kernel, or must fail.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._analysis.forms import first_result
from ..._analysis.selecting import Selection, can_select, gathered_rows, row_stride, row_width
from ..._bytecode.frames import disguised
from ..._bytecode.intrinsics import hidden
from ..._call import recording
from ..._kernels.analysis.selecting import COMPACT, EXPAND, GATHER_ROWS, POSITIONS
from ..._kernels.tile import Kernel
from ..._runtime.tasks import is_built
from ..policy import LEAST_COMPACTED, MOST_GATHERED_AT_ONCE
from ..program.errors import is_from_signal_handler

_LEAST_SHARED, _SAMPLED, _FEW_RUNS = 1 << 18, 1024, 16


def _leading_mask(x: Any, index: Any, kernels: dict[int, Kernel]) -> Any:
    """Return the mask of an index, if it covers the first axes of an array that the kernels can take."""
    mask = _only_array(index)
    is_mask = mask is not None and mask.dtype == bool and mask.flags.c_contiguous
    if not (is_mask and type(x) is np.ndarray and x.dtype.isnative):
        return None
    is_quick = x.size < LEAST_COMPACTED or (x.size == mask.size and _has_few_runs(mask))
    # A recording must note the kernels that other masks need.
    has_kernels = (not is_quick or recording.is_on()) and can_select(
        kernels, row_width(x, mask.ndim)
    )
    if is_quick or not has_kernels:
        return None
    fits = mask.ndim and x.shape[: mask.ndim] == mask.shape
    return mask if fits and row_stride(x, mask.ndim) is not None else None


def _has_few_runs(mask: Any) -> bool:
    """NumPy copies each run of a mask at once. On few of them only threads gain, which need much work."""
    if mask.size >= _LEAST_SHARED:
        return False
    sample = mask.ravel()[mask.size // 2 : mask.size // 2 + _SAMPLED]
    return bool(np.count_nonzero(sample[1:] > sample[:-1]) < _FEW_RUNS)


def _only_array(index: Any) -> Any:
    """Return the array with which an index begins, if the rest of it selects everything."""
    first, *rest = index if type(index) is tuple and index else (index,)
    are_whole = all(part is ... or (type(part) is slice and part == slice(None)) for part in rest)
    return first if type(first) is np.ndarray and are_whole else None


@hidden
def compact(x: Any, index: Any) -> Any:
    if (mask := _leading_mask(x, index, COMPACT)) is None:
        return x[index]
    return Selection(mask, row_width(x, mask.ndim)).compacted(x)


@hidden
def scatter(x: Any, index: Any, values: Any) -> None:
    mask = _leading_mask(x, index, EXPAND)
    if mask is not None and type(values) is float and x.dtype in (np.float64, np.float32):
        values = x.dtype.type(values)
    is_plain = isinstance(values, np.generic) or type(values) is np.ndarray
    if mask is not None and is_plain and values.dtype == x.dtype and x.flags.writeable:
        packed, width, rest = np.asarray(values), row_width(x, mask.ndim), x.shape[mask.ndim :]
        is_apart = not (np.may_share_memory(x, packed) or np.may_share_memory(x, mask))
        # Rows that overlap must be written in order.
        if is_apart and abs(row_stride(x, mask.ndim) or 0) >= width and packed.flags.c_contiguous:
            selection = Selection(mask, width)
            if packed.shape in (rest, (selection.count, *rest)):
                return selection.expand(x, packed, 0 if packed.shape == rest else width)
    x[index] = values
    return None


@hidden
def flatnonzero(a: Any) -> Any:
    has_kernels = a.dtype == bool and can_select({0: POSITIONS}, 0)
    if not has_kernels or a.size < _LEAST_SHARED or not a.flags.c_contiguous:
        return np.flatnonzero(a)
    selection = Selection(a, np.dtype(np.int64).itemsize)
    return selection.positions() if selection.count else np.flatnonzero(a[:0])


@hidden
def gather(table: Any, index: Any) -> Any:
    indices = _only_array(index)
    has_kernel = indices is not None and is_built(GATHER_ROWS)
    is_large = has_kernel and indices.size * table.nbytes > MOST_GATHERED_AT_ONCE * len(table)
    result = gathered_rows(table, indices) if is_large else None
    return table[index] if result is None else result


@hidden
def first_that_takes(
    ways: Sequence[Callable[..., Any]], original: Any, /, *args: Any, **named: Any
) -> Any:
    """Return the result of the first way that takes the call. The original is last, and raises the errors."""
    own = _without_defaults(original, len(args), named) if named else named
    if (result := first_result(ways, args, own, is_from_signal_handler)) is not NotImplemented:
        return result
    # A warning of the original's names its caller's line.
    caller = sys._getframe(1)
    return disguised(_called, caller.f_code, caller.f_globals, caller.f_lineno)(
        original, args, named
    )


def _without_defaults(function: Any, count: int, named: dict[str, Any]) -> dict[str, Any]:
    """Drop the keywords that are given their defaults, since a way need not have those parameters."""
    defaults = _defaults_of(function, count)
    return {name: x for name, x in named.items() if name not in defaults or x is not defaults[name]}


@functools.lru_cache(256)
def _defaults_of(function: Callable[..., Any], count: int) -> dict[str, object]:
    """Return those that are None or False, of the keywords that may follow so many arguments."""
    if not inspect.isfunction(inspect.unwrap(function)):
        return {}
    return {
        each.name: each.default
        for n, each in enumerate(inspect.signature(function).parameters.values())
        if each.kind is each.KEYWORD_ONLY
        or (each.kind is each.POSITIONAL_OR_KEYWORD and n >= count)
        if each.default is None or each.default is False
    }


def _called(function: Callable[..., Any], args: Any, named: Any) -> Any:
    return function(*args, **named)
