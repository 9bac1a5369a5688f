"""Sorts many short columns at once: each lane holds a column, and a sorting network orders the rows."""

import functools
from collections.abc import Callable
from typing import Any

from ..._language import elements
from ..._language.elements import Element, Lanes, Vector
from ..._language.lanes import bitcast, select, signed
from ..._language.memory import address_of, load, on_stack, prefetch, record_at, span_at, store
from ..._language.records import WORD, Record
from ..._language.target import Target
from ..tile import Template

MOST_ROWS, LINE = 512, 64  # So a block of columns fits the first-level cache.
_BUFFER_WORDS = MOST_ROWS * LINE // WORD


class Columns(Record):
    """The source has the shape (planes, rows, cols), and the result (planes, ranks, cols)."""

    source: int
    plane_stride: int
    row_stride: int
    rows: int
    cols: int
    lines: int  # Of all planes. Each is as many columns as fill a cache line.
    part: int  # The lines of a task.
    comparators: int  # The address of pairs of rows, each as its offset in the buffer.
    comparator_count: int
    ranks: int  # The address of the numbers of the sorted rows that are stored.
    rank_count: int
    result: int
    result_plane_stride: int
    result_row_stride: int


def keys_of(element: Element) -> tuple[Element, Callable[[Lanes], Lanes], Callable[[Lanes], Lanes]]:
    """Return an integer type that orders as NumPy's sort does, and the maps to it and back."""
    if element.kind != "float":
        return element, lambda x: x, lambda x: x
    top, magnitude = element.bits - 1, 2 ** (element.bits - 1) - 1

    def to_key(x: Lanes) -> Any:
        bits = signed(x)
        return select(x != x, bits & magnitude, bits ^ ((bits >> top) & magnitude))

    def from_key(key: Lanes) -> Any:
        return bitcast(key ^ ((key >> top) & magnitude), element)

    return Element("int", element.bits), to_key, from_key


def _sorting(element: Element, target: Target) -> Callable[..., int]:
    key, to_key, from_key = keys_of(element)
    size = element.bits // 8
    width = LINE // size
    numbers, keys = Vector(element, width), Vector(key, width)

    def kernel(address: int, task: int) -> int:
        job, buffer = (
            record_at(Columns, address),
            address_of(on_stack(int, _BUFFER_WORDS)),
        )
        offsets = span_at(int, job.comparators, 2 * job.comparator_count)
        ranks, per_plane = span_at(int, job.ranks, job.rank_count), (job.cols + width - 1) // width
        for line in range(task * job.part, min(job.lines, (task + 1) * job.part)):
            plane, first = line // per_plane, line % per_plane * width
            count, at = job.cols - first, job.source + plane * job.plane_stride + first * size
            for row in range(job.rows):
                prefetch(at + row * job.row_stride + 2 * LINE)
                store(buffer + row * LINE, to_key(load(numbers, at + row * job.row_stride, count)))
            for n in range(job.comparator_count):
                low, high = buffer + offsets[2 * n], buffer + offsets[2 * n + 1]
                a, b = load(keys, low), load(keys, high)
                store(low, min(a, b))
                store(high, max(a, b))
            to = job.result + plane * job.result_plane_stride + first * size
            for n in range(job.rank_count):
                store(
                    to + n * job.result_row_stride,
                    from_key(load(keys, buffer + ranks[n] * LINE)),
                    count,
                )
        return 0

    return kernel


DTYPES = "uint8", "int16", "uint16", "int32", "int64", "float32", "float64"
SORT_COLUMNS = {
    name: Template(f"sort_columns_{name}", functools.partial(_sorting, getattr(elements, name)))
    for name in DTYPES
}
KERNELS = (*SORT_COLUMNS.values(),)
