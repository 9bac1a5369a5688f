"""The kernels that graphs may need. They are found by planning, on layouts that stand for all."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any

from .._ir.dtypes.table import DTYPES, DType
from .._ir.graph import Check, Graph, Input, Node, Ref, single
from .._ir.rules import Rules
from .._kernels.tile import Kernel
from .._runtime.compiled import (
    entry,
    fast_path,
    matching,
    multiplying,
    overlap,
    pool,
    recycling,
    reducing,
    space,
    walker,
)
from .._runtime.compiled.records import (
    ALONG,
    DENSE,
    HAS_COLS,
    HAS_ROWS,
    KEEPS_ROWS,
    MANY,
    VARIES,
    WHOLE,
    routine,
)
from .layouts import Layout, Stored, Task
from .planning import kept_outputs, kernels_in, plan
from .staging import WALKS

_FULL, _ROW, _COLUMN = (VARIES | axes for axes in (HAS_ROWS | HAS_COLS, HAS_COLS, HAS_ROWS))
_TILE = HAS_ROWS | HAS_COLS
_BOOL = DTYPES["bool"]


def runtime_kernels(
    *, reduces: bool, multiplies: bool, has_ops: bool, has_groups: bool
) -> list[Kernel]:
    routines: list[Any] = [entry.enter, walker.walk, pool.launch, pool.serve]
    routines += [
        space.measure,
        space.make_results,
        overlap.suspects,
        fast_path.try_fast_path,
    ] * has_ops
    routines += [space.take_given, matching.has_layout, *recycling.ROUTINES] * has_groups
    routines += [reducing.arrange, reducing.cut] * reduces
    routines += [multiplying.arrange_product, multiplying.cut_product] * multiplies
    return [*map(routine, routines)]


def typical_kernels(graph: Graph) -> list[Kernel]:
    """Those for whole arrays and numbers."""
    task, kept = _task_of(graph), kept_outputs(graph)
    held = {node.action.position for node in graph.inputs if node.action.is_kept}  # type: ignore[union-attr]
    inputs = [0 if n in held else _FULL for n in range(task.first_out)]
    forms = [(MANY, _FULL)]
    if any(each.is_product for each in graph.rules):
        from .products import FLAGS  # which a wheel without products lacks

        forms = [(MANY | flags, _FULL) for flags in FLAGS]
    if graph.reducers:
        forms = [(ALONG | KEEPS_ROWS, _COLUMN), (ALONG, 0), (0, _ROW)]
        forms = forms[: 2 if graph.reducers[0].is_along else 3]
        forms += [(flags | WHOLE, traits) for flags, traits in forms]
    layouts = (
        Layout(_TILE | flags, (*inputs, *(traits if each else _FULL for each in kept), 0))
        for flags, traits in forms
    )
    return _kernels([task], layouts)


def fallback_kernels(graph: Graph) -> list[Kernel]:
    """Those with which it runs rule by rule, whatever else is missing."""
    kernels: list[Kernel] = []
    for node in graph.nodes:
        if isinstance(node.action, Rules) and node.action.by_group:
            kernels += _rule_kernels(single(node.action, graph.loop_of(node)))  # type: ignore[arg-type]
    if graph.checks:
        checked = _passing(_BOOL)._replace(checks=(Check(Ref(0), ValueError, ""),))
        kernels += plan_kernels(_task_of(checked), Layout(_TILE, (_FULL,) * 3))
    return kernels


@functools.cache
def _rule_kernels(graph: Graph) -> list[Kernel]:
    choices = [(_FULL, 0)] * len(graph.inputs) + [(_FULL,)] * len(graph.outputs)
    layouts = (Layout(_TILE | MANY, (*traits, 0)) for traits in itertools.product(*choices))
    return _kernels([_task_of(graph)], layouts)


@functools.cache
def converting_kernels(source: DType, to: DType) -> list[Kernel]:
    task = Task(_passing(to), (Stored(source), Stored(to)), 1)
    return plan_kernels(task, Layout(_TILE, (_FULL, _FULL)))


@functools.cache
def moving_kernels(dtype: DType, *, is_masked: bool, may_be_swapped: bool) -> list[Kernel]:
    """Those that read and write it at any strides."""
    stored = Stored(dtype, may_be_swapped and dtype.part.itemsize > 1)
    task = Task(_passing(dtype), (stored, stored, Stored(_BOOL)), 1)
    layouts = [
        Layout(_TILE | dense, (axes | walk, _FULL | walk, _FULL))
        for dense in (0, DENSE)
        for axes in (_FULL, _ROW, _COLUMN)
        for walk in WALKS
    ]
    plain = task._replace(operands=(Stored(dtype), Stored(dtype), Stored(_BOOL)))
    return _kernels([task, plain, *[task._replace(mask=2)] * is_masked], layouts)


def plan_kernels(task: Task, layout: Layout) -> list[Kernel]:
    return kernels_in(plan(task, layout).plan)


def _kernels(tasks: list[Task], layouts: Iterable[Layout]) -> list[Kernel]:
    pairs = itertools.product(tasks, layouts)
    return list(dict.fromkeys(kernel for pair in pairs for kernel in plan_kernels(*pair)))


def _passing(dtype: DType) -> Graph:
    return Graph((Node(Input(0), (), (dtype,)),), (Ref(0),))


def _task_of(graph: Graph) -> Task:
    """With operands that need no conversion, and an index after them."""
    inputs = {node.action.position: Stored(node.dtypes[0]) for node in graph.inputs}  # type: ignore[union-attr]
    count = max(inputs, default=-1) + 1
    operands = (
        *map(inputs.get, range(count)),
        *(Stored(graph.dtype_of(ref)) for ref in graph.outputs),
    )
    return Task(graph, operands, count, None, len(operands), length=len(operands))
