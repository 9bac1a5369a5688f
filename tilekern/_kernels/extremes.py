"""The reducers for the largest or the smallest element, and the rule that merges two found ones."""

import functools
from collections.abc import Callable
from typing import Any

from .._ir.dtypes.codecs import codec
from .._ir.dtypes.order import Order, rank_dtype, ranking
from .._ir.dtypes.table import DTYPES, REALS, DType, FloatFormat
from .._ir.rules import Fold, Loop, OnBits, Reducer, Rules
from .._language.elements import Lanes, float64, uint8
from .._language.lanes import bitcast, like, opaque, select, signed, unsigned
from .._language.target import Target

_REGISTERS_PER_VALUE = 2


def _lanes(dtype: DType, target: Target) -> int:
    return _REGISTERS_PER_VALUE * target.vector_bytes // dtype.itemsize


def _is_sign_and_size(dtype: DType) -> bool:
    """Whether it is a float with its sign in the top bit, and with its NaNs above all sizes."""
    form = dtype.format
    return form is not None and form.is_signed and form.nan in ("ieee", "top")


def _largest_number(form: FloatFormat | None) -> int:
    assert form is not None
    return form.largest_code + (form.nan == "ieee")


def _highest(rank: Callable[[Lanes], Lanes]) -> tuple[Any, Any]:
    return lambda bits: (rank(bits),), lambda a, b: (max(a[0], b[0]),)


def _as_flags(mask: Lanes, example: Lanes) -> Lanes:
    """All ones where it is set. LLVM would narrow masks to combine them, which takes shuffles."""
    return unsigned(opaque(bitcast(select(mask, like(example, -1), 0), float64)))


def _candidates(dtype: DType, order: Order, best_of: Any) -> tuple[Any, Any, Any]:
    """`start`, `step` and `keep` for floats whose NaN wins. They are cheaper than a rank for each.

    Read as integers, the extreme, -0 and a NaN of either sign are among three maxima and minima.
    `best_of` takes those three's bits.
    """
    if dtype.bits < 64:
        second = signed if order.largest else unsigned
        return (
            lambda bits: (signed(bits), second(bits), bits),
            lambda a, b: (max(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2])),
            lambda partial: best_of(unsigned(partial[0]), unsigned(partial[1]), partial[2]),
        )
    # Most CPUs order doubles in one instruction, and long integers in two or more. The second lanes
    # note a NaN, and the third a -0.
    pick = max if order.largest else min

    def start(bits: Lanes) -> Any:
        value = opaque(bitcast(bits, float64))
        return value, _as_flags(value != value, bits), _as_flags(bits == 1 << 63, bits)

    def step(a: Any, b: Any) -> Any:
        return pick(a[0], b[0]), a[1] | b[1], a[2] | b[2]

    def keep(partial: Any) -> Any:
        bits = select(partial[0] == 0, partial[2] << 63, unsigned(partial[0])) | partial[1]
        return best_of(bits, bits, bits)

    return start, step, keep


@functools.cache
def search(dtype: DType, order: Order, keeps_element: bool) -> Reducer:
    """Its states are the winner's rank, its index and perhaps its bits."""
    ranks, rank = rank_dtype(dtype), ranking(dtype, order)
    (lowest, highest), largest = ranks.limits, order.largest

    def unrank(best: Lanes) -> Any:
        bits = select((best < 0) == largest, abs(best) | lowest, abs(best))
        return bits, (best != 0) & (best != highest) & (best != lowest)

    def fold(target: Target) -> Fold:
        steps: tuple[Any, Any, Any] = (*_highest(rank), lambda partial: partial)
        if _is_sign_and_size(dtype) and not order.skips_nan:
            steps = _candidates(
                dtype, order, lambda a, b, c: (max(rank(a), max(rank(b), rank(c))),)
            )
        return Fold(
            _lanes(dtype, target),
            *steps,
            merge=lambda a, b: (max(signed(a[0]), signed(b[0])),),
            is_final=lambda state: state[0] == highest,
            rank=rank,
            unrank=unrank if _is_sign_and_size(dtype) else None,
        )

    states = (ranks, DTYPES["int64"], *[dtype] * keeps_element)
    name = f"arg{order.name}{'_values' * keeps_element}"
    return Reducer(name, dtype, states, fold, searches=True, can_finish_early=True)


@functools.cache
def extreme(dtype: DType, order: Order) -> Reducer:
    """Its last state is the value. There is one NaN and -0 beats +0, so the order is free."""
    if dtype.format and not _is_sign_and_size(dtype):
        return search(dtype, order, True)
    fold = functools.partial(_float_extreme if dtype.format else _integer_extreme, dtype, order)
    state = dtype if dtype.format else dtype.compute_dtype
    return Reducer(order.name, dtype, (state,), fold, can_finish_early=True)


@functools.cache
def any_extreme(dtype: DType, order: Order) -> Reducer:
    """For where either zero will do. It takes less for each row, which short rows feel."""
    if order.skips_nan or not _is_sign_and_size(dtype) or not 16 <= dtype.bits <= 32:
        return extreme(dtype, order)
    highest, shift, flip = rank_dtype(dtype).limits[1], dtype.bits - 1, -(not order.largest)
    nans = highest - _largest_number(dtype.format)

    def key(bits: Lanes) -> Lanes:
        """The NaNs below all numbers wrap around to lie above them."""
        return (signed(bits) ^ ((signed(bits) >> shift) & highest) ^ flip) - nans

    def bits_of(keyed: Lanes) -> Any:
        turned = (keyed + nans) ^ flip
        return (turned ^ ((turned >> shift) & highest),)

    def fold(target: Target) -> Fold:
        return Fold(
            _lanes(dtype, target),
            *_highest(key),
            lambda partial: bits_of(partial[0]),
            lambda a, b: bits_of(max(key(a[0]), key(b[0]))),
        )

    return Reducer(f"any_{order.name}", dtype, (dtype,), fold)


def _integer_extreme(dtype: DType, order: Order, target: Target) -> Fold:
    is_bool, pick = dtype.kind == "bool", max if order.largest else min
    compute, limit = uint8 if is_bool else dtype.compute, dtype.limits[order.largest]
    decode = uint8 if is_bool else codec(dtype, target).decode
    return Fold(
        _lanes(dtype, target),
        lambda bits: (decode(bits),),
        lambda a, b: (pick(a[0], b[0]),),
        (lambda partial: (min(partial[0], 1),)) if is_bool else lambda partial: partial,
        lambda a, b: (pick(compute(a[0]), compute(b[0])),),
        is_final=lambda state: compute(state[0]) == limit,
    )


def _float_extreme(dtype: DType, order: Order, target: Target) -> Fold:
    (lowest, highest), top = rank_dtype(dtype).limits, _largest_number(dtype.format)
    flip, of_nan, shift = (
        -(not order.largest),
        lowest if order.skips_nan else highest,
        dtype.bits - 1,
    )

    swaps_zeros = order.largest and not order.skips_nan

    def turned(number: Lanes) -> Lanes:
        """Its own inverse."""
        return number ^ ((number >> shift) & highest)

    def swapped(keyed: Lanes) -> Lanes:
        return select(unsigned(keyed + 1) < 2, ~keyed, keyed) if swaps_zeros else keyed

    def key(bits: Lanes) -> Lanes:
        number = signed(bits)
        return select(number & highest > top, of_nan, swapped(turned(number)) ^ flip)

    def bits_of(keyed: Lanes) -> Any:
        return (select(keyed == of_nan, highest, turned(swapped(keyed ^ flip))),)

    steps: tuple[Any, Any, Any] = (*_highest(key), lambda partial: bits_of(partial[0]))
    if not order.skips_nan:
        steps = _candidates(dtype, order, lambda a, b, c: bits_of(max(key(a), max(key(b), key(c)))))
    return Fold(
        _lanes(dtype, target),
        *steps,
        merge=lambda a, b: bits_of(max(key(a[0]), key(b[0]))),
        is_final=lambda state: key(state[0]) == highest,
    )


def _has_only_top_bit(loop: Loop, target: Target) -> Callable[..., Lanes]:
    lowest = rank_dtype(loop.inputs[0]).limits[0]
    return lambda bits: uint8(signed(bits) == lowest)


IS_MINUS_ZERO = Rules("is_minus_zero", {REALS: OnBits(_has_only_top_bit)})
ALL_SKIPPED = Rules("all_skipped", {REALS: OnBits(_has_only_top_bit)})
"""Whether a rank is that of a skipped NaN, which wins only where there is nothing else."""


@functools.cache
def merging(order: Order) -> Rules:
    """Equal ranks at one index, such as -0 and +0, go by their bits: the merge stays commutative."""

    def make(loop: Loop, target: Target) -> Callable[..., Lanes]:
        rank = ranking(loop.inputs[0], order.on(loop.inputs[0]))

        def rule(v0: Lanes, i0: Lanes, v1: Lanes, i1: Lanes) -> Lanes:
            is_earlier = (signed(i1) < signed(i0)) | ((i1 == i0) & (v1 < v0))
            wins = (rank(v1) > rank(v0)) | ((rank(v1) == rank(v0)) & is_earlier)
            return select(wins, v1, v0), select(wins, i1, i0)

        return rule

    return Rules(f"merge_arg{order.name}", {REALS: OnBits(make)})
