"""Gaussian elimination with partial pivoting, on a small system in each lane."""

from collections.abc import Callable

from ..._language.elements import Vector, float64
from ..._language.lanes import any_lane, like, select
from ..._language.memory import address_of, load, on_stack, record_at, span_at, store
from ..._language.records import WORD, Record
from ..._language.target import Target
from ..tile import Template

MOST_ORDER, BATCH = 6, 16
# It is relative to the largest element. Below it, LAPACK decides whether a matrix is singular.
_LEAST_PIVOT = 2.0**-33
_LANES, _CELL = Vector(float64, BATCH), BATCH * WORD
_BUFFER_WORDS = MOST_ORDER * MOST_ORDER * BATCH


class Systems(Record):
    """All arrays are contiguous float64."""

    matrices: int
    order: int
    count: int
    part: int  # The systems of a task, in whole batches.
    sides: int
    side_step: int  # The words between two right-hand sides. With 0 all systems share one.
    columns: int  # Of a right-hand side. Without any, the result is the determinant.
    result: int
    failure: int  # The address of a word that is set if a matrix is nearly singular or not finite.


def _copy_in(source: int, step: int, count: int, cells: int, size: int) -> int:
    """Give each lane one system's elements. Lanes past the count repeat the last system."""
    to = span_at(int, cells, size * BATCH)
    for lane in range(BATCH):
        words = span_at(int, source + min(lane, count - 1) * step * WORD, size)
        for n in range(size):
            to[n * BATCH + lane] = words[n]
    return 0


def _copy_out(cells: int, size: int, count: int, result: int) -> int:
    words, to = span_at(int, cells, size * BATCH), span_at(int, result, count * size)
    for lane in range(count):
        for n in range(size):
            to[lane * size + n] = words[n * BATCH + lane]
    return 0


def _swap(mask: object, upper: int, lower: int, count: int) -> int:
    for n in range(count):
        a, b = load(_LANES, upper + n * _CELL), load(_LANES, lower + n * _CELL)
        store(upper + n * _CELL, select(mask, b, a))
        store(lower + n * _CELL, select(mask, a, b))
    return 0


def _subtract(factor: object, source: int, target: int, count: int) -> int:
    for n in range(count):
        at = n * _CELL
        store(target + at, load(_LANES, target + at) - factor * load(_LANES, source + at))
    return 0


def _eliminated(a: int, b: int, order: int, columns: int) -> int:
    """Leave the solution in `b`, or without columns the determinant. Return whether that is sound."""
    row, side = order * _CELL, columns * _CELL
    largest, determinant = like(_LANES, 0.0), like(_LANES, 1.0)
    for n in range(order * order):
        largest = max(largest, abs(load(_LANES, a + n * _CELL)))
    for k in range(order):
        corner = a + k * row + k * _CELL
        for i in range(1, order - k):
            is_larger = abs(load(_LANES, corner + i * row)) > abs(load(_LANES, corner))
            _swap(is_larger, corner, corner + i * row, order - k)
            _swap(is_larger, b + k * side, b + (k + i) * side, columns)
            determinant = select(is_larger, -determinant, determinant)
        pivot = load(_LANES, corner)
        if any_lane(
            ~((abs(pivot) > largest * _LEAST_PIVOT) & (abs(pivot) > 1e-50) & (largest < 1e50))
        ):
            return 0
        determinant, reciprocal = determinant * pivot, 1.0 / pivot
        for i in range(1, order - k):
            factor = load(_LANES, corner + i * row) * reciprocal
            _subtract(factor, corner + _CELL, corner + i * row + _CELL, order - k - 1)
            _subtract(factor, b + k * side, b + (k + i) * side, columns)
    if not columns:
        store(b, determinant)
    for done in range(order):
        k = order - 1 - done
        pivot = load(_LANES, a + k * row + k * _CELL)
        for n in range(columns):
            store(b + k * side + n * _CELL, load(_LANES, b + k * side + n * _CELL) / pivot)
        for i in range(k):
            _subtract(load(_LANES, a + i * row + k * _CELL), b + k * side, b + i * side, columns)
    return 1


def _solving(target: Target) -> Callable[..., int]:
    def kernel(address: int, task: int) -> int:
        job = record_at(Systems, address)
        a = address_of(on_stack(int, _BUFFER_WORDS))
        b = address_of(on_stack(int, _BUFFER_WORDS))
        square, size = job.order * job.order, job.order * job.columns
        stop = min(job.count, (task + 1) * job.part)
        for first in range(task * job.part, stop, BATCH):
            count = min(BATCH, stop - first)
            _copy_in(job.matrices + first * square * WORD, square, count, a, square)
            _copy_in(job.sides + first * job.side_step * WORD, job.side_step, count, b, size)
            if not _eliminated(a, b, job.order, job.columns):
                span_at(int, job.failure, 1)[0] = 1
                return 0
            _copy_out(b, max(size, 1), count, job.result + first * max(size, 1) * WORD)
        return 0

    return kernel


SOLVE = Template("solve_small_systems", _solving)
KERNELS = (SOLVE,)
