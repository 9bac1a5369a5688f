"""A short way for the commonest small calls: arrays of one shape in C order, and so one row.

It runs the plan that the general way has made for that layout, and declines all that is unusual.
"""

from typing import Any

from ..._kernels.tables import ENTRIES
from ..._kernels.tile import REFUSED, Tile, View
from ..._language.memory import (
    address_of,
    call,
    float_mode,
    on_stack,
    record_at,
    span_at,
)
from ..platform import C_CONTIGUOUS, C_INT, array_at, data_of, items_of, type_of, word_at
from . import python
from .layout import MANY_ELEMENTS
from .records import (
    COLS,
    CONSTANT,
    IN_ARRAY,
    MANY,
    NEW,
    OPERAND,
    PADDING,
    TABLE,
    TILE_BLOCK,
    Callee,
    Plan,
    Program,
    Step,
)
from .space import number_at
from .tiling import BUFFER_BYTES, COL_MULTIPLE, THREAD_WORK

DECLINED = 1
MOST_OPERANDS = 8
_NUMBER_WORDS = 2 * MOST_OPERANDS
_STACK_WORDS = 4096
_LONGEST_REDUCED = 1 << 15  # that the general way also takes in one tile


def try_fast_path(callee_address: int, program_address: int, values_address: int) -> Any:
    """Returns the result, or 0 after an error, or DECLINED. The program has one result."""
    callee, program = record_at(Callee, callee_address), record_at(Program, program_address)
    values = span_at(int, values_address, 0)
    context, sources, first = callee.context, program.sources, array_at(values[program.leader])
    rank, length = first.ndim & C_INT, 1
    shape = span_at(int, first.shape, rank)
    for axis in range(rank):
        length *= shape[axis]
    if length < program.shortest or float_mode():
        return DECLINED
    if program.arrange and (length > _LONGEST_REDUCED or not _reduces_all(callee, values, rank)):
        return DECLINED
    link, flags = word_at(program.plans), program.fast_layout[0] | MANY * (length >= MANY_ELEMENTS)
    while link != context.none and not _is_for(plan_of(link), flags, program.fast_layout[1]):
        link = items_of(link)[1]
    if link == context.none:
        return DECLINED
    plan, area = plan_of(link), (length + 63) & -64
    tile_bytes = area * plan.tile_bytes + PADDING * plan.tile_buffers
    group_bytes = COL_MULTIPLE * plan.group_bytes + PADDING * plan.group_buffers
    if plan.is_buffered and length * plan.widest > BUFFER_BYTES:
        return DECLINED
    if tile_bytes + group_bytes > 8 * _STACK_WORDS or length * plan.element_work >= 2 * THREAD_WORK:
        return DECLINED

    views, numbers = on_stack(View, MOST_OPERANDS), address_of(on_stack(int, _NUMBER_WORDS))
    for n in range(len(sources)):
        source, view = sources[n], views[n]
        if source.place == IN_ARRAY:
            array = array_at(values[n])
            view.address, view.col_stride = array.data, source.size * (array.ndim & C_INT != 0)
            if (view.col_stride or source.is_out) and not _is_like(array, shape):
                return DECLINED
        else:
            view.address, view.col_stride = (
                number_at(source, values[n], numbers + 16 * n, length),
                0,
            )
            if view.address < 0:
                return DECLINED
    out, source = views[callee.first_out], sources[callee.first_out]
    result = values[callee.first_out]
    if source.place != NEW:
        if _overlaps_an_input(program, views, callee.first_out, length):
            return DECLINED
        python.hold(result)
    elif source.is_kept:
        result = 0
    else:
        python.hold(source.dtype)  # the constructor steals it
        result = call(
            context.new_array, context.ndarray, source.dtype, rank, first.shape, 0, 0, 0, 0
        )
        if not result:
            return 0
        out.address, out.col_stride = array_at(result).data, source.size
    if program.index:
        views[program.index].col_stride = 1

    scratch = address_of(on_stack(int, _STACK_WORDS))
    for stage in plan.stages:
        for turn in range(2):
            if _is_refused(
                stage.end if turn else stage.each, views, length, scratch, area, tile_bytes
            ):
                python.drop(result)
                return DECLINED
    return result or call(context.new_scalar, out.address, source.dtype, 0)


def _reduces_all(callee: Callee, values: list[int], rank: int) -> Any:
    axis, context = values[callee.operands], callee.context
    if axis == context.none or rank != 1 or type_of(axis) != context.int_type:
        return axis == context.none
    return -1 <= python.as_index(axis, 0) <= 0


def plan_of(link: int) -> Any:
    return record_at(Plan, data_of(items_of(link)[0]))


def _is_for(plan: Plan, flags: int, traits: int) -> bool:
    return plan.layout[0] == flags and plan.layout[1] == traits


def _is_like(array: Any, shape: list[int]) -> bool:
    if array.ndim & C_INT != len(shape) or not array.flags & C_CONTIGUOUS:
        return False
    difference = 0
    for axis in range(len(shape)):
        difference |= span_at(int, array.shape, 0)[axis] ^ shape[axis]
    return difference == 0


def _overlaps_an_input(program: Program, views: list[View], position: int, length: int) -> bool:
    out = views[position]
    for n in range(position):
        view = views[n]
        size = max(view.col_stride * length, program.sources[n].size)
        is_in_place = view.address == out.address and view.col_stride == out.col_stride
        if -size < view.address - out.address < out.col_stride * length and (
            program.arrange or not is_in_place
        ):
            return True
    return False


def _is_refused(
    steps: list[Step], operands: list[View], length: int, scratch: int, area: int, tile_bytes: int
) -> bool:
    tile, views = on_stack(Tile, 1)[0], on_stack(View, _NUMBER_WORDS)
    tile.rows, tile.is_first, tile.views = 1, 1, views
    for step in steps:
        tile.cols = length if step.ranges & COLS else ENTRIES if step.ranges & TABLE else 1
        for n in range(len(step.ports)):
            port, view = step.ports[n], views[n]
            view.row_stride, view.col_stride = 0, port.col_size
            if port.block == OPERAND:
                view.address = operands[port.number].address
                view.col_stride = operands[port.number].col_stride
            elif port.block == CONSTANT:
                view.address = address_of(port, "number")
            elif port.block == TILE_BLOCK:
                view.address = scratch + port.bytes_before * area + port.number * PADDING
            else:
                offset = port.bytes_before * COL_MULTIPLE + port.number * PADDING
                view.address = scratch + tile_bytes + offset
        if call(step.kernel, address_of(tile)) == REFUSED:
            return True
    return False
