"""Moves items that a mask or indices select, between an array and a packed copy of them."""

import functools
from collections.abc import Callable
from typing import Any

from ..._language.elements import Vector, uint8
from ..._language.lanes import count_ones, lane_bits, trailing_zeros
from ..._language.memory import load, prefetch, record_at, span_at, store
from ..._language.records import Record
from ..._language.target import Target
from ..tile import Kernel, Template

BLOCK = 64  # Elements of a mask, whose bits fill a word.
WIDTHS = 0, 1, 2, 4, 8, 16  # Of the items that have kernels of their own. 0 stands for any other.
_BLOCK = Vector(uint8, BLOCK)
_AHEAD = 8  # Rows between one that is prefetched and the one that is copied.


class Masked(Record):
    mask: int
    length: int
    part: int  # The elements of a task.
    starts: int  # For each task and then the end, the number of selected elements before it.
    whole: int
    whole_stride: int
    packed: int
    packed_stride: int
    width: int


class Indexed(Record):
    indices: int
    length: int
    part: int
    failure: int  # The address of a word that is set if an index is out of range.
    table: int
    extent: int
    stride: int
    packed: int
    width: int


def _bits_at(job: Masked, first: int, stop: int) -> Any:
    return lane_bits(load(_BLOCK, job.mask + first, stop - first) != 0)


def _count(address: int, task: int) -> int:
    job, total = record_at(Masked, address), 0
    stop = min(job.length, (task + 1) * job.part)
    for first in range(task * job.part, stop, BLOCK):
        total += count_ones(_bits_at(job, first, stop))
    span_at(int, job.starts, task + 2)[task + 1] = total
    return 0


def _copier(width: int) -> Callable[[int, int, int], int]:
    item = Vector(uint8, width or BLOCK)

    def copy_item(to: int, source: int, size: int) -> int:
        store(to, load(item, source))
        return 0

    def copy_row(to: int, source: int, size: int) -> int:
        for offset in range(0, size, BLOCK):
            store(to + offset, load(item, source + offset, size - offset), size - offset)
        return 0

    return copy_item if width else copy_row


def _over_selected(
    move: Callable[[Masked, int, int], int],
    move_block: Callable[[Masked, int, int], int] = lambda job, index, number: 0,
) -> Callable[[int, int], int]:
    """`move_block` may move a block of which all is selected, and returns whether it has."""

    def kernel(address: int, task: int) -> int:
        job = record_at(Masked, address)
        starts = span_at(int, job.starts, task + 2)
        number, end = starts[task], starts[task + 1]
        first, stop = task * job.part, min(job.length, (task + 1) * job.part)
        while first < stop and number < end:
            bits = _bits_at(job, first, stop)
            if (
                count_ones(bits) == BLOCK
                and end - number >= BLOCK
                and move_block(job, first, number)
            ):
                first, number = first + BLOCK, number + BLOCK
                continue
            # Another thread may have set more of the mask since it was counted.
            for _ in range(min(count_ones(bits), end - number)):
                move(job, first + trailing_zeros(bits), number)
                bits, number = bits & (bits - 1), number + 1
            first += BLOCK
        return 0

    return kernel


def _moving(is_compacting: bool, width: int, target: Target) -> Callable[..., int]:
    copy_item, copy_run = _copier(width), _copier(0)

    def move(job: Masked, index: int, number: int) -> int:
        whole, packed = (
            job.whole + index * job.whole_stride,
            job.packed + number * job.packed_stride,
        )
        return (
            copy_item(packed, whole, job.width)
            if is_compacting
            else copy_item(whole, packed, job.width)
        )

    def move_block(job: Masked, index: int, number: int) -> int:
        if job.whole_stride != job.width or job.packed_stride != job.width:
            return 0
        whole, packed, size = (
            job.whole + index * job.width,
            job.packed + number * job.width,
            BLOCK * job.width,
        )
        return 1 + (
            copy_run(packed, whole, size) if is_compacting else copy_run(whole, packed, size)
        )

    return _over_selected(move, move_block)


def _note_position(job: Masked, index: int, number: int) -> int:
    span_at(int, job.packed, number + 1)[number] = index
    return 0


def _gathering(target: Target) -> Callable[..., int]:
    copy = _copier(0)

    def kernel(address: int, task: int) -> int:
        job = record_at(Indexed, address)
        indices = span_at(int, job.indices, job.length)
        for number in range(task * job.part, min(job.length, (task + 1) * job.part)):
            prefetch(job.table + indices[min(number + _AHEAD, job.length - 1)] * job.stride)
            index = indices[number]
            index += job.extent if index < 0 else 0
            if index < 0 or index >= job.extent:
                span_at(int, job.failure, 1)[0] = 1
                return 0
            copy(job.packed + number * job.width, job.table + index * job.stride, job.width)
        return 0

    return kernel


def _by_width(name: str, make: Callable[[int, Target], Callable[..., int]]) -> dict[int, Kernel]:
    return {width: Template(f"{name}_{width}", functools.partial(make, width)) for width in WIDTHS}


COUNT = Template("count_selected", lambda target: _count)
POSITIONS = Template("positions_of_selected", lambda target: _over_selected(_note_position))
COMPACT = _by_width("compact", functools.partial(_moving, True))
EXPAND = _by_width("expand", functools.partial(_moving, False))
GATHER_ROWS = Template("gather_rows", _gathering)
KERNELS = COUNT, POSITIONS, GATHER_ROWS, *COMPACT.values(), *EXPAND.values()
