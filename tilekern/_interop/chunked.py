"""Dask arrays, lazily and chunk by chunk. Dask has a thread on each core, so a task starts none."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from .._calls.bound import bind
from .._calls.catalog import OPS
from .._calls.dispatch import perform
from .._calls.operands import as_argument, as_axis
from .._dtypes.order import Order
from .._dtypes.table import DTYPES
from .._planning.calls import reduced_axes
from .._planning.layout import broadcast
from .._planning.ops import ElementwiseOp, FusedOp, Op, ReductionOp
from .._planning.reductions import Output
from .arguments import as_result, as_tuple, outs_in


def call(op: Op, arguments: Sequence[Any]) -> Any:
    if any(out is not None for out in outs_in(op, arguments)):
        raise TypeError(
            f"{op.name}: with a Dask array the result is lazy, so there is no out; use its store()"
        )
    if op.geometry:
        raise ValueError(
            f"{op.name}: a specialized function takes no Dask array; call tk.{op.name}"
        )
    if isinstance(op, ReductionOp):
        return _reduce(op, *arguments)
    assert isinstance(op, ElementwiseOp)
    inputs, _, *options = arguments
    return _elementwise(op, inputs, options)


def _run(op: Op, *arguments: Any) -> Any:
    return perform(bind(op, *arguments))


@functools.lru_cache(256)
def _serial(reference: Any) -> Op:
    """From a fused op, or from a public one's name and setting, which is what tasks carry."""
    op = reference if isinstance(reference, FusedOp) else OPS[reference[0]].ops[reference[1]]
    return dataclasses.replace(op, is_serial=True)


def _elementwise(op: ElementwiseOp, inputs: Sequence[Any], options: list[Any]) -> Any:
    inputs = [each if isinstance(each, da.Array) else as_argument(op.name, each) for each in inputs]
    if options and options[0] is not True:
        raise ValueError(f"{op.name}: where= needs an out, which a lazy result cannot have")
    if not any(math.isnan(extent) for each in inputs for extent in np.shape(each)):
        broadcast(op.name, [np.shape(each) for each in inputs])
    rank = max(np.ndim(each) for each in inputs)
    # The same call on no elements gives the dtypes, and raises what the arguments would.
    samples = [_sample(op.name, each) for each in inputs]
    metas = [
        np.empty((0,) * rank, each.dtype) for each in as_tuple(_run(op, samples, None, *options))
    ]

    axes = tuple(range(rank))
    indexed: list[Any] = []
    for each in inputs:
        is_array = isinstance(each, da.Array) or np.ndim(each)
        indexed += [da.asarray(each), axes[rank - each.ndim :]] if is_array else [each, None]
    reference = op if isinstance(op, FusedOp) else (op.name, OPS[op.name].ops.index(op))
    task = functools.partial(_on_chunks, reference, options)
    whole = da.blockwise(task, axes, *indexed, meta=metas[0], token=op.name)
    if len(metas) == 1:
        return whole
    return tuple(
        whole.map_blocks(_member, n, meta.dtype.name, meta=meta) for n, meta in enumerate(metas)
    )


def _sample(op: str, value: Any) -> Any:
    if isinstance(value, da.Array):
        as_argument(op, value._meta)  # refuses masked, sparse and GPU chunks
        return np.zeros((0,) * bool(value.ndim), value.dtype)
    return np.zeros(0, value.dtype) if np.ndim(value) else value


def _on_chunks(reference: Any, options: list[Any], *chunks: Any) -> Any:
    result = _run(_serial(reference), chunks, None, *options)
    return _packed(*result) if type(result) is tuple else np.asarray(result)


def _packed(values: Any, indices: Any) -> Any:
    """Values travel as their bits: `distributed` cannot deserialize some of their dtypes."""
    packed = np.empty(np.shape(indices), _packed_dtype(values.dtype))
    packed["bits"], packed["index"] = np.asarray(values).view(packed.dtype["bits"]), indices
    return packed


def _packed_dtype(dtype: Any) -> Any:
    return np.dtype([("bits", f"u{dtype.itemsize}"), ("index", np.intp)])


def _member(packed: Any, number: int, dtype: str) -> Any:
    return packed["index"].copy() if number else packed["bits"].copy().view(DTYPES[dtype].numpy)


def _reduce(op: ReductionOp, x: Any, axis: Any, out: None, keepdims: Any, dim: Any) -> Any:
    if any(map(math.isnan, x.shape)):
        raise ValueError(f"{op.name}: the chunks' sizes are unknown; call x.compute_chunk_sizes()")
    axes = tuple(reduced_axes(op.name, as_axis(op.name, axis), x.ndim))
    as_argument(op.name, x._meta)
    sample = np.zeros([min(1, extent) for extent in x.shape], x.dtype)
    dtypes = [each.dtype for each in as_tuple(_run(op, sample, axes, None, True, dim))]
    winners = {
        order: _winners(op.name, order, x, axes) for order in {each.order for each in op.outputs}
    }
    results = []
    for output, dtype in zip(op.outputs, dtypes, strict=True):
        meta = np.empty((0,) * x.ndim, dtype)
        result = winners[output.order].map_blocks(_finish, op.name, output, x.dtype.name, meta=meta)
        results.append(result if keepdims else result.squeeze(axes))
    return as_result(results)


def _winners(name: str, order: Order, x: Any, axes: tuple[int, ...]) -> Any:
    """A tree of merges over each chunk's packed winners, with the reduced axes kept."""
    meta = np.empty((0,) * x.ndim, _packed_dtype(x.dtype))
    chunks = [
        tuple(min(1, n) for n in sizes) if axis in axes else sizes
        for axis, sizes in enumerate(x.chunks)
    ]
    starts = {axis: np.cumsum([0, *x.chunks[axis]]).tolist() for axis in axes}
    leaves = x.map_blocks(
        functools.partial(_in_chunk, name, order, starts), chunks=chunks, meta=meta, token=name
    )
    if not axes:
        return leaves
    merge = functools.partial(_merge, order, x.dtype.name)
    return da.reduction(
        leaves, merge, merge, axes, keepdims=True, dtype=meta.dtype, meta=meta, name=f"merge-{name}"
    )


@functools.cache
def _partial_op(name: str, order: Order) -> Op:
    """The op's own scan for one order, so that it needs no kernel beyond the op's selection."""
    op = OPS[name].ops[0]
    assert isinstance(op, ReductionOp)
    values = [each for each in op.outputs if each.part == "value"]
    return dataclasses.replace(
        op, outputs=(Output(order), *values), allows_all_nan=True, is_serial=True
    )


def _in_chunk(
    name: str, order: Order, starts: dict[int, list[int]], chunk: Any, block_id: Any = None
) -> Any:
    axes, chunk = tuple(starts), np.asarray(chunk)
    if not chunk.size:
        shape = [min(1, n) if axis in axes else n for axis, n in enumerate(chunk.shape)]
        return np.empty(shape, _packed_dtype(chunk.dtype))
    flat = np.asarray(as_tuple(_run(_partial_op(name, order), chunk, axes, None, True))[0])
    place: list[Any] = list(np.indices(flat.shape, sparse=True))
    index = np.zeros_like(flat)
    inside = np.unravel_index(flat, [chunk.shape[axis] for axis in axes]) if axes else ()
    for axis, position in zip(axes, inside, strict=True):
        place[axis] = position
        index = index * starts[axis][-1] + starts[axis][block_id[axis]] + position
    return _packed(np.asarray(chunk[tuple(place)], chunk.dtype.newbyteorder("=")), index)


def _merge(
    order: Order,
    values: str,
    packed: Any,
    axis: tuple[int, ...],
    keepdims: bool,
    computing_meta: bool = False,
) -> Any:
    if computing_meta or not packed.size:
        return packed[tuple(slice(1) if n in axis else slice(None) for n in range(packed.ndim))]
    op = _serial((f"merge_arg{'max' if order.largest else 'min'}", int(order.skips_nan)))
    pairs = []
    for place in np.ndindex(*(packed.shape[n] for n in axis)):
        at = dict(zip(axis, place, strict=True))
        part = packed[
            tuple(slice(at[n], at[n] + 1) if n in at else slice(None) for n in range(packed.ndim))
        ]
        pairs.append((_member(part, 0, values), _member(part, 1, values)))
    return _packed(*functools.reduce(lambda best, pair: _run(op, (*best, *pair), None), pairs))


def _finish(packed: Any, name: str, output: Output, dtype: str) -> Any:
    """The op, over no axes of the winners, refuses an all-NaN slice and widens as it should."""
    own = as_tuple(_run(_serial((name, 0)), _member(packed, 0, dtype), (), None, True))[0]
    return _member(packed, 1, dtype) if output.part == "index" else np.asarray(own)
