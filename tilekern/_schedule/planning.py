"""From a task and a class of layout to a plan.

Each stage is a pass over a group's tiles that computes what the reductions so far allow, and feeds the
next ones. A graph without reductions is one such pass.
"""

from typing import NamedTuple

from .._ir.dtypes.table import DTYPES
from .._ir.graph import LENGTH, Graph, Input, Ref, single
from .._ir.rules import Reducer
from .._kernels.elementwise import Elementwise
from .._kernels.reduction import Reduction, merge_of
from .._kernels.tile import Kernel
from .._runtime.compiled import records
from .._runtime.compiled.records import EVERY_TILE, Plan, Port, Stage
from .layouts import Layout, Stored, Task
from .mapping import IsReady, Mapper
from .staging import Block, Steps, View, operand_view, with_columns_together

_MANY_BUFFERS = 32


class Level(NamedTuple):
    depth: int  # how many reductions, one after another, it waits for
    is_kept: bool  # it does not change along the reduced axes


def levels_of(graph: Graph) -> list[Level]:
    levels: list[Level] = []
    for action, args, _ in graph.nodes:
        depth = max((levels[arg.node].depth for arg in args), default=0)
        if isinstance(action, Reducer):
            levels.append(Level(depth, False) if action.runs else Level(depth + 1, True))
        elif isinstance(action, Input):
            levels.append(Level(0, action.is_kept))
        else:
            levels.append(Level(depth, all(levels[arg.node].is_kept for arg in args)))
    return levels


def kept_outputs(graph: Graph) -> list[bool]:
    """Whether each lacks the reduced axes."""
    levels = levels_of(graph)
    return [levels[ref.node].is_kept and levels[ref.node].depth > 0 for ref in graph.outputs]


def stage_count(graph: Graph) -> int:
    levels = levels_of(graph)
    pairs = zip(graph.outputs, kept_outputs(graph), strict=True)
    return max(levels[ref.node].depth + (not is_kept) for ref, is_kept in pairs)


class Planned(NamedTuple):
    plan: Plan
    main: Kernel | None  # the one that `explain` names


def plan(task: Task, layout: Layout, is_ready: IsReady = None) -> Planned:
    planned = _Planner(task, layout, is_ready).planned()
    is_one_tile = layout.flags & records.WHOLE and layout.flags & records.ALONG
    if is_ready and not is_one_tile and any(each.rounds for each in task.graph.reducers):
        # A sum's order follows from its tiles, so they are cut as for the graph's own kernels.
        own = _Planner(task, layout, None).planned().plan
        planned.plan.widest, planned.plan.is_buffered = own.widest, own.is_buffered
    return planned


def kernels_in(planned: Plan) -> list[Kernel]:
    stages = planned.rehearsal + planned.stages
    steps = [step for stage in stages for step in stage.each + stage.merges + stage.end]
    called = [(step.kernel, step.driver, *(port.number for port in step.ports)) for step in steps]
    return [kernel for each in called for kernel in each if not isinstance(kernel, int | None)]


class _Planner:
    def __init__(self, task: Task, layout: Layout, is_ready: IsReady) -> None:
        self._task, self._graph, self._layout, self._is_ready = task, task.graph, layout, is_ready
        self._levels, self._main = levels_of(task.graph), list[Kernel]()
        self._tile, self._group = Block(records.TILE_BLOCK), Block(records.GROUP_BLOCK)
        self._operands = {
            n: operand_view(n, stored, layout.traits[n])
            for n, stored in enumerate(task.operands)
            if stored
        }
        if task.length is not None:
            self._operands[LENGTH.position] = operand_view(task.length, Stored(DTYPES["int64"]), 0)

    def planned(self) -> Planned:
        task, graph = self._task, self._graph
        rehearses = task.rehearses and bool(graph.checks)
        rehearsal = self._stages(writes=False, checks=True) if rehearses else []
        self._main.clear()
        stages = self._stages(writes=True, checks=not rehearses)
        kept = {task.first_out + n for n, is_kept in enumerate(kept_outputs(graph)) if is_kept}
        sizes = [
            view.dtype.itemsize
            for n, view in self._operands.items()
            if n >= 0 and self._layout.traits[n] & records.VARIES and n not in kept
        ]
        live = {ref.node for ref in graph.needed_for(graph.outputs, lambda ref: False)}
        cost = sum(getattr(graph.nodes[n].action, "cost", 0) for n in live)
        made = Plan(
            layout=[],
            rehearsal=rehearsal,
            stages=stages,
            element_work=max(1, cost + sum(sizes) * (1 + bool(graph.reducers))),
            # Many buffers must fit the second-level cache together, so they make the tiles shorter.
            widest=max(
                1, self._tile.widest_row, *sizes, min(self._tile.bytes // _MANY_BUFFERS, 32)
            ),
            is_buffered=self._tile.widest_row > 0 or bool(self._layout.flags & records.DENSE),
            tile_buffers=self._tile.buffers,
            tile_bytes=self._tile.bytes,
            group_buffers=self._group.buffers,
            group_bytes=self._group.bytes,
        )
        return Planned(made, self._main[0] if self._main else None)

    def _stages(self, *, writes: bool, checks: bool) -> list[Stage]:
        graph, levels, flags = self._graph, self._levels, self._layout.flags
        outs = [
            (ref, self._operands[n]) for n, ref in enumerate(graph.outputs, self._task.first_out)
        ]
        conditions = {check.condition: n for n, check in enumerate(graph.checks) if checks}
        outs = outs if writes else []
        needed = graph.needed_for([*(ref for ref, _ in outs), *conditions], lambda ref: False)
        reducers = sorted(
            {ref.node for ref in needed if isinstance(graph.nodes[ref.node].action, Reducer)}
        )
        stages: list[Stage] = []
        kept: dict[Ref, View] = {}
        full: dict[Ref, View] = {}
        for depth in range(stage_count(graph)):
            each, end = Steps(self._tile, bool(flags & records.DENSE)), Steps(self._group)
            merges = Steps(self._group)
            # A whole group is one tile, whose buffers last from stage to stage.
            full = (full if flags & records.WHOLE else {}) | kept
            mapper = Mapper(
                graph,
                self._operands,
                each,
                full,
                self._is_ready,
                has_many=bool(flags & records.MANY),
            )
            if not depth and any(each.is_product for each in graph.rules):
                from .products import add_products  # which a wheel without products lacks

                full |= add_products(graph, self._operands, each, flags, outs)
            now = [n for n in reducers if levels[n] == Level(depth + 1, True)]
            for n in reducers:
                if levels[n] == Level(depth, False):
                    full[Ref(n)] = self._run(n, mapper, each, dict(outs).get(Ref(n)))
            ours = [Level(depth, False), *[Level(0, True)] * (depth == 0)]
            mask = self._task.mask if writes else None
            self._map(
                mapper, each, ours, conditions, outs, [graph.nodes[n].args[0] for n in now], mask
            )
            for n in now:
                kept |= self._reduce(n, mapper, each, merges)
            if mapper.main:
                self._main.append(mapper.main)

            level = Level(depth + 1, True)
            later = [
                arg
                for ref in needed
                for arg in graph.nodes[ref.node].args
                if levels[arg.node] == level != levels[ref.node]
            ]
            mapper = Mapper(graph, self._operands, end, kept, self._is_ready)
            self._map(mapper, end, [level], conditions, outs, later, None)
            kept = {
                ref: view._replace(events=records.NEW_GROUP | records.BUFFERS_STALE)
                for ref, view in kept.items()
                if levels[ref.node].depth
            }
            # A whole group is never split, so its merging kernels need not be compiled.
            merging = [] if flags & records.WHOLE else merges.list
            stages.append(
                Stage(with_columns_together(each.list, self._is_ready), merging, end.list)
            )
        return stages

    def _map(
        self,
        mapper: Mapper,
        steps: Steps,
        levels: list[Level],
        conditions: dict[Ref, int],
        outs: list[tuple[Ref, View]],
        others: list[Ref],
        mask: int | None,
    ) -> None:
        """Do the checks and write the outs of these levels, and compute the other values."""
        for condition, error in conditions.items():
            if self._levels[condition.node] in levels:
                mapper.check(condition, error)
        outs = [(ref, out) for ref, out in outs if self._levels[ref.node] in levels]
        refs = [ref for ref, _ in outs]
        if mask is not None:
            mapper.mask = steps.filled(self._operands[mask], self._layout.axes)
        # An input that is itself a result is read before another result overwrites it.
        copies = {
            ref: steps.copied(mapper.view(ref))
            for ref in refs
            if len(refs) > 1 and isinstance(self._graph.nodes[ref.node].action, Input)
        }
        direct = {
            ref: out
            for ref, out in outs
            if mask is None
            and refs.count(ref) == 1
            and steps.can_write(out, self._graph.dtype_of(ref))
        }
        mapper.compute(refs + others, direct)
        for ref, out in outs:
            view = copies.get(ref) or mapper.view(ref)
            if view is not out:
                steps.deliver(steps.filled(view, out.axes), out, mapper.mask)

    def _run(self, number: int, mapper: Mapper, each: Steps, out: View | None) -> View:
        """For a reducer that has a result for each element."""
        node = self._graph.nodes[number]
        mapper.compute(node.args, {})
        if out is None or not each.can_write(out, node.dtypes[0]):
            out = each.buffer(node.dtypes[0], self._layout.axes, EVERY_TILE)
        self._fold(number, mapper, each, [out])
        return out

    def _reduce(self, number: int, mapper: Mapper, each: Steps, merges: Steps) -> dict[Ref, View]:
        reducer, states = self._graph.nodes[number].action, self._fold(number, mapper, each, [])
        assert isinstance(reducer, Reducer)
        if not reducer.template:
            views = [*states, *map(_in_part, states), *states]
            merges.add(Elementwise(single(*merge_of(reducer))), views, EVERY_TILE)
        return {Ref(number, part): view for part, view in enumerate(states)}

    def _fold(self, number: int, mapper: Mapper, each: Steps, results: list[View]) -> list[View]:
        """Returns the states."""
        (reducer, args, dtypes), layout = self._graph.nodes[number], self._layout
        assert isinstance(reducer, Reducer)
        states = [self._group.buffer(dtype, layout.kept_axes, EVERY_TILE) for dtype in dtypes]
        data, *views = map(mapper.view, args)
        views.insert(0, each.filled(data, layout.axes) if layout.axes[1] else data)
        if reducer.searches:
            assert self._task.counter is not None
            views.append(
                View(Port(records.OPERAND, self._task.counter), DTYPES["int64"], layout.axes, 0)
            )
        self._main.append(Reduction(reducer, "along" if layout.flags & records.ALONG else "across"))
        each.add_shaped(self._main[-1], [*views, *map(_in_part, states), *results])
        return states


def _in_part(state: View) -> View:
    return state._replace(port=Port(**vars(state.port) | {"block": records.PART_BLOCK}))
