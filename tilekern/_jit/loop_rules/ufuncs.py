"""Ufuncs on numbers and arrays. The exact ones are inlined, and the others call NumPy's own loops."""

import functools
from collections.abc import Sequence

import numpy as np

from ..._language.elements import Element, float64, int64, uint64
from ..._language.listings import Operand
from ..._schedule.groups.nodes import DType
from .. import policy
from ..loops import foreign, frame
from ..loops.code import ONE, ZERO, literal
from ..loops.context import Context, compiles
from ..loops.sweeps import (
    assign,
    broadcast,
    fill,
    load,
    long_axes,
    mapped,
    scalar_in,
    store,
)
from ..loops.values import BOOL, FLOAT, Numeric, Scalar, Shape, View, element_of
from ..loops.views import indexed
from ..numpy_rules.functions import in_scipy
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .casts import are_numeric, cast, common_dtype, numeric, operand_as, promotion_types
from .elements import inlined

COMPARISONS = np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal
_CLIP: np.ufunc = np._core.umath.clip  # type: ignore[attr-defined]
_FROM_SCIPY = "erf", "erfc", "expit"
# Some of NumPy's loops take adjacent operands for overlapping ones, and then round otherwise.
_CELL_BYTES = 32
_SCRAMBLER = 0x9E3779B97F4A7C15  # It is 2**64 over the golden ratio, for Fibonacci hashing.


@compiles(np.ufunc, takes_lazies=True)
def _ufunc(cx: Context, ufunc: np.ufunc, *args: Value, out: Value = None) -> Value:
    if ufunc is np.matmul or not any(map(are_numeric, args)):
        return NotImplemented
    is_known = getattr(np, ufunc.__name__, None) is ufunc or in_scipy(ufunc) in _FROM_SCIPY
    if not is_known or ufunc.signature or not ufunc.nin <= len(args) <= ufunc.nin + (out is None):
        raise Fallback
    out = args[-1] if len(args) > ufunc.nin else out
    result = applied(cx, ufunc, *(numeric(cx, each) for each in args[: ufunc.nin]))
    return result if out is None else written(cx, out, result)


def written(cx: Context, out: Value, result: Value) -> View:
    if not isinstance(out, View) or not np.can_cast(
        numeric(cx, result).dtype, out.dtype, "same_kind"
    ):
        raise Fallback
    assign(cx, out, cast(cx, numeric(cx, result), out.dtype))
    return out


def loop_dtypes(cx: Context, ufunc: np.ufunc, args: Sequence[Numeric]) -> tuple[DType, ...]:
    """Return the dtypes of the inputs and the results. A Python integer is compared exactly."""
    types = promotion_types(cx, args)
    if ufunc in COMPARISONS and all(each.dtype.kind in "biu" for each in args):
        types = [each.dtype for each in args]
    dtypes: tuple[DType, ...] = ufunc.resolve_dtypes((*types, *[None] * ufunc.nout))
    # `longlong` and `long` are one type here.
    dtypes = tuple(np.dtype(each.str) for each in dtypes)
    for each in dtypes:
        element_of(each)  # It refuses what a loop cannot compute on.
    return dtypes


def applied(cx: Context, ufunc: np.ufunc, *args: Numeric) -> Value:
    args = tuple(scalar_in(cx, each) for each in args)
    dtypes = loop_dtypes(cx, ufunc, args)
    args = tuple(map(functools.partial(operand_as, cx), args, dtypes))
    cx.python_time += policy.UFUNC_TIME
    if (function := inlined(ufunc, dtypes[0].kind)) and len({*dtypes[: ufunc.nin]}) == 1:
        return mapped(cx, dtypes[-1], functools.partial(function, cx.code), *args)
    # This loop raises an error for a negative exponent.
    if ufunc is np.power and dtypes[1].kind == "i":
        if not isinstance(args[1], Scalar):
            raise Fallback("an integer power with an array of exponents")
        cx.check(cx.code.le(0, args[1].value))
    if dtypes == (FLOAT, FLOAT) and isinstance(args[0], Scalar):
        return _remembered(cx, ufunc, args[0])
    results = called(cx, ufunc, dtypes, args)
    return results[0] if ufunc.nout == 1 else tuple(results)


def _remembered(cx: Context, ufunc: np.ufunc, x: Scalar) -> Numeric:
    """For one number NumPy's vector code is slow, and discrete models keep asking for the same few."""
    code = cx.code
    if (table := cx.memos.setdefault(ufunc, len(cx.memos))) >= frame.MOST_MEMOS:
        return called(cx, ufunc, [FLOAT] * 2, [x])[0]
    # With every bit inverted, an empty entry says that a NaN gives a NaN.
    key = code.op("invert", _reinterpreted(cx, x.value, uint64))
    place = code.convert(code.op("shr", code.mul(key, _SCRAMBLER), 64 - frame.MEMO_BITS), int64)
    entry = code.add(
        code.mul(code.add(place, table << frame.MEMO_BITS), 2 * frame.WORD), frame.MEMOS
    )
    base, result = cx.inputs.frame, code.add(entry, frame.WORD)
    with code.when(code.ne(code.get("load", uint64, base, entry), key)):
        (new,) = called(cx, ufunc, [FLOAT] * 2, [x])
        assert isinstance(new, Scalar)
        code.do("store", base, entry, key)
        code.do("store", base, result, code.op("invert", _reinterpreted(cx, new.value, uint64)))
    bits = code.op("invert", code.get("load", uint64, base, result))
    return Scalar(FLOAT, (_reinterpreted(cx, bits, float64),))


def _reinterpreted(cx: Context, value: Operand, element: Element) -> Operand:
    return cx.code.get("load", element, cx.on_stack([value]), 0)


def result_of(cx: Context, ufunc: np.ufunc, *args: Numeric) -> Numeric:
    return numeric(cx, applied(cx, ufunc, *args))


def called(
    cx: Context, ufunc: np.ufunc, dtypes: Sequence[DType], args: Sequence[Numeric]
) -> list[Numeric]:
    """Call NumPy's loop once, on arguments that have its dtypes, with the strides that NumPy would pass."""
    foreign.inner_loop(ufunc, tuple(dtypes))
    code, (shape, order) = cx.code, broadcast(cx, args)
    rows = [_as_row(cx, each, shape, order) for each in args]
    outs = [cx.allocate(each, shape, order) if shape else None for each in dtypes[len(args) :]]
    rows += [
        (out.address if out else cell(cx), literal(dtype.itemsize))
        for out, dtype in zip(outs, dtypes[len(args) :], strict=True)
    ]
    if shape:
        cx.count_pass(shape, policy.MOST_CALLED)
        cx.spend(code.product((*shape, policy.CALL_FUEL)))
    cx.call_numpy(
        ufunc, dtypes, [at for at, _ in rows], [code.product(shape)], [step for _, step in rows]
    )
    results = zip(outs, dtypes[len(args) :], rows[len(args) :], strict=True)
    return [out or Scalar(dtype, load(code, dtype, at)) for out, dtype, (at, _) in results]


def cell(cx: Context, number: Scalar | None = None) -> Operand:
    """Return the address of some stack memory for one element."""
    address = cx.code.get("stack", int64, _CELL_BYTES)
    if number:
        store(cx.code, number.parts, address)
    return address


def _as_row(
    cx: Context, x: Numeric, shape: Shape, order: tuple[int, ...]
) -> tuple[Operand, Operand]:
    """Return an address and a stride that give an argument's elements in the order of the result's."""
    if isinstance(x, Scalar):
        return cell(cx, x), ZERO
    axes = [axis for axis in order if shape[axis] != ONE]
    if isinstance(x, View) and long_axes(x, len(shape)) == axes and (x.is_dense or len(axes) == 1):
        return x.address, literal(x.dtype.itemsize) if x.is_dense else x.strides[
            axes[0] - len(shape)
        ]
    return fill(cx, cx.allocate(x.dtype, shape, order), x).address, literal(x.dtype.itemsize)


@compiles(np.where, takes_lazies=True)
def where(cx: Context, condition: Value, if_true: Value, if_false: Value, /) -> Numeric:
    mask, choices = (
        cast(cx, numeric(cx, condition), BOOL),
        [numeric(cx, each) for each in (if_true, if_false)],
    )
    dtype = common_dtype(cx, choices)

    def chosen(mask: Shape, a: Shape, b: Shape) -> Shape:
        return tuple(cx.code.select(mask[0], *pair) for pair in zip(a, b, strict=True))

    result = mapped(cx, dtype, chosen, mask, *(operand_as(cx, each, dtype) for each in choices))
    return fill(cx, cx.allocate(dtype, ()), result) if isinstance(result, Scalar) else result


@compiles(np.clip, np.ndarray.clip, takes_lazies=True)
def _clip(cx: Context, a: Value, low: Value, high: Value, /, out: Value = None) -> Value:
    x = numeric(cx, a)
    x = Scalar(x.dtype, x.parts) if isinstance(x, Scalar) else x
    bounds = [numeric(cx, each) for each in (low, high) if each is not None]
    if not bounds:
        raise Fallback
    ufunc = np.minimum if low is None else np.maximum if high is None else _CLIP
    result = applied(cx, ufunc, x, *bounds)
    return result if out is None else written(cx, out, result)


@compiles(np.round, np.around, np.ndarray.round, takes_lazies=True)
def _round(cx: Context, a: Value) -> Value:
    return applied(cx, np.rint, x) if (x := numeric(cx, a)).dtype.kind == "f" else NotImplemented


@compiles(np.ufunc.outer)
def outer(cx: Context, ufunc: Value, a: Value, b: Value, /) -> Value:
    if (
        not isinstance(ufunc, np.ufunc)
        or ufunc.nin != 2
        or not (isinstance(a, View) and isinstance(b, View))
    ):
        raise Fallback
    return _ufunc(cx, ufunc, indexed(cx, a, (..., *[None] * len(b.shape))), b)
