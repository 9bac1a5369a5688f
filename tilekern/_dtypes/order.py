"""Ranks: signed integers, as wide as the data, of which the largest wins an arg-reduction."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from .._language.elements import Lanes
from .._language.lanes import bitcast, select
from .table import DTYPES, DType


class Order(NamedTuple):
    """Which element wins. -0 equals +0, and all NaNs are equal."""

    largest: bool
    skips_nan: bool = False

    @property
    def name(self) -> str:
        return "nan" * self.skips_nan + ("max" if self.largest else "min")


def rank_dtype(dtype: DType) -> DType:
    return DTYPES[f"int{8 * dtype.itemsize}"]


@functools.cache
def ranking(dtype: DType, order: Order) -> Callable[[Lanes], Lanes]:
    """From stored bits to ranks. No float but a skipped NaN has the lowest rank."""
    signed, (lowest, highest) = rank_dtype(dtype).compute, rank_dtype(dtype).limits
    largest = order.largest
    if dtype.kind == "bool":
        return lambda bits: signed((bits != 0) == largest)
    if dtype.format is None:
        flip = (lowest if dtype.kind == "uint" else 0) ^ (0 if largest else -1)
        return lambda bits: bitcast(bits, signed) ^ flip
    infinity, nan_rank = dtype.format.infinity, lowest if order.skips_nan else highest

    def rank(bits: Lanes) -> Lanes:
        size = bitcast(bits, signed) & highest
        number = select((bitcast(bits, signed) < 0) == largest, -size, size)
        return select(size > infinity, nan_rank, number)

    return rank
