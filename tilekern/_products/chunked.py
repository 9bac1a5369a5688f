"""Products of Dask arrays. Each task has whole sums, so the chunks do not change their order."""

import functools
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from .._interop.chunks import checked
from .._ir.dtypes.table import DTYPES
from .computing import computed, meaning_of, operand_of
from .keywords import Keywords, loses_kind
from .planning import dense


def lazily(name: str, option: Any, arrays: Sequence[Any], dtype: Any, keywords: Keywords) -> Any:
    described = [dense(each.dtype, each.shape, range(each.ndim)) for each in arrays]
    contraction, result = meaning_of(name, option, described, dtype, None, keywords)
    if keywords.optimize is not False:  # A chunk's path might promote otherwise.
        dtype, keywords = result.dtype, Keywords("unsafe")
    arrays = [
        x.astype(result.dtype) if loses_kind(name, x.dtype, result.dtype) else x for x in arrays
    ]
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
    task = functools.partial(
        _task, name, option, None if dtype is None else dtype.name, keywords, names
    )
    meta = np.empty((0,) * len(contraction.output), result.dtype)
    kept = {
        str(n): 1 for n in contraction.output if not any(n in each for each in contraction.inputs)
    }
    return da.blockwise(
        task, tuple(map(str, contraction.output)), *args, new_axes=kept, concatenate=True, meta=meta
    )


def _task(
    name: str,
    option: Any,
    dtype: str | None,
    keywords: Keywords,
    names: Sequence[str],
    *chunks: Any,
) -> Any:
    factors = [operand_of(checked(name, *each)) for each in zip(chunks, names, strict=True)]
    wanted = dtype and DTYPES[dtype].numpy
    return computed(name, option, factors, wanted, None, keywords, is_serial=True)
