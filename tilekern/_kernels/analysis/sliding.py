"""The greatest or least element of each window, by van Herk's, Gil's and Werman's method.

The rows are cut into blocks of a window's length. Each window is then the end of one block and the start
of the next, so two running extremes give them all.
"""

import functools
from collections.abc import Callable
from typing import Any

from ..._language import elements
from ..._language.elements import Element, Vector
from ..._language.lanes import bitcast, like, select
from ..._language.memory import load, record_at, store
from ..._language.records import Record
from ..._language.target import Target
from ..tile import Template
from .ordering import DTYPES, LINE, keys_of


class Sliding(Record):
    """The source has the shape (planes, rows + window - 1, cols), and the result (planes, rows, cols)."""

    source: int
    plane_stride: int
    row_stride: int
    rows: int
    cols: int
    window: int
    is_least: int
    units: int  # Each is a block of as many columns as fill a cache line.
    part: int  # The units of a task.
    result: int


def _block(element: Element, width: int) -> Callable[..., int]:
    key, to_key, from_key = keys_of(element)
    keys, size, is_whole = Vector(key, width), element.bits // 8, width == 1
    # With these bits flipped, the least element is the greatest.
    reversing = -(2 ** (element.bits - 1)) if element.kind == "float" else -1

    def read(at: int, count: int) -> Any:
        return load(keys, at, 1 if is_whole else count)

    def block(job: Sliding, source: int, result: int, rows: int, cols: int) -> int:
        flip, count = like(keys, reversing * job.is_least), 1 if is_whole else cols
        window, stride, pitch = job.window, job.row_stride, job.cols * size
        last = source + (window - 1) * stride
        first = running = to_key(bitcast(read(last, count) ^ flip, element))
        for back in range(window):
            running = max(
                running, to_key(bitcast(read(last - back * stride, count) ^ flip, element))
            )
            if window - back <= rows:
                store(result + (window - 1 - back) * pitch, running, count)
        running = first
        for row in range(rows):
            running = max(
                running, to_key(bitcast(read(last + row * stride, count) ^ flip, element))
            )
            found = from_key(max(running, read(result + row * pitch, count)))
            bits = bitcast(found, key)
            store(result + row * pitch, select(found != found, bits, bits ^ flip), count)
        return 0

    return block


def _sliding(element: Element, target: Target) -> Callable[..., int]:
    size = element.bits // 8
    width = LINE // size
    of_one, of_line = _block(element, 1), _block(element, width)

    def kernel(address: int, task: int) -> int:
        job = record_at(Sliding, address)
        lines, blocks = (job.cols + width - 1) // width, (job.rows + job.window - 1) // job.window
        for unit in range(task * job.part, min(job.units, (task + 1) * job.part)):
            plane, column = unit // lines // blocks, unit % lines * width
            row = unit // lines % blocks * job.window
            source = job.source + plane * job.plane_stride + row * job.row_stride + column * size
            result = job.result + ((plane * job.rows + row) * job.cols + column) * size
            rows = min(job.window, job.rows - row)
            if job.cols == 1:
                of_one(job, source, result, rows, 1)
            else:
                of_line(job, source, result, rows, job.cols - column)
        return 0

    return kernel


SLIDING_EXTREMES = {
    name: Template(f"sliding_extremes_{name}", functools.partial(_sliding, getattr(elements, name)))
    for name in DTYPES
}
KERNELS = (*SLIDING_EXTREMES.values(),)
