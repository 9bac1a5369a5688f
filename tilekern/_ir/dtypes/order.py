"""Ranks: signed integers, as wide as the data, of which the largest wins an arg-reduction."""

import functools
from collections.abc import Callable
from typing import NamedTuple

from ..._language.elements import Lanes
from ..._language.lanes import like, select, signed
from .codecs import sub_byte_codec
from .table import DTYPES, DType


class Order(NamedTuple):
    """Which element wins. -0 equals +0, and all NaNs are equal."""

    largest: bool
    skips_nan: bool = False

    @property
    def name(self) -> str:
        return "nan" * self.skips_nan + ("max" if self.largest else "min")

    def on(self, dtype: DType) -> "Order":
        """Only floats have a NaN to skip."""
        return self if dtype.format else Order(self.largest)


def rank_dtype(dtype: DType) -> DType:
    return DTYPES[f"int{8 * dtype.itemsize}"]


@functools.cache
def ranking(dtype: DType, order: Order) -> Callable[[Lanes], Lanes]:
    """From stored bits to ranks. No float but a skipped NaN has the lowest rank."""
    lowest, highest = rank_dtype(dtype).limits
    largest, form = order.largest, dtype.format
    if dtype.kind == "bool":
        return lambda bits: select((bits != 0) == largest, like(signed(bits), highest), 0)
    if form is None:
        decode = sub_byte_codec(dtype).decode if dtype.is_narrow else signed
        flip = (lowest if dtype.kind == "uint" else 0) ^ (0 if largest else -1)
        return lambda bits: signed(decode(bits)) ^ flip

    nan_rank, sign_bit = lowest if order.skips_nan else highest, form.sign_bit
    top_number = form.largest_code + (form.nan == "ieee")
    nan_is_minus_zero, is_signed = form.nan == "minus_zero", form.is_signed
    # Where 255 numbers fill a byte, they move up or down by one to leave NaN its rank.
    shift = -int(not order.skips_nan and (nan_is_minus_zero or not is_signed))

    def rank(bits: Lanes) -> Lanes:
        size = signed(bits & (sign_bit - 1))
        number = select((bits >= sign_bit) == largest, -size, size)
        is_nan = bits == sign_bit if nan_is_minus_zero else size > top_number
        return select(is_nan, nan_rank, number + shift)

    def unsigned_rank(bits: Lanes) -> Lanes:
        number = signed(bits) - highest
        return select(bits > top_number, nan_rank, (number if largest else -number) + shift)

    return rank if is_signed else unsigned_rank
