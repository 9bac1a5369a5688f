"""Dask arrays, lazily and chunk by chunk. Dask has a thread on each core, so a task starts none."""

import functools
import math
import operator
from typing import Any

import dask.array as da
import numpy as np

from .._call import selecting
from .._call.call import Call, as_result, as_tuple
from .._call.errors import broadcast
from .._call.operands import as_argument, is_tensor
from . import chunked_reductions
from .chunks import check_array, checked, member, packed
from .closeness import all_close


def perform(call: Call) -> Any:
    return as_result([_scalar_if_no_axes(each) for each in as_tuple(_lazy_results(call))])


def _scalar_if_no_axes(result: Any) -> Any:
    """Make a lazy result without axes compute to a NumPy scalar, as Dask's own results do."""
    if not isinstance(result, da.Array) or result.ndim:
        return result
    return result.map_blocks(
        operator.itemgetter(()), meta=np.empty((), result.dtype), token="scalar"
    )


def _lazy_results(call: Call) -> Any:
    name = call.op.name
    if any(out is not None for out in call.outs):
        raise TypeError(
            f"{name}: with a Dask array the result is lazy, so there is no out; use its store()"
        )
    if call.function._geometry:
        raise ValueError(f"{name}: a specialized function takes no Dask array; call tk.{name}")
    if call.mask is not None:
        raise ValueError(f"{name}: where= needs an out, which a lazy result cannot have")
    call = call.with_operands(functools.partial(_plain, name))
    if not call.op.reduces:
        return _elementwise(
            call._replace(options=call.options | dict.fromkeys({"copy"} & {*call.options}, True))
        )
    if call.op.reduces_all:
        return all_close(call)
    call = call._replace(inputs=(da.asarray(call.inputs[0]), *call.inputs[1:]))
    if any(map(math.isnan, call.inputs[0].shape)):
        raise ValueError(f"{name}: the chunks' sizes are unknown; call x.compute_chunk_sizes()")
    # A trimmed wheel has the first of these modules only with its ops, and never the second, which needs
    # other ops' kernels.
    if call.op.detour:
        from . import chunked_runs

        return (chunked_runs.top_k if call.op.results > 1 else chunked_runs.running)(call)
    if selecting.current() is None:
        from . import chunked_moments

        if chunked_moments.suits(call):
            return chunked_moments.perform(call)
    return chunked_reductions.perform(call)


def _plain(op: str, value: Any) -> Any:
    if isinstance(value, da.Array):
        check_array(op, value)
        return value
    if is_tensor(value):
        from .tensors import as_numpy

        return as_numpy(op, value).copy()  # it may be resized before the result is computed
    return as_argument(op, value)


def _elementwise(call: Call) -> Any:
    inputs, name = call.inputs, call.op.name
    if name == "where" and all(each is None for each in inputs[1:]):
        return da.nonzero(inputs[0])
    if not any(math.isnan(extent) for each in inputs for extent in np.shape(each)):
        broadcast(name, [np.shape(each) for each in inputs])
    rank = max(np.ndim(each) for each in inputs)
    # The same call on no elements gives the dtypes, and raises what the arguments would.
    metas = [
        np.empty((0,) * rank, each.dtype) for each in as_tuple(call.with_operands(_sample).run())
    ]

    axes = tuple(range(rank))
    indexed: list[Any] = []
    for each in inputs:
        is_array = isinstance(each, da.Array) or np.ndim(each)
        indexed += [da.asarray(each), axes[rank - each.ndim :]] if is_array else [each, None]
    declared = [each.dtype.name if isinstance(each, da.Array) else None for each in inputs]
    task = functools.partial(_on_chunks, call.function, call.options, declared)
    whole = da.blockwise(task, axes, *indexed, meta=metas[0], token=name)
    if len(metas) == 1:
        return whole
    return tuple(
        whole.map_blocks(member, n, meta.dtype.name, meta=meta) for n, meta in enumerate(metas)
    )


def _sample(value: Any) -> Any:
    if isinstance(value, da.Array):
        return np.zeros((0,) * bool(value.ndim), value.dtype)
    return np.zeros(0, value.dtype) if np.ndim(value) else value


def _on_chunks(
    function: Any, options: dict[str, Any], declared: list[str | None], *chunks: Any
) -> Any:
    op = function._op
    pairs = zip(chunks, declared, strict=True)
    inputs = tuple(checked(op.name, chunk, dtype) if dtype else chunk for chunk, dtype in pairs)
    result = Call(
        function._variant(is_serial=True), inputs, (None,) * op.results, True, options
    ).run()
    return packed(*result) if type(result) is tuple else np.asarray(result)
