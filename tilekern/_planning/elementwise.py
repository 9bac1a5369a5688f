"""The sweep of an elementwise op."""

import math
from typing import NamedTuple

from .._dtypes.table import DType
from .._kernels.elementwise import Elementwise
from .._kernels.rules import Loop, Rules
from .._kernels.tile import Kernel
from .._runtime.program import EVERY_TILE, Sweep
from .layout import Layout, Operand, forwards, normalize
from .sweeps import Scratch, SweepBuilder
from .tiling import BUFFER_BYTES, Tiling, cut, streamed_elements, threads_for

_SHORT = 16  # rows shorter than this are worth gathering into one long row, given as many rows
_REPEATABLE = 256  # as are rows this long, if that only takes repeating an operand's one row
_SPREADABLE_BYTES = 112  # or this long, if it takes spreading a column
_TINY_TILE = 64
_TABLE_COST = 8  # of an op that is as quick as a look-up
_TABLE_FROM = 2048  # elements that repay making a table
_TRANSPOSED_ROWS, _TRANSPOSED_BUFFERS = 32, 4


class Planned(NamedTuple):
    """A sweep, with what `explain` tells of it."""

    sweep: Sweep
    layout: Layout
    kernel: Kernel
    work: int


def plan_elementwise(
    rules: Rules,
    loop: Loop,
    shape: tuple[int, ...],
    operands: list[Operand],
    available_threads: int,
    scratch: Scratch,
) -> Planned:
    """The operands are the inputs, the outputs and perhaps a mask. The space is not empty."""
    count, dtypes = len(loop.inputs), loop.inputs + loop.outputs
    leader = count if loop.outputs else 0
    operands = forwards(shape, operands, operands[leader])
    layout = normalize(shape, operands, operands[leader])
    element_work = rules.cost + sum(each.dtype.itemsize for each in operands if any(each.strides))
    element_work = max(element_work, 1)
    threads = threads_for(math.prod(shape) * element_work, available_threads)
    tiling, dense, constant = _choose_tiles(rules, dtypes, count, layout, element_work, threads)

    builder = SweepBuilder(tiling, threads, scratch)
    views = [builder.view(each) for each in layout.operands]
    inputs = [
        builder.stage(views[n], dtype, dense=dense, may_be_constant=n in constant)
        for n, dtype in enumerate(loop.inputs)
    ]
    outs, mask = views[count : len(dtypes)], views[-1] if len(views) > len(dtypes) else None
    targets = [
        out
        if mask is None and builder.can_write(out, dtype, dense=dense)
        else builder.buffer(dtype, (True, True), EVERY_TILE)
        for out, dtype in zip(outs, loop.outputs, strict=True)
    ]
    kernel = Elementwise(rules, loop, constant)
    if _suits_a_table(kernel, layout):
        builder.add_by_table(kernel, inputs + targets, min({*range(count)} - {*constant}))
    else:
        builder.add(kernel, inputs + targets, EVERY_TILE)
    for target, out in zip(targets, outs, strict=True):
        if target is not out:
            builder.deliver(target, out, EVERY_TILE, mask)
    return Planned(builder.finish(element_work), layout, kernel, math.prod(shape) * element_work)


def _choose_tiles(
    rules: Rules, dtypes: tuple[DType, ...], count: int, layout: Layout, work: int, threads: int
) -> tuple[Tiling, bool, tuple[int, ...]]:
    """The tiles, whether each is run as one long row, and the inputs that the kernel holds constant."""
    shape, operands = layout
    cols = shape[-1]
    transposed_axis = _transposed_axis(layout, count)
    row_axis = len(shape) - 2 if transposed_axis is None else transposed_axis
    if shape[row_axis] * cols < _TINY_TILE:
        row_axis = max(reversed(range(len(shape) - 1)), key=shape.__getitem__)

    gathered = [each for each in operands if each.strides[row_axis] != each.strides[-1] * cols]
    longest = min((_longest_gathered(each) for each in gathered), default=_REPEATABLE)
    dense = shape[row_axis] >= _SHORT and cols < longest
    can_hold = {
        n
        for n, each in enumerate(operands[:count])
        if not each.strides[-1] and not (dense and each.strides[row_axis])
    }
    constant = max(
        (held for held in rules.constant_sets if can_hold.issuperset(held)), key=len, default=()
    )

    needs_buffers = (
        dense
        or len(operands) > len(dtypes)
        or any(
            n not in constant
            and (each.dtype is not dtype or each.is_swapped or each.strides[-1] != dtype.itemsize)
            for n, (each, dtype) in enumerate(zip(operands, dtypes, strict=True))
        )
    )
    widest = max(
        dtype.itemsize for dtype in (*dtypes, *(o.dtype for o in operands if any(o.strides)))
    )
    buffered = BUFFER_BYTES // widest
    elements = buffered if needs_buffers else streamed_elements(math.prod(shape), work, threads)
    most_cols = elements
    if row_axis == transposed_axis and not dense:
        elements *= _TRANSPOSED_BUFFERS
        most_cols = elements // min(shape[row_axis], _TRANSPOSED_ROWS)
    return cut(shape, row_axis, len(shape) - 1, elements, most_cols, buffered), dense, constant


def _longest_gathered(operand: Operand) -> int:
    """Rows shorter than this are worth making into one, for all that it takes of this operand."""
    if not any(operand.strides[:-1]):
        return _REPEATABLE
    return (
        _SHORT if operand.strides[-1] else max(_SHORT, _SPREADABLE_BYTES // operand.dtype.itemsize)
    )


def _suits_a_table(kernel: Elementwise, layout: Layout) -> bool:
    """Whether the op is on many single bytes and numbers, and is more work than looking it up."""
    inputs, outputs = kernel.loop
    mapped = [dtype for n, dtype in enumerate(inputs) if n not in kernel.constant] + [*outputs]
    return (
        len(outputs) == 1
        and [dtype.itemsize for dtype in mapped] == [1, 1]
        and (kernel.rules.cost > _TABLE_COST or any(dtype.format for dtype in mapped))
        and not any(any(layout.operands[n].strides) for n in kernel.constant)
        and math.prod(layout.shape) >= _TABLE_FROM
    )


def _transposed_axis(layout: Layout, count: int) -> int | None:
    """An outer axis on which some input is contiguous, while it is not on the innermost."""
    for each in layout.operands[:count]:
        if abs(each.strides[-1]) > each.dtype.itemsize:
            for axis, stride in enumerate(each.strides[:-1]):
                if abs(stride) == each.dtype.itemsize:
                    return axis
    return None
