"""Sums weighted windows of a padded array, in double precision, with each product rounded."""

import functools
from collections.abc import Callable

from ..._language.elements import Element, Vector, float32, float64, int64
from ..._language.lanes import bitcast, like
from ..._language.memory import load, record_at, span_at, store
from ..._language.records import WORD, Record
from ..._language.target import Target
from ..tile import Template

LEAST_COLUMNS, PIECE = 32, 2048  # A piece is a part of a row, in columns.


class Tap(Record):
    offset: int  # In bytes from the window's start.
    partner: int  # The offset of an element that is added to it, or subtracted, before weighting.
    weight: int  # A float's bits.


class Windows(Record):
    source: int
    row_starts: int  # The address of each row's offset in the source.
    cols: int
    pieces: int  # Of all rows.
    part: int  # The pieces of a task.
    taps: int
    singles: int  # The taps without a partner, which come first.
    tap_count: int
    subtracts: int
    zero: int  # The bits of the zero from which a sum starts.
    result: int


def _correlating(element: Element, target: Target) -> Callable[..., int]:
    size, width = element.bits // 8, min(4 * target.vector_bytes // WORD, LEAST_COLUMNS)
    numbers, words = Vector(element, width), Vector(int64, width)

    def window_sums(job: Windows, at: int) -> object:
        taps, total = span_at(Tap, job.taps, job.tap_count), bitcast(like(words, job.zero), float64)
        for n in range(job.singles):
            weight = bitcast(like(words, taps[n].weight), float64)
            total += float64(load(numbers, at + taps[n].offset)) * weight
        for n in range(job.singles, job.tap_count):
            a, b = (
                float64(load(numbers, at + taps[n].offset)),
                float64(load(numbers, at + taps[n].partner)),
            )
            pair = a - b if job.subtracts else a + b
            total += pair * bitcast(like(words, taps[n].weight), float64)
        return total

    def kernel(address: int, task: int) -> int:
        job = record_at(Windows, address)
        per_row, last = (job.cols + PIECE - 1) // PIECE, job.cols - width
        for piece in range(task * job.part, min(job.pieces, (task + 1) * job.part)):
            row, start = piece // per_row, piece % per_row * PIECE
            source = job.source + span_at(int, job.row_starts, row + 1)[row]
            result = job.result + row * job.cols * size
            for first in range(start, min(start + PIECE, job.cols), width):
                column = min(first, last)  # A row's last vector overlaps the one before it.
                store(result + column * size, element(window_sums(job, source + column * size)))
        return 0

    return kernel


CORRELATE = {
    name: Template(f"correlate_{name}", functools.partial(_correlating, element))
    for name, element in {"float32": float32, "float64": float64}.items()
}
KERNELS = (*CORRELATE.values(),)
