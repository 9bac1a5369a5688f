"""Applies a special function to a contiguous array, in double precision."""

import functools
from collections.abc import Callable
from typing import Any

from ..._language.elements import Element, Lanes, Vector, float32, float64
from ..._language.lanes import any_lane, deinterleave, first_lanes, interleave
from ..._language.memory import load, record_at, span_at, store
from ..._language.records import WORD, Record
from ..._language.target import Target
from ..math import special
from ..tile import Template


class Mapped(Record):
    source: int
    length: int  # In real numbers, as is the part.
    part: int
    result: int
    has_nan: int  # The address of a word that is set if any result is NaN.


def _mapping(
    function: Any, element: Element, is_complex: bool, target: Target
) -> Callable[..., int]:
    size, width = element.bits // 8, 2 * target.vector_bytes // WORD
    numbers = Vector(element, width)

    def on_pairs(lanes: Lanes) -> Lanes:
        real, imaginary = function(deinterleave(lanes))
        return interleave(real, imaginary)

    apply = on_pairs if is_complex else function

    def kernel(address: int, task: int) -> int:
        job = record_at(Mapped, address)
        stop = min(job.length, (task + 1) * job.part)
        for first in range(task * job.part, stop, width):
            result = apply(float64(load(numbers, job.source + first * size, stop - first)))
            store(job.result + first * size, element(result), stop - first)
            if any_lane((result != result) & first_lanes(numbers, min(width, stop - first))):
                span_at(int, job.has_nan, 1)[0] = 1
        return 0

    return kernel


_REAL = {"gammaln": special.gammaln, "ndtr": special.ndtr}
_COMPLEX = {"sin": special.complex_sin, "cos": special.complex_cos, "tanh": special.complex_tanh}
SPECIAL = {
    (name, dtype): Template(
        f"special_{name}_{dtype}", functools.partial(_mapping, function, element, is_complex)
    )
    for functions, is_complex, dtypes in (
        (_REAL, False, ("float32", "float64")),
        (_COMPLEX, True, ("complex64", "complex128")),
    )
    for name, function in functions.items()
    for dtype, element in zip(dtypes, (float32, float64), strict=True)
}
KERNELS = (*SPECIAL.values(),)
