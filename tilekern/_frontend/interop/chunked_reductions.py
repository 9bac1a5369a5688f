"""Reductions of Dask arrays. The op's graph is cut at its reducers: each chunk gives their states,
those are merged in a tree, and the rest of the graph finishes them.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ..._ir.catalog import OPS
from ..._ir.dtypes.table import DTYPES
from ..._ir.graph import Graph, Input, Ref, single
from ..._ir.ops import Op, Parameter
from ..._ir.rules import Reducer
from ..._kernels.reduction import merge_of
from ..._schedule.planning import kept_outputs, levels_of
from ..call import Call, as_result, as_tuple
from ..errors import reduced_axes
from ..function import FUNCTIONS, Function
from ..options import AXIS, KEEPDIMS, OUT, checked_options
from .chunks import checked, member, packed, packed_dtype


class _Recipe(NamedTuple):
    """What a task needs to make the graph again. Rules do not pickle."""

    op: str
    inputs: tuple[Any, ...]  # a dtype's name for each chunked one, and the others as they are
    options: tuple[tuple[str, Any], ...]

    def graph(self) -> Graph:
        samples = (np.zeros(1, DTYPES[x].numpy) if isinstance(x, str) else x for x in self.inputs)
        outs = (None,) * OPS[self.op].results
        function = FUNCTIONS[self.op]._variant(is_careful=True)  # a chunk is not read twice
        return Call(function, (*samples,), outs, None, dict(self.options)).graph()


class _Cut(NamedTuple):
    """A function that computes some of a graph's values from operands and earlier states."""

    function: Function
    given: list[Ref]
    graph: Graph


def perform(call: Call) -> Any:
    name, x = call.op.name, call.inputs[0]
    if any(map(math.isnan, x.shape)):
        raise ValueError(f"{name}: the chunks' sizes are unknown; call x.compute_chunk_sizes()")
    axes = tuple(reduced_axes(name, call.scope, x.ndim))
    sample = np.zeros([min(1, extent) for extent in x.shape], x.dtype)
    call._replace(inputs=(sample, *call.inputs[1:]), scope=axes).run()  # for its errors
    options = checked_options(call.op, call.options)
    recipe = _Recipe(name, (x.dtype.name, *call.inputs[1:]), tuple(options.items()))
    graph, states = recipe.graph(), dict[int, Any]()
    for number, node in enumerate(graph.nodes):
        if isinstance(node.action, Reducer):
            states[number] = _states(recipe, number, x, states, axes)

    results = []
    for n, (ref, is_kept) in enumerate(zip(graph.outputs, kept_outputs(graph), strict=True)):
        task = functools.partial(_finish, recipe, n, list(states))
        meta = np.empty((0,) * x.ndim, graph.dtype_of(ref).numpy)
        result = da.map_blocks(task, *[x] * (not is_kept), *states.values(), meta=meta, token=name)
        results.append(result.squeeze(axes) if is_kept and not options.get("keepdims") else result)
    return as_result(results)


def _states(
    recipe: _Recipe, number: int, x: Any, earlier: dict[int, Any], axes: tuple[int, ...]
) -> Any:
    """Those of one reducer, packed, with the reduced axes kept."""
    graph = recipe.graph()
    levels = levels_of(graph)
    earlier = {n: each for n, each in earlier.items() if levels[n].depth < levels[number].depth}
    meta = np.empty((0,) * x.ndim, packed_dtype(*graph.nodes[number].dtypes))
    chunks = [
        tuple(min(1, n) for n in sizes) if axis in axes else sizes
        for axis, sizes in enumerate(x.chunks)
    ]
    starts = {axis: np.cumsum([0, *x.chunks[axis]]).tolist() for axis in axes}
    task = functools.partial(_in_chunk, recipe, number, list(earlier), starts)
    leaves = da.map_blocks(task, x, *earlier.values(), chunks=chunks, meta=meta, token=recipe.op)
    if not axes:
        return leaves
    merge = functools.partial(_merge, recipe, number)
    label = f"merge-{recipe.op}"
    return da.reduction(
        leaves, merge, merge, axes, keepdims=True, dtype=meta.dtype, meta=meta, name=label
    )


def _function_of(name: str, graph: Graph) -> Function:
    count, reduces = len(graph.inputs), bool(graph.reducers)
    parameters = (*(Parameter(f"x{n}") for n in range(count)), OUT, *(AXIS, KEEPDIMS) * reduces)
    op = Op(
        name=name,
        parameters=parameters,
        positional_only=count,
        positional=len(parameters),
        expand=lambda builder, args, options: builder.include(graph, args),
        results=len(graph.outputs),
    )
    return Function(op, is_serial=True, is_inner=True)


@functools.lru_cache(256)
def _cut(recipe: _Recipe, number: int | None, output: int = 0) -> _Cut:
    """For a reducer's states, or else for an output."""
    graph = recipe.graph()

    def is_given(ref: Ref) -> bool:
        return ref.node != number and isinstance(graph.nodes[ref.node].action, Input | Reducer)

    if number is not None:
        part, given = graph.part(
            [Ref(number, n) for n in range(len(graph.nodes[number].dtypes))], is_given
        )
    else:
        part, given = graph.part(
            [graph.outputs[output], *(c.condition for c in graph.checks)], is_given
        )
        checks = (
            c._replace(condition=ref) for c, ref in zip(graph.checks, part.outputs[1:], strict=True)
        )
        part = Graph(part.nodes, part.outputs[:1], (*checks,))
    return _Cut(_function_of(recipe.op, part), given, graph)


def _arguments(recipe: _Recipe, cut: _Cut, chunk: Any, states: dict[int, Any]) -> list[Any]:
    operands = chunk, *recipe.inputs[1:]
    return [
        operands[action.position]
        if isinstance(action := cut.graph.nodes[ref.node].action, Input)
        else member(states[ref.node], ref.part, cut.graph.dtype_of(ref).name)
        for ref in cut.given
    ]


def _in_chunk(
    recipe: _Recipe,
    number: int,
    earlier: list[int],
    starts: dict[int, list[int]],
    chunk: Any,
    *states: Any,
    block_id: Any = None,
) -> Any:
    axes, chunk, cut = (
        tuple(starts),
        checked(recipe.op, chunk, recipe.inputs[0]),
        _cut(recipe, number),
    )
    reducer: Any = cut.graph.nodes[number].action
    if not chunk.size:
        shape = [min(1, n) if axis in axes else n for axis, n in enumerate(chunk.shape)]
        return np.empty(shape, packed_dtype(*reducer.states))
    args = _arguments(recipe, cut, chunk, dict(zip(earlier, states, strict=True)))
    found = [np.asarray(each) for each in as_tuple(cut.function(*args, None, axes, True))]
    if reducer.searches and axes:
        inside = np.unravel_index(found[1], [chunk.shape[axis] for axis in axes])
        found[1] = np.zeros_like(found[1])
        for axis, position in zip(axes, inside, strict=True):
            found[1] = found[1] * starts[axis][-1] + starts[axis][block_id[axis]] + position
    return packed(*found)


@functools.lru_cache(256)
def _merger(recipe: _Recipe, number: int) -> tuple[Function, Sequence[str]]:
    reducer: Any = recipe.graph().nodes[number].action
    return _function_of(recipe.op, single(*merge_of(reducer))), [
        each.name for each in reducer.states
    ]


def _merge(
    recipe: _Recipe,
    number: int,
    states: Any,
    axis: tuple[int, ...],
    keepdims: bool,
    computing_meta: bool = False,
) -> Any:
    if computing_meta or not states.size:
        return states[tuple(slice(1) if n in axis else slice(None) for n in range(states.ndim))]
    merge, dtypes = _merger(recipe, number)
    parts = []
    for place in np.ndindex(*(states.shape[n] for n in axis)):
        at = dict(zip(axis, place, strict=True))
        part = states[
            tuple(slice(at[n], at[n] + 1) if n in at else slice(None) for n in range(states.ndim))
        ]
        parts.append([member(part, n, dtype) for n, dtype in enumerate(dtypes)])
    return packed(*functools.reduce(lambda held, new: [*as_tuple(merge(*held, *new))], parts))


def _finish(recipe: _Recipe, output: int, numbers: list[int], *chunks: Any) -> Any:
    cut, states = (
        _cut(recipe, None, output),
        dict(zip(numbers, chunks[-len(numbers) :], strict=True)),
    )
    chunk = checked(recipe.op, chunks[0], recipe.inputs[0]) if len(chunks) > len(numbers) else None
    return np.asarray(cut.function(*_arguments(recipe, cut, chunk, states)))
