"""The cumulative ops and `top_k` of Dask arrays, whose results have the axis that they work along."""

import functools
import operator
from typing import Any

import dask.array as da
import numpy as np

from .._call.call import Call
from .._call.errors import reduced_axes
from .._call.options import checked_options
from .._ir.catalog import FUNCTIONS
from .._ir.dtypes.table import row_for
from .chunks import checked, member, packed, packed_dtype


def _sampled(call: Call) -> Any:
    """The call on one element, for its errors and its dtype."""
    x = call.inputs[0]
    return call._replace(
        inputs=(np.zeros((1,) * x.ndim, x.dtype), *[0] * len(call.inputs[1:]))
    ).run()


def running(call: Call) -> Any:
    """Each chunk goes on from the end of the one before, so the bits are those of one array."""
    x, sample = call.inputs[0], _sampled(call)
    x = x.reshape(-1) if call.scope is None or not x.ndim else x
    (axis,) = reduced_axes(call.op.name, operator.index(call.scope or 0), x.ndim)
    wide, before = row_for(call.op.name, sample.dtype).compute_dtype.numpy, (slice(None),) * axis
    options = checked_options(call.op, call.options) | {"dtype": wide}
    starts_with_identity = options.get("include_initial")
    options |= dict.fromkeys({"include_initial"} & {*options}, False)
    task = functools.partial(
        _continue, call.function, options, axis, x.dtype.name, sample.dtype.name
    )
    parts, meta = list[Any](), np.empty((0,) * x.ndim, wide)
    for n in np.flatnonzero(x.chunks[axis]):
        carried = [parts[-1][(*before, slice(-1, None))]] if parts else []
        chunk = x.blocks[(*before, n)]
        parts.append(
            da.map_blocks(task, chunk, *carried, chunks=chunk.chunks, meta=meta, token=call.op.name)
        )
    if starts_with_identity:
        chunks = [(1,) if n == axis else each for n, each in enumerate(x.chunks)]
        parts.insert(0, da.full([*map(sum, chunks)], sample.flat[0], dtype=wide, chunks=chunks))
    return (da.concatenate(parts, axis) if parts else x).astype(sample.dtype)


def _continue(
    function: Any,
    options: dict[str, Any],
    axis: int,
    declared: str,
    dtype: str,
    chunk: Any,
    *carried: Any,
) -> Any:
    call = Call(function._variant(is_serial=True), (), (None,), axis, options)
    chunk = checked(call.op.name, chunk, declared)
    # On an axis of one element the op only converts, and drops what it skips.
    steps = call._replace(
        inputs=(chunk[..., None],), scope=-1, options=options | {"dtype": np.dtype(dtype)}
    ).run()
    whole = np.concatenate([*carried, steps[..., 0].astype(options["dtype"])], axis)
    name = call.op.name
    plain = name if "." in name else "cumsum" if name.endswith("sum") else "cumprod"
    FUNCTIONS[plain]._variant(is_serial=True, is_inner=True)(whole, axis, whole.dtype, whole)
    return whole[(slice(None),) * axis + (slice(len(carried), None),)]


def top_k(call: Call) -> Any:
    """The best of each chunk, and then the best of those, in a tree."""
    x, k, dtypes = (
        call.inputs[0],
        operator.index(call.inputs[1]),
        [each.dtype for each in _sampled(call)],
    )
    (axis,) = reduced_axes("top_k", call.scope, x.ndim)
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"top_k: k must be from 0 to the axis's {x.shape[axis]} elements, not {k}")
    best = functools.partial(
        _best, call.function, k, axis, bool(call.options["largest"]), x.dtype.name
    )
    meta, starts = (
        np.empty((0,) * x.ndim, packed_dtype(*dtypes)),
        np.cumsum([0, *x.chunks[axis]]).tolist(),
    )

    def chunks_of(array: Any) -> list[Any]:
        return [
            tuple(min(k, size) for size in each) if n == axis else each
            for n, each in enumerate(array.chunks)
        ]

    found = x.map_blocks(
        functools.partial(best, starts), chunks=chunks_of(x), meta=meta, token="top_k"
    )
    while len(sizes := found.chunks[axis]) > 1:
        found = found.rechunk({axis: tuple(sum(sizes[n : n + 8]) for n in range(0, len(sizes), 8))})
        found = found.map_blocks(
            functools.partial(best, None), chunks=chunks_of(found), meta=meta, token="top_k"
        )
    return tuple(
        found.map_blocks(member, n, each.name, meta=np.empty(meta.shape, each))
        for n, each in enumerate(dtypes)
    )


def _best(
    function: Any,
    k: int,
    axis: int,
    largest: bool,
    dtype: str,
    starts: Any,
    chunk: Any,
    block_id: Any = None,
) -> Any:
    """Of a chunk of the array, or without `starts`, of earlier winners."""
    x = checked("top_k", chunk, dtype) if starts else member(chunk, 0, dtype)
    values, places = function._variant(is_serial=True)(
        x, min(k, x.shape[axis]), axis, largest=largest
    )
    if starts:
        return packed(values, places + starts[block_id[axis]])
    return packed(values, np.take_along_axis(member(chunk, 1, "int64"), places, axis))
