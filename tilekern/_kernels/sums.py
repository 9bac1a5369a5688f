"""The reducers that add, and the rules that make a number of their states.

A float sum is pairwise over a block, in a number of lanes that no CPU changes. Blocks are added in
twice the precision: as float64, or as a pair of them.
"""

import functools
import math
from typing import Any

import numpy as np

from .._ir.dtypes.codecs import codec
from .._ir.dtypes.table import DTYPES, FLOATS, DType
from .._ir.rules import Fold, Reducer, Rules
from .._language.elements import Lanes, float64, int16, int32, int64, uint8
from .._language.lanes import bitcast, like, select, signed
from .._language.target import Target
from .math.floats import exact_sum, is_finite

_VECTOR_BYTES = 128
# With the loops' trees, an element passes through at most 16 + log2(n) roundings.
_FLOAT_DEPTH = 128
_DOUBLE, _LONG = DTYPES["float64"], DTYPES["int64"]


def _double(bits: Lanes) -> Lanes:
    return bitcast(bits, float64)


def _add_doubles(a: Lanes, b: Lanes) -> Lanes:
    return _double(a) + _double(b)


def _add_pairs(a_high: Lanes, a_low: Lanes, b_high: Lanes, b_low: Lanes) -> Any:
    high, lost = exact_sum(_double(a_high), _double(b_high))
    return high, _add_doubles(a_low, b_low) + lost


def _skipping(decode: Any) -> Any:
    def start(bits: Lanes) -> Any:
        x = decode(bits)
        return select(x == x, x, 0), like(x, x == x)

    return start


def _float_fold(dtype: DType, skips_nan: bool, target: Target) -> Fold:
    """A partial is a sum and perhaps a count, which is exact as a float."""
    decode, lanes = codec(dtype, target).decode, _VECTOR_BYTES // dtype.compute_dtype.itemsize
    steps: tuple[Any, Any] = lambda bits: (decode(bits),), lambda a, b: (a[0] + b[0],)
    if skips_nan:
        steps = _skipping(decode), lambda a, b: (a[0] + b[0], a[1] + b[1])
    states: tuple[Any, Any] = {
        (False, False): (lambda p: (float64(p[0]),), lambda a, b: (_add_doubles(a[0], b[0]),)),
        (False, True): (
            lambda p: (float64(p[0]), float64(p[1])),
            lambda a, b: (_add_doubles(a[0], b[0]), _add_doubles(a[1], b[1])),
        ),
        (True, False): (
            lambda p: (p[0], like(p[0], 0)),
            lambda a, b: _add_pairs(a[0], a[1], b[0], b[1]),
        ),
        (True, True): (lambda p: (p[0], like(p[0], 0), p[1]), _add_counted_pairs),
    }[dtype is _DOUBLE, skips_nan]
    return Fold(lanes, *steps, *states, depth=_FLOAT_DEPTH)


def _add_counted_pairs(a: Any, b: Any) -> Any:
    high, low = _add_pairs(a[0], a[1], b[0], b[1])
    return high, low, _add_doubles(a[2], b[2])


def _add_complex_pairs(a: Any, b: Any) -> Any:
    real, imaginary = _add_pairs(a[0], a[1], b[0], b[1]), _add_pairs(a[2], a[3], b[2], b[3])
    return real[0], real[1], imaginary[0], imaginary[1]


def _complex_fold(dtype: DType, target: Target) -> Fold:
    return Fold(
        _VECTOR_BYTES // dtype.compute_dtype.itemsize,
        codec(dtype, target).decode,
        lambda a, b: (a[0] + b[0], a[1] + b[1]),
        lambda p: (float64(p[0]), like(float64(p[0]), 0), float64(p[1]), like(float64(p[0]), 0)),
        _add_complex_pairs,
        depth=_FLOAT_DEPTH,
    )


def _integer_fold(dtype: DType, target: Target) -> Fold:
    decode, wide = codec(dtype, target).decode, int32 if dtype.bits <= 16 else int64
    return Fold(
        16 * target.vector_bytes // wide.bits,
        lambda bits: (wide(decode(bits)),),
        lambda a, b: (a[0] + b[0],),
        lambda partial: (int64(partial[0]),),
        lambda a, b: (signed(a[0]) + signed(b[0]),),
    )


def _counting_fold(target: Target) -> Fold:
    """The count of a block fits 16 bits."""
    return _integer_fold(DTYPES["bool"], target)._replace(
        lanes=target.vector_bytes,
        start=lambda bits: (int16(min(uint8(bits), 1)),),
        depth=2**15 // target.vector_bytes,
    )


def has_nan(dtype: DType) -> bool:
    return dtype.part.format is not None and dtype.part.format.nan != "none"


def _bits_of(number: float, dtype: DType) -> int:
    return int.from_bytes(np.array(number).astype(dtype.numpy).tobytes(), "little")


@functools.cache
def summing(dtype: DType) -> Reducer:
    """An integer's state is an int64 that wraps. The dtype must have a zero."""
    if dtype.kind == "complex":
        fold = functools.partial(_complex_fold, dtype)
        return Reducer("sum", dtype, (_DOUBLE,) * 4, fold, neutral=0, rounds=True)
    if dtype.format:
        fold, states = (
            functools.partial(_float_fold, dtype, False),
            (_DOUBLE,) * (1 + (dtype is _DOUBLE)),
        )
        return Reducer("sum", dtype, states, fold, neutral=0, rounds=True)
    count = _counting_fold if dtype.kind == "bool" else functools.partial(_integer_fold, dtype)
    return Reducer("sum", dtype, (_LONG,), count, neutral=0)


@functools.cache
def summing_numbers(dtype: DType) -> Reducer:
    """For real floats. It skips NaN, and has one more state: how many it did not skip, as a float."""
    fold, states = functools.partial(_float_fold, dtype, True), (*summing(dtype).states, _DOUBLE)
    return Reducer("nansum", dtype, states, fold, neutral=_bits_of(math.nan, dtype), rounds=True)


TOTAL = Rules("total", {FLOATS: lambda high, low: select(is_finite(low), high + low, high)})
"""Of a pair. Beside an infinity its low part is NaN."""

FROM_PARTS = Rules("from_parts", {FLOATS: lambda real, imaginary: (real, imaginary)})
