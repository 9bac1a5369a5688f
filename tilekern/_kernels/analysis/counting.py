"""Adds or merges values into a table, at indices that are given or are the bins of some coordinates.

Each task has a table of its own, and adds to it in order.
"""

import functools
from collections.abc import Callable
from typing import Any

from ..._language import elements
from ..._language.elements import Element, Lanes, Vector, float32, float64, int32, int64
from ..._language.lanes import any_lane, bitcast, floor, largest_lane, like, select
from ..._language.memory import address_of, load, load_each, on_stack, record_at, span_at, store
from ..._language.records import WORD, Record
from ..._language.target import Target
from ..tile import Template

_BLOCK = 512  # Samples whose bins are found before any is counted.
_ONE_FLOAT, _INDEX_LANES = Vector(float64, 1), Vector(int64, 16)


class Words(Record):
    words: int
    length: int
    part: int
    extremes: int  # The address of each task's least and greatest word.


class Scattered(Record):
    indices: int
    length: int
    part: int
    values: int
    value_stride: int
    width: int  # The elements of a row of the table.
    tables: int
    extent: int  # The rows of each table.


class Axis(Record):
    """One coordinate of the samples. Its last four fields are the bits of floats."""

    samples: int
    stride: int
    is_single: int  # Whether the samples are float32.
    bins: int
    edges: int
    low: int
    high: int
    scale: int  # Bins for each unit.
    edge_error: (
        int  # A sample's scaled position decides its bin unless it is this near to an integer.
    )


class Binned(Record):
    axes: int
    axis_count: int
    length: int
    part: int
    weights: int  # Without them it is 0, and the tables have integers.
    tables: int
    extent: int  # Of each table. Its last place takes the samples that are in no bin.


def _extremes(address: int, task: int) -> int:
    job = record_at(Words, address)
    first, stop = task * job.part, min(job.length, (task + 1) * job.part)
    words = span_at(int, job.words, job.length)
    low = high = like(_INDEX_LANES, words[first])
    while first + _INDEX_LANES.length <= stop:
        lanes = load(_INDEX_LANES, job.words + first * WORD)
        low, high, first = min(low, lanes), max(high, lanes), first + _INDEX_LANES.length
    least, most = ~largest_lane(~low), largest_lane(high)
    for n in range(first, stop):
        least, most = min(least, words[n]), max(most, words[n])
    found = span_at(int, job.extremes + 2 * task * WORD, 2)
    found[0], found[1] = least, most
    return 0


def _merging(
    merge: Callable[[Lanes, Lanes], Any], element: Element, target: Target
) -> Callable[..., int]:
    one, size = Vector(element, 1), element.bits // 8

    def add_rows(job: Scattered, task: int, width: int) -> int:
        indices, extent = span_at(int, job.indices, job.length), job.extent
        table, values, stride = (
            job.tables + task * extent * width * size,
            job.values,
            job.value_stride,
        )
        for n in range(task * job.part, min(job.length, (task + 1) * job.part)):
            index = indices[n]
            index += extent if index < 0 else 0
            if 0 <= index < extent:  # Another thread may have changed it since it was checked.
                for column in range(width):
                    at = table + (index * width + column) * size
                    store(at, merge(load(one, at), load(one, values + n * stride + column * size)))
        return 0

    def kernel(address: int, task: int) -> int:
        job = record_at(Scattered, address)
        return add_rows(job, task, 1) if job.width == 1 else add_rows(job, task, job.width)

    return kernel


def _binning(target: Target) -> Callable[..., int]:
    width = 2 * target.vector_bytes // WORD
    doubles, singles, words = (Vector(element, width) for element in (float64, float32, int64))

    def float_lanes(bits: int) -> Any:
        return bitcast(like(words, bits), float64)

    def searched(axis: Axis, x: Lanes) -> Any:
        """Return the last bin that starts at or before each sample."""
        found, count = like(words, 0), axis.bins
        while count > 1:
            half = count >> 1
            edge = load_each(float64, axis.edges + (found + half) * WORD, found >= 0)
            found, count = select(edge <= x, found + half, found), count - half
        return found

    def add_axis(axis: Axis, first: int, count: int, places: int, outside: int) -> int:
        low, high = float_lanes(axis.low), float_lanes(axis.high)
        scale, edge_error = float_lanes(axis.scale), float_lanes(axis.edge_error)
        samples, bins = axis.samples + first * axis.stride, axis.bins
        for n in range(0, count, width):
            if axis.is_single:
                x = float64(load(singles, samples + n * 4, count - n))
            else:
                x = load(doubles, samples + n * WORD, count - n)
            is_inside = (x >= low) & (x <= high)
            position = select(is_inside, (x - low) * scale, like(doubles, 0.5))
            rest, own = position - floor(position), int64(int32(position))
            if any_lane(~((rest > edge_error) & (1.0 - rest > edge_error))):
                own = searched(axis, x)
            place = load(words, places + n * WORD)
            place = select(is_inside, min(place * bins + own, outside), like(words, outside))
            store(places + n * WORD, place)
        return 0

    def kernel(address: int, task: int) -> int:
        job, places = record_at(Binned, address), on_stack(int, _BLOCK)
        table, stop = job.tables + task * job.extent * WORD, min(job.length, (task + 1) * job.part)
        counts, weights = span_at(int, table, job.extent), job.weights
        for first in range(task * job.part, stop, _BLOCK):
            count = min(_BLOCK, stop - first)
            for n in range(_BLOCK):
                places[n] = 0
            for axis in span_at(Axis, job.axes, job.axis_count):
                add_axis(axis, first, count, address_of(places), job.extent - 1)
            if weights:
                for n in range(count):
                    at = table + places[n] * WORD
                    store(at, load(_ONE_FLOAT, at) + load(_ONE_FLOAT, weights + (first + n) * WORD))
            else:
                for n in range(count):
                    counts[places[n]] += 1
        return 0

    return kernel


EXTREMES = Template("extremes_of_words", lambda target: _extremes)
_MERGES: dict[str, Callable[[Lanes, Lanes], Any]] = {
    "add": lambda a, b: a + b,
    "multiply": lambda a, b: a * b,
    "maximum": lambda a, b: select((a > b) | (a != a), a, b),
    "minimum": lambda a, b: select((a < b) | (a != a), a, b),
    "bitwise_and": lambda a, b: a & b,
    "bitwise_or": lambda a, b: a | b,
    "bitwise_xor": lambda a, b: a ^ b,
}
_INTEGERS, _FLOATS = ("uint8", "int32", "uint32", "int64", "uint64"), ("float32", "float64")
AT = {
    op: {
        name: Template(
            f"{op}_at_{name}", functools.partial(_merging, merge, getattr(elements, name))
        )
        for name in (_INTEGERS if op.startswith("bitwise") else _INTEGERS + _FLOATS)
    }
    for op, merge in _MERGES.items()
}
ADD_AT = AT["add"]
COUNT_IN_BINS = Template("count_in_bins", _binning)
KERNELS = EXTREMES, COUNT_IN_BINS, *(kernel for own in AT.values() for kernel in own.values())
