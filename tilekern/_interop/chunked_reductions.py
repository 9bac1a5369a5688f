"""Reductions of Dask arrays. The op's graph is cut at its reducers: each chunk gives their states,
those are merged in a tree, and the rest of the graph finishes them.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from .._call.call import Call, as_result, as_tuple
from .._call.errors import broadcast, reduced_axes
from .._call.function import Function
from .._call.options import AXIS, KEEPDIMS, OUT, checked_options
from .._ir.catalog import FUNCTIONS, OPS
from .._ir.dtypes.table import DTYPES
from .._ir.graph import Graph, Input, Ref, single
from .._ir.ops import Op, Parameter
from .._ir.rules import Reducer
from .._kernels.reduction import merge_of
from .._schedule.planning import kept_outputs, levels_of
from .chunks import checked, member, packed, packed_dtype


class _Recipe(NamedTuple):
    """What a task needs to make the graph again. Rules do not pickle."""

    op: str
    inputs: tuple[Any, ...]  # a dtype's name for each chunked one, and the others as they are
    options: tuple[tuple[str, Any], ...]
    length: int
    identity: str  # by value alone, 1 is 1.0 and True

    def graph(self) -> Graph:
        samples = (np.zeros(1, DTYPES[x].numpy) if isinstance(x, str) else x for x in self.inputs)
        outs = (None,) * OPS[self.op].results
        function = FUNCTIONS[self.op]._variant(is_careful=True)  # a chunk is not read twice
        return Call(function, (*samples,), outs, None, dict(self.options)).graph()

    def operands(self, chunks: Sequence[Any]) -> list[Any]:
        """The length is the last, as its position has it."""
        given = iter(chunks)
        arrays = [
            checked(self.op, next(given), x) if isinstance(x, str) and chunks else x
            for x in self.inputs
        ]
        return [*arrays, np.int64(self.length)]


class _Cut(NamedTuple):
    """A function that computes some of a graph's values from operands and earlier states."""

    function: Function
    given: list[Ref]
    graph: Graph


def perform(call: Call) -> Any:
    name, x = call.op.name, call.inputs[0]
    axes = tuple(reduced_axes(name, call.scope, x.ndim))
    length, options = math.prod(x.shape[n] for n in axes), checked_options(call.op, call.options)
    if broadcast(name, [np.shape(each) for each in call.inputs]) != x.shape:
        raise ValueError(
            f"{name}: the other operands must broadcast to the array's shape, {x.shape}"
        )
    if not length:
        empty = (
            np.empty(each.shape, each.dtype) if np.ndim(each) else each for each in call.inputs
        )
        return as_result(
            [da.asarray(each) for each in as_tuple(call._replace(inputs=(*empty,)).run())]
        )
    is_chunked = [isinstance(each, da.Array) or np.ndim(each) > 0 for each in call.inputs]
    pairs = list(zip(call.inputs, is_chunked, strict=True))
    samples = (
        np.ones((1,) * each.ndim, each.dtype) if chunked else each for each, chunked in pairs
    )
    call._replace(inputs=(*samples,), scope=axes).run()  # for its errors
    arrays = [
        da.broadcast_to(each, x.shape).rechunk(x.chunks) for each, chunked in pairs if chunked
    ]
    inputs = tuple(
        each.dtype.name if chunked else each[()] if isinstance(each, np.ndarray) else each
        for each, chunked in pairs
    )
    recipe = _Recipe(name, inputs, tuple(options.items()), length, repr(inputs))
    graph, states = recipe.graph(), dict[int, Any]()
    for ref in graph.needed_for(
        [*graph.outputs, *(c.condition for c in graph.checks)], lambda ref: False
    ):
        if isinstance(graph.nodes[ref.node].action, Reducer) and ref.node not in states:
            states[ref.node] = _states(recipe, ref.node, arrays, states, axes)
    results = []
    for n, (ref, is_kept) in enumerate(zip(graph.outputs, kept_outputs(graph), strict=True)):
        task = functools.partial(_finish, recipe, n, list(states))
        meta = np.empty((0,) * x.ndim, graph.dtype_of(ref).numpy)
        result = da.map_blocks(
            task, *arrays * (not is_kept), *states.values(), meta=meta, token=name
        )
        results.append(result.squeeze(axes) if is_kept and not options.get("keepdims") else result)
    return as_result(results)


def _states(
    recipe: _Recipe, number: int, arrays: list[Any], earlier: dict[int, Any], axes: tuple[int, ...]
) -> Any:
    """Those of one reducer, packed, with the reduced axes kept."""
    graph, x = recipe.graph(), arrays[0]
    levels = levels_of(graph)
    earlier = {n: each for n, each in earlier.items() if levels[n].depth < levels[number].depth}
    meta = np.empty((0,) * x.ndim, packed_dtype(*graph.nodes[number].dtypes))
    chunks = [
        tuple(min(1, n) for n in sizes) if axis in axes else sizes
        for axis, sizes in enumerate(x.chunks)
    ]
    starts = {axis: np.cumsum([0, *x.chunks[axis]]).tolist() for axis in axes}
    task = functools.partial(_in_chunk, recipe, number, list(earlier), starts)
    leaves = da.map_blocks(
        task, *arrays, *earlier.values(), chunks=chunks, meta=meta, token=recipe.op
    )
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


def _arguments(cut: _Cut, operands: list[Any], states: dict[int, Any]) -> list[Any]:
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
    *chunks: Any,
    block_id: Any = None,
) -> Any:
    axes, cut, count = tuple(starts), _cut(recipe, number), len(chunks) - len(earlier)
    operands = recipe.operands(chunks[:count])
    chunk, reducer = operands[0], cut.graph.nodes[number].action
    assert isinstance(reducer, Reducer)
    if not chunk.size:
        shape = [min(1, n) if axis in axes else n for axis, n in enumerate(chunk.shape)]
        return np.empty(shape, packed_dtype(*reducer.states))
    args = _arguments(cut, operands, dict(zip(earlier, chunks[count:], strict=True)))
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
    return np.asarray(
        cut.function(*_arguments(cut, recipe.operands(chunks[: -len(numbers)]), states))
    )
