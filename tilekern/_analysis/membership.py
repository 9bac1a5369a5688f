"""`np.isin`, by a hash set."""

from typing import Any

import numpy as np

from .._kernels.analysis.membership import FIND, INSERT
from .._runtime.recycler import new_array
from .._runtime.tasks import run_tasks
from .counting import CONVERTED_AT_ONCE
from .forms import ceiling, require, require_built, require_plain

_LEAST_MEMBERS, _LEAST_PROBES = 16, 1 << 13  # With fewer, NumPy is as quick.
_MOST_SPARSE = 1 << 14  # Up to so many members, the set has room to spare and stays in cache.
_PART, _PROBE_WORK = 1 << 14, 64


def isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    require_built(INSERT, FIND)
    require(type(test_elements) in (np.ndarray, list, tuple, range))
    require_plain(element, tests := np.asarray(test_elements))
    require(assume_unique is False and type(invert) is bool)
    require(element.size >= _LEAST_PROBES and tests.size >= _LEAST_MEMBERS)
    are_floats = "f" in (element.dtype.kind, tests.dtype.kind)
    dtype = np.dtype(float if are_floats else np.int64)
    require(np.can_cast(element.dtype, dtype) and np.can_cast(tests.dtype, dtype))
    members = tests.astype(dtype, "C", copy=False).ravel()
    if are_floats:  # Equal numbers have equal bits, once both zeros are there and NaN is not.
        members = np.concatenate([members[members == members], -members[members == 0][:1]])
        require(members.size)
    elif members.size > _MOST_SPARSE:  # NumPy's table of a dense range is far smaller.
        require(int(members.max()) - int(members.min()) > 6 * (element.size + members.size))
    bits = min(members.size * 16, max(members.size * 2, _MOST_SPARSE * 4)).bit_length()
    filler = members.view(np.int64).item(0)
    table = np.full(1 << bits, filler, np.int64), bits, filler, invert
    run_tasks(INSERT, 1, 0, members, members.size, members.size, *table, 0)
    flat, result = element.ravel(), new_array((element.size,), np.dtype(bool))
    step = flat.size if flat.dtype == dtype else CONVERTED_AT_ONCE // 2
    for first in range(0, flat.size, step):
        words = flat[first : first + step].astype(dtype, copy=False)
        fields = words, words.size, _PART, *table, result[first:]
        run_tasks(FIND, ceiling(words.size, _PART), words.size * _PROBE_WORK, *fields)
    return result.reshape(element.shape)
