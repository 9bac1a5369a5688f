"""Products of Dask arrays. Each task has whole sums, so the chunks do not change their order."""

import functools
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from .._interop.chunks import checked
from .._ir.dtypes.table import DTYPES
from .computing import computed, meaning_of, operand_of
from .planning import dense


def lazily(name: str, option: Any, arrays: Sequence[Any], dtype: Any) -> Any:
    described = [dense(each.dtype, each.shape, range(each.ndim)) for each in arrays]
    contraction, result = meaning_of(name, option, described, dtype, None)
    args: list[Any] = []
    for number, (array, labels) in enumerate(zip(arrays, contraction.inputs, strict=True)):
        # Dask joins the chunks along a label that the result lacks. An axis that is summed or broadcast
        # gets a label of its own, so that it need not match the others.
        own = [
            label
            if label in contraction.output and extent == contraction.extents[label]
            else (number, axis)
            for axis, (label, extent) in enumerate(zip(labels, array.shape, strict=True))
        ]
        args += [da.asarray(array), tuple(map(str, own))]
    names = tuple(each.dtype.name for each in arrays)
    task = functools.partial(_task, name, option, None if dtype is None else dtype.name, names)
    meta = np.empty((0,) * len(contraction.output), result.dtype)
    return da.blockwise(
        task, tuple(map(str, contraction.output)), *args, concatenate=True, meta=meta
    )


def _task(name: str, option: Any, dtype: str | None, names: Sequence[str], *chunks: Any) -> Any:
    factors = [operand_of(checked(name, *each)) for each in zip(chunks, names, strict=True)]
    return computed(name, option, factors, dtype and DTYPES[dtype].numpy, None, is_serial=True)
