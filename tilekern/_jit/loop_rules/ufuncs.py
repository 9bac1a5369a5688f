"""Ufuncs on numbers and arrays. The exact ones are inlined, and the others call NumPy's own loops."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from ..._language.elements import float64, int64, uint64
from ..._language.listings import Operand
from ..._schedule.groups.nodes import DType
from .. import policy
from ..loops import foreign, frame
from ..loops.code import FALSE, ONE, TRUE, ZERO, Code, literal
from ..loops.context import Context
from ..loops.sweeps import (
    assign,
    begin_write,
    broadcast,
    cell,
    fill,
    in_memory,
    load,
    long_axes,
    mapped,
    overlaps_partly,
    scalar_in,
    strides_in,
)
from ..loops.values import BOOL, FLOAT, Lazy, Numeric, Scalar, Shape, View, is_narrow, shape_of
from ..loops.views import indexed
from ..numpy_rules.functions import in_scipy
from ..primitives import (
    MAP,
)
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .casts import are_numeric, cast, common_dtype, numeric, operand_as, promotion_types
from .elements import inlined
from .narrow import computed, has_narrow, promoted

COMPARISONS = np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal
_CLIP: np.ufunc = np._core.umath.clip  # type: ignore[attr-defined]
_FROM_SCIPY = "erf", "erfc", "expit"
_POWERS = np.power, np.float_power
_SCRAMBLER = 0x9E3779B97F4A7C15  # It is 2**64 over the golden ratio, for Fibonacci hashing.


@MAP.in_loops(np.ufunc, takes_lazies=True)
def _ufunc(cx: Context, ufunc: np.ufunc, *args: Value, out: Value = None) -> Value:
    if ufunc is np.matmul or not any(map(are_numeric, args)):
        return NotImplemented
    is_known = getattr(np, ufunc.__name__, None) is ufunc or in_scipy(ufunc) in _FROM_SCIPY
    if not is_known or ufunc.signature or not ufunc.nin <= len(args) <= ufunc.nin + (out is None):
        raise Fallback
    out = args[-1] if len(args) > ufunc.nin else out
    return applied(cx, ufunc, *(numeric(cx, each) for each in args[: ufunc.nin]), out=out)


def _written(cx: Context, out: View, result: Value) -> View:
    if not np.can_cast(numeric(cx, result).dtype, out.dtype, "same_kind"):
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
        if is_narrow(each):
            raise Fallback(f"the dtype {each}")
    return dtypes


def applied(cx: Context, ufunc: np.ufunc, *given: Numeric, out: Value = None) -> Value:
    if out is not None and (not isinstance(out, View) or ufunc.nout > 1):
        raise Fallback
    if has_narrow(*given):
        return on_narrow(cx, ufunc, ufunc, given, out)
    given = tuple(scalar_in(cx, each) for each in given)
    dtypes = loop_dtypes(cx, ufunc, given)
    args = tuple(map(functools.partial(operand_as, cx), given, dtypes))
    cx.python_time += policy.UFUNC_TIME
    if (function := inlined(ufunc, dtypes[0].kind)) and len({*dtypes[: ufunc.nin]}) == 1:
        result = mapped(cx, dtypes[-1], functools.partial(function, cx.code), *args)
        return _written(cx, out, result) if out else result
    # This loop raises an error for a negative exponent.
    if ufunc is np.power and dtypes[1].kind == "i":
        if not isinstance(args[1], Scalar):
            raise Fallback("an integer power with an array of exponents")
        cx.check(cx.code.le(0, args[1].value))
    if out:
        return _called_into(cx, ufunc, dtypes, given, args, out)
    if dtypes == (FLOAT, FLOAT) and isinstance(args[0], Scalar):
        return _remembered(cx, ufunc, args[0])
    results = called(cx, ufunc, dtypes, args)
    return results[0] if ufunc.nout == 1 else tuple(results)


def on_narrow(
    cx: Context,
    function: Callable[..., object],
    ufunc: np.ufunc,
    args: Sequence[Numeric],
    out: View | None,
) -> Value:
    """`function` is the ufunc or its operator, which ml_dtypes may let promote otherwise."""
    args = promoted(cx, function, ufunc, args)
    if not has_narrow(*args):
        return applied(cx, ufunc, *args, out=out)
    result = computed(cx, ufunc, args)
    if out and out.dtype != result.dtype:
        raise Fallback("an `out` of another dtype than a narrow result's")
    return _written(cx, out, result) if out else result


def _called_into(
    cx: Context,
    ufunc: np.ufunc,
    dtypes: Sequence[DType],
    given: Sequence[Numeric],
    args: Sequence[Numeric],
    out: View,
) -> View:
    """NumPy's loop also rounds otherwise if `out` overlaps an argument, or runs backwards."""
    code = cx.code
    if dtypes[-1].kind not in "fc":
        return _written(cx, out, called(cx, ufunc, dtypes, args)[0])
    cx.check(code.not_(overlaps_partly(cx, out, given)))
    arrays = [(x, dtype) for x, dtype in zip((*given, out), dtypes, strict=True) if shape_of(x)]
    are_vectors = all(len(shape_of(x)) == 1 and shape_of(x) != (ONE,) for x, _ in arrays)
    if out.shape and are_vectors and all(x.dtype == dtype for x, dtype in arrays):
        # NumPy reverses its operands if none of them goes forwards.
        views = [x for x, _ in arrays if isinstance(x, View)]
        forwards = (TRUE if x.is_dense else code.lt(0, x.strides[0]) for x in views)
        if len(views) < len(arrays) or cx.choose(code.any(*forwards)):
            called(cx, ufunc, dtypes, args, out)
        else:
            back = [slice(None, None, cx.imported(-1))]
            flipped = [indexed(cx, x, back) if isinstance(x, View) else x for x in args]
            called(cx, ufunc, dtypes, flipped, indexed(cx, out, back))
        return out
    cx.check(_go_forwards(code, [*given, out]))
    return _written(cx, out, called(cx, ufunc, dtypes, args)[0])


def _remembered(cx: Context, ufunc: np.ufunc, x: Scalar) -> Numeric:
    """For one number NumPy's vector code is slow, and discrete models keep asking for the same few."""
    code = cx.code
    if (table := cx.memos.setdefault(ufunc, len(cx.memos))) >= frame.MOST_MEMOS:
        return called(cx, ufunc, [FLOAT] * 2, [x])[0]
    # With every bit inverted, an empty entry says that a NaN gives a NaN.
    key = code.op("invert", code.bitcast(x.value, uint64))
    place = code.convert(code.op("shr", code.mul(key, _SCRAMBLER), 64 - frame.MEMO_BITS), int64)
    entry = code.add(
        code.mul(code.add(place, table << frame.MEMO_BITS), 2 * frame.WORD), frame.MEMOS
    )
    base, result = cx.inputs.frame, code.add(entry, frame.WORD)
    with code.when(code.ne(code.get("load", uint64, base, entry), key)):
        (new,) = called(cx, ufunc, [FLOAT] * 2, [x])
        assert isinstance(new, Scalar)
        code.do("store", base, entry, key)
        code.do("store", base, result, code.op("invert", code.bitcast(new.value, uint64)))
    bits = code.op("invert", code.get("load", uint64, base, result))
    return Scalar(FLOAT, (code.bitcast(bits, float64),))


def result_of(cx: Context, ufunc: np.ufunc, *args: Numeric) -> Numeric:
    return numeric(cx, applied(cx, ufunc, *args))


def called(
    cx: Context,
    ufunc: np.ufunc,
    dtypes: Sequence[DType],
    args: Sequence[Numeric],
    out: View | None = None,
) -> list[Numeric]:
    """Call NumPy's loop once, on arguments that have its dtypes. `out` is a vector of the result's.

    The loop may round otherwise at a negative stride, or for an exponent at the stride 0. So it gets
    the strides that NumPy would pass, and Python does the step where those depend on NumPy's buffering.
    """
    foreign.inner_loop(ufunc, tuple(dtypes))
    code, (shape, order) = cx.code, broadcast(cx, [*args, out] if out else args)
    axes = [axis for axis in order if shape[axis] != ONE]
    is_one_run = code.all(*(_is_one_run(code, each, shape, axes) for each in args))
    cx.check(code.any(is_one_run, _go_forwards(code, args)))
    if ufunc in _POWERS and not _is_whole_or_single(args[1], shape, axes):
        raise Fallback("a power with an array of exponents that is broadcast")
    rows = [_as_row(cx, each, shape, order, is_one_run) for each in args]
    outs = [
        out or (cx.allocate(each, shape, order) if shape else None) for each in dtypes[len(args) :]
    ]
    rows += [
        (each.address if each else cell(cx), out.strides[0] if out else literal(dtype.itemsize))
        for each, dtype in zip(outs, dtypes[len(args) :], strict=True)
    ]
    if shape:
        cx.count_pass(shape, policy.MOST_CALLED)
        cx.spend(code.product((*shape, policy.CALL_FUEL)), saves=False)
    if out:
        begin_write(cx, out)
    cx.call_numpy(
        ufunc, dtypes, [at for at, _ in rows], [code.product(shape)], [step for _, step in rows]
    )
    results = zip(outs, dtypes[len(args) :], rows[len(args) :], strict=True)
    return [each or Scalar(dtype, load(code, dtype, at)) for each, dtype, (at, _) in results]


def _go_forwards(code: Code, values: Sequence[Value]) -> Operand:
    views = (each for each in values if isinstance(each, View) and not each.is_dense)
    return code.all(*(code.le(0, stride) for x in views for stride in strides_in(x, len(x.shape))))


def _is_whole_or_single(x: Numeric, shape: Shape, axes: list[int]) -> bool:
    return isinstance(x, Scalar) or len(long_axes(x, len(shape))) in (0, len(axes))


def _is_one_run(code: Code, x: Numeric, shape: Shape, axes: list[int]) -> Operand:
    """Return whether one stride gives an argument's elements in the order of the result's."""
    if isinstance(x, Scalar) or not (own := long_axes(x, len(shape))):
        return TRUE
    if own != axes:
        return FALSE
    if isinstance(x, Lazy) or x.is_dense:
        return TRUE
    strides = strides_in(x, len(shape))
    pairs = itertools.pairwise(axes)
    return code.all(*(code.eq(strides[a], code.mul(strides[b], shape[b])) for a, b in pairs))


def _as_row(
    cx: Context, x: Numeric, shape: Shape, order: tuple[int, ...], is_one_run: Operand
) -> tuple[Operand, Operand]:
    """Return an address and a stride that give an argument's elements in the order of the result's."""
    code, size = cx.code, literal(x.dtype.itemsize)
    if isinstance(x, Scalar):
        return cell(cx, x), ZERO
    axes = [axis for axis in order if shape[axis] != ONE]
    if not (own := long_axes(x, len(shape))):
        return in_memory(cx, x).address, ZERO if axes else size
    if not isinstance(x, View) or own != axes:
        return fill(cx, cx.allocate(x.dtype, shape, order), x).address, size
    stride = size if x.is_dense else x.strides[axes[-1] - len(shape)]
    if x.is_dense or len(axes) == 1:
        return x.address, stride
    copy = cx.allocate(x.dtype, shape, order)
    with code.when(code.not_(is_one_run)):
        fill(cx, copy, x)
    return code.select(is_one_run, x.address, copy.address), code.select(is_one_run, stride, size)


@MAP.in_loops(np.where, takes_lazies=True)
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


@MAP.in_loops(np.clip, np.ndarray.clip, takes_lazies=True)
def _clip(cx: Context, a: Value, low: Value, high: Value, /, out: Value = None) -> Value:
    x = numeric(cx, a)
    x = Scalar(x.dtype, x.parts) if isinstance(x, Scalar) else x
    bounds = [numeric(cx, each) for each in (low, high) if each is not None]
    if not bounds:
        raise Fallback
    ufunc = np.minimum if low is None else np.maximum if high is None else _CLIP
    return applied(cx, ufunc, x, *bounds, out=out)


@MAP.in_loops(np.round, np.around, np.ndarray.round, takes_lazies=True)
def _round(cx: Context, a: Value) -> Value:
    return applied(cx, np.rint, x) if (x := numeric(cx, a)).dtype.kind == "f" else NotImplemented


@MAP.in_loops(np.ufunc.outer)
def outer(cx: Context, ufunc: Value, a: Value, b: Value, /) -> Value:
    if (
        not isinstance(ufunc, np.ufunc)
        or ufunc.nin != 2
        or not (isinstance(a, View) and isinstance(b, View))
    ):
        raise Fallback
    return _ufunc(cx, ufunc, indexed(cx, a, (..., *[None] * len(b.shape))), b)
