"""Sorts a vector of integers of one or two bytes by counting them."""

from typing import Any

import numpy as np

from .._kernels.analysis.short_keys import TALLY
from .._runtime.recycler import new_array
from .._runtime.tasks import run_tasks
from .counting import part_for
from .forms import are_built, ceiling

_LEAST = {1: 1 << 18, 2: 1 << 19}  # Keys, by their size. The table must be small beside them.
_KEY_WORK = 32


def can_count(a: Any) -> bool:
    is_short = a.ndim == 1 and a.dtype.kind in "iu" and a.itemsize in TALLY
    return is_short and are_built(TALLY[a.itemsize]) and a.size >= _LEAST[a.itemsize]


def _tally(keys: Any, tables: Any, order: Any) -> None:
    fields = keys, keys.size, ceiling(keys.size, len(tables)), tables, order
    run_tasks(TALLY[keys.itemsize], len(tables), keys.size * _KEY_WORK, *fields)


def _counted(keys: Any) -> tuple[Any, int]:
    """Return each task's counts by bit pattern, and the pattern of the least key."""
    extent = 256**keys.itemsize
    tables = np.zeros((ceiling(keys.size, part_for(keys.size, extent)), extent), np.int64)
    _tally(keys, tables, 0)
    return tables, extent // 2 if keys.dtype.kind == "i" else 0


def sort(a: Any) -> Any:
    tables, least = _counted(np.ascontiguousarray(a))
    values = (np.arange(tables.shape[1]) - least).astype(a.dtype)
    return values.repeat(np.roll(tables.sum(0), least))


def argsort(a: Any) -> Any:
    """Equal keys keep their order, since each task's places come after those of the tasks before it."""
    tables, least = _counted(keys := np.ascontiguousarray(a))
    totals = tables.sum(0)
    starts = np.roll(np.roll(totals, least).cumsum(), least) - totals
    for table in tables:
        table[...], starts = starts, starts + table
    _tally(keys, tables, order := new_array(a.shape, np.dtype(np.intp)))
    return order
