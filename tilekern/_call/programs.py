"""Makes a call's program, and answers the compiled runtime when that consults it."""

from typing import Any

import numpy as np

from .._ir.building import BOOL, HELD_AS, integer_dtype
from .._ir.dtypes.table import DType, row_for
from .._ir.graph import LENGTH, Graph, Redo
from .._ir.ops import FusedOp, GroupOp
from .._language.records import Record, pack
from .._runtime import platform, registry, threads
from .._runtime.compiled import fast_path, overlap, records, reducing, space
from .._runtime.compiled.records import Program, Source, routine
from .._schedule.layouts import Layout, Stored, Task
from .._schedule.planning import Planned, kept_outputs, plan, stage_count
from .call import KNOWN_APART, Call, Called
from .empty import of_nothing
from .errors import check_operands
from .overlap import separated

_ORDERS = {
    "K": records.LIKE_INPUTS,
    "C": records.C_ORDER,
    "F": records.F_ORDER,
    "A": records.F_IF_ALL_ARE,
}
_ANY_LENGTH = 2**63 - 1


def pack_program(record: Record) -> bytes:
    """With the kernels that it names loaded."""
    return pack(record, _word_for)


def _word_for(value: Any) -> int:
    if value is None:
        return 0
    return id(value) if isinstance(value, np.dtype) else registry.address_of(value)


def program_of(call: Call, graph: Graph) -> tuple[Program, object]:
    """Also what owns the addresses in it."""
    check_operands(call)
    op, first_out = call.op, len(call.inputs)
    operands = [_input(call, graph, n) for n in range(first_out)]
    operands += [_output(call, graph, n) for n in range(op.results)]
    mask = None if call.mask is None else len(operands)
    if mask is not None:
        operands.append((Source(_place(call.mask), 1), Stored(BOOL)))
    index = len(operands) if any(each.searches for each in graph.reducers) else None
    if index is not None:
        operands.append((Source(records.INDEX, 1), None))
    length = len(operands) if any(node.action == LENGTH for node in graph.inputs) else None
    if length is not None:
        operands.append((Source(records.LENGTH, 8), None))
    is_group = isinstance(op, GroupOp)  # its outs are known to overlap nothing
    has_outs = any(out is not None for out in call.outs)
    rehearses = has_outs and any(check.error is not Redo for check in graph.checks)
    task = Task(
        graph, tuple(stored for _, stored in operands), first_out, mask, index, rehearses, length
    )
    owner = call.function._tasks.setdefault(task, _Owner(call.function, task))
    program = Program(
        key=[],
        consult=id(owner),
        plans=owner.chain.ctypes.data,
        sources=[source for source, _ in operands],
        has_outs=has_outs,
        is_given_space=is_group,
        measure=routine(space.take_given if is_group else space.measure),
        suspects=routine(overlap.suspects) if has_outs and not is_group else None,
        make_results=routine(space.make_results) if any(out is None for out in call.outs) else None,
        order=_ORDERS[call.options.get("order", "K")],
    )
    if graph.reducers:
        _describe_reduction(program, call, task)
    if any(each.is_product for each in graph.rules):
        from .._schedule.products import describe  # which a wheel without products lacks

        describe(program, task)
    _describe_fast_path(program, call, task)
    return program, (owner, program.sources)


def _describe_reduction(program: Program, call: Call, task: Task) -> None:
    reducers, name = task.graph.reducers, call.op.name
    program.arrange, program.cut = routine(reducing.arrange), routine(reducing.cut)
    program.keepdims, program.index = call.options.get("keepdims", False), task.counter or 0
    indices = (out for n, out in enumerate(call.outs, task.first_out) if n in call.op.indices)
    limits = (row_for(name, out.dtype).limits[1] + 1 for out in indices if out is not None)
    program.longest = min([_ANY_LENGTH, *limits])
    program.stages, program.rounds = stage_count(task.graph), any(each.rounds for each in reducers)
    program.is_in_order = any(each.template for each in reducers)
    program.is_along, program.is_led = any(each.is_along for each in reducers), call.op.is_led
    # An output that has the reduced axes needs every tile, and needs each just once.
    is_alone = program.stages == len(reducers) == 1 and all(kept_outputs(task.graph))
    program.can_finish_early = is_alone and reducers[0].can_finish_early


def _describe_fast_path(program: Program, call: Call, task: Task) -> None:
    out, have_axes = program.sources[task.first_out], [bool(np.ndim(each)) for each in call.inputs]
    if (
        not any(have_axes)
        or program.is_given_space
        or "dry_run" in call.function._settings
        or len(program.sources) > fast_path.MOST_OPERANDS
        or call.op.results > 1
        or task.mask is not None
        or task.rehearses
        or program.order not in (records.LIKE_INPUTS, records.C_ORDER)
        or program.is_along
        or (program.is_led and not have_axes[0])
        or (out.is_kept and (program.has_outs or program.keepdims))
    ):
        return
    flags = (
        records.HAS_COLS | records.ALONG * call.op.reduces | records.WHOLE * (program.stages > 1)
    )
    traits = [(records.HAS_COLS | records.VARIES) * each for each in (*have_axes, not out.is_kept)]
    program.fast_layout = [
        flags,
        sum(each << records.TRAIT_BITS * n for n, each in enumerate(traits)),
    ]
    program.leader, program.try_fast_path = have_axes.index(True), routine(fast_path.try_fast_path)
    program.shortest = reducing.SHORT_REDUCED if program.rounds else 2


def _place(operand: Any) -> int:
    if isinstance(operand, np.ndarray):
        return records.IN_ARRAY
    if type(operand) in (int, bool):
        return records.AS_INTEGER
    assert platform.holds_value_after_header(operand)
    return records.IN_SCALAR


def _stored(name: str, dtype: np.dtype[Any], *uses: DType) -> Stored:
    """An array that is used as runs has the first item of each."""
    row = next((each for each in uses if each.kind == "run"), None) or row_for(name, dtype)
    return Stored(row, not dtype.isnative and row.part.itemsize > 1)


def _input(call: Call, graph: Graph, position: int) -> tuple[Source, Stored | None]:
    operand = call.inputs[position]
    uses = {node.dtypes[0] for node in graph.inputs if node.action.position == position}  # type: ignore[union-attr]
    if operand is None or not (uses or isinstance(operand, np.ndarray)):
        return Source(records.ABSENT), None
    if type(operand) not in HELD_AS:
        stored = _stored(call.op.name, operand.dtype, *uses)
        return Source(_place(operand), stored.dtype.itemsize), stored
    if type(operand) not in (int, bool):
        return Source(_place(operand)), Stored(HELD_AS[type(operand)])
    if all(dtype.part.format for dtype in uses):  # through a double, as in NumPy
        return Source(records.AS_FLOAT), Stored(HELD_AS[float])
    return Source(records.AS_INTEGER), Stored(_integer_as(operand, uses))


def _integer_as(number: int, uses: set[DType]) -> DType:
    """An integer that fits a dtype has that dtype's bits in its low bytes."""
    dtype = next(iter(uses))
    fits = len(uses) == 1 and not dtype.is_narrow and (dtype is not BOOL or type(number) is bool)
    return dtype if fits else integer_dtype(number)


def _output(call: Call, graph: Graph, number: int) -> tuple[Source, Stored | None]:
    op, out, is_kept = call.op, call.outs[number], kept_outputs(graph)[number]
    if out is not None:
        stored = _stored(op.name, out.dtype, graph.dtype_of(graph.outputs[number]))
        return Source(records.IN_ARRAY, stored.dtype.itemsize, True, is_kept), stored
    dtype = graph.dtype_of(graph.outputs[number]).numpy
    if op.keeps_byte_order and not call.options["dtype"].isnative:
        dtype = dtype.newbyteorder()
    is_index = op.reduces and len(call.inputs) + number in op.indices
    return Source(records.NEW, dtype.itemsize, True, is_kept, is_index, dtype), _stored(
        op.name, dtype
    )


class _Owner:
    """The plans of one task, which the programs of several keys may share."""

    def __init__(self, function: Called, task: Task) -> None:
        self._function, self._task = function, task
        self.chain = np.full(1, None)
        # A racing thread may drop one from the chain while it is in use.
        self._links: list[Any] = []
        self._last: Planned | None = None

    def __call__(self, reason: int, detail: Any, *values: Any) -> Any:
        if reason == records.NEW_LAYOUT:
            return self._add_plan(memoryview(detail).cast("q").tolist())
        if reason == records.WORKERS:
            return threads.provide(detail)
        if reason == records.OVERLAP:
            apart = separated(self._function._op, values, detail)
            return self._function._variant()(KNOWN_APART, *apart)
        call = Call.of(self._function, values)
        if reason == records.DRY_RUN:
            return self._function._settings["dry_run"].laid_out(self._last, detail)
        if reason == records.REFUSAL:
            check = self._task.graph.checks[detail]
            if check.error is Redo:
                return call._replace(
                    function=self._function._variant(is_careful=True, is_inner=True)
                ).run()
            raise check.error(f"{call.op.name}: {check.message}")
        return of_nothing(call, self._task.graph)

    def _add_plan(self, words: list[int]) -> Any:
        function, task = self._function, self._task
        op, is_dry_run = function._op, "dry_run" in function._settings
        steps = len(task.graph.nodes) - len(task.graph.inputs) + len(task.graph.checks)
        name = op.digest if isinstance(op, FusedOp) else op.name
        is_closed = steps > 1 and (function._settings.get("is_closed") or registry.is_warmed(name))
        layout = Layout.from_words(words, len(task.operands))
        self._last = planned = plan(task, layout, registry.is_ready if is_closed else None)
        planned.plan.layout = words
        link = pack(planned.plan, bool) if is_dry_run else pack_program(planned.plan), self.chain[0]
        self._links.append(link)
        self.chain[0] = link
        return link
