"""Correlates a long vector with a short one, in double precision.

Taps that are eight apart read the same vectors, one place on. So each such *phase* of the taps slides a
few registers along the data, and loads one vector for six multiply-adds.
"""

import functools
from collections.abc import Callable
from typing import Any

from ..._language.elements import Element, Lanes, Vector, float32, float64, int64
from ..._language.lanes import bitcast, fma, inlined, like
from ..._language.memory import load, record_at, span_at, store
from ..._language.records import WORD, Record
from ..._language.target import Target
from ..tile import Template

_PHASES = 8
BLOCK = 6 * _PHASES  # The results that are computed together.
_RUN = 32 * _PHASES  # The taps of a phase within so many are summed apart, which bounds the error.


class Vectors(Record):
    source: int
    length: int  # Of the result, which has at least one block.
    part: int  # The results of a task, in whole blocks.
    weights: int
    taps: int
    result: int


def _convolving(element: Element, target: Target) -> Callable[..., int]:
    size, width = element.bits // 8, target.vector_bytes // WORD
    numbers, doubles, words = (Vector(kind, width) for kind in (element, float64, int64))
    step, plus_product = _PHASES * size, fma if target.has_fma else lambda a, b, c: a * b + c

    def read(address: int) -> Lanes:
        return float64(load(numbers, address))

    @inlined
    def phase(job: Vectors, at: int, first: int, stop: int) -> Any:
        weights = span_at(int, job.weights, job.taps)
        a = b = c = d = e = f = like(doubles, 0.0)
        u, v, w = read(at), read(at + step), read(at + 2 * step)
        x, y = read(at + 3 * step), read(at + 4 * step)
        for n in range(first, stop, _PHASES):
            weight, z = bitcast(like(words, weights[n]), float64), read(at + 5 * step)
            a, b, c = (
                plus_product(u, weight, a),
                plus_product(v, weight, b),
                plus_product(w, weight, c),
            )
            d, e, f = (
                plus_product(x, weight, d),
                plus_product(y, weight, e),
                plus_product(z, weight, f),
            )
            u, v, w, x, y, at = v, w, x, y, z, at + step
        return a, b, c, d, e, f

    def kernel(address: int, task: int) -> int:
        job = record_at(Vectors, address)
        for start in range(task * job.part, min(job.length, (task + 1) * job.part), BLOCK):
            block = min(start, job.length - BLOCK)  # The last block overlaps the one before it.
            for column in range(block, block + _PHASES, width):
                a = b = c = d = e = f = like(doubles, 0.0)
                for run in range(0, job.taps, _RUN):
                    stop = min(run + _RUN, job.taps)
                    for first in range(run, min(run + _PHASES, stop)):
                        sums = phase(job, job.source + (column + first) * size, first, stop)
                        a, b, c = a + sums[0], b + sums[1], c + sums[2]
                        d, e, f = d + sums[3], e + sums[4], f + sums[5]
                to = job.result + column * size
                store(to, element(a))
                store(to + step, element(b))
                store(to + 2 * step, element(c))
                store(to + 3 * step, element(d))
                store(to + 4 * step, element(e))
                store(to + 5 * step, element(f))
        return 0

    return kernel


CONVOLVE = {
    name: Template(f"convolve_{name}", functools.partial(_convolving, element))
    for name, element in {"float32": float32, "float64": float64}.items()
}
KERNELS = (*CONVOLVE.values(),)
