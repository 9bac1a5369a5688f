"""Basic indexing, with every index checked."""

from collections.abc import Sequence

from ..._language.elements import int64, uint64
from ..._language.listings import Operand
from ..tracer.stops import Fallback, silently
from ..tracer.values import Value
from .code import ONE, TRUE, ZERO, Code, integer_of, literal
from .context import Context
from .sweeps import load
from .values import Scalar, View

_LONGEST_STEP = 2**31


def integer(cx: Context, value: Value) -> Operand:
    """Return an index or an extent as an int64."""
    if not isinstance(value, Scalar) or value.dtype.kind not in "iu":
        raise Fallback
    number = cx.code.convert(value.value, int64)
    cx.check(*[cx.code.le(0, number)] * (value.value.element == uint64))
    return number


def position(cx: Context, index: Operand, extent: Operand) -> Operand:
    """Return an index from the start of an axis, having checked that it is inside."""
    code = cx.code
    index = code.select(code.lt(index, 0), code.add(index, extent), index)
    cx.check(code.lt(code.convert(index, uint64), code.convert(extent, uint64)))
    return index


def row(cx: Context, x: View, index: Operand) -> Value:
    """Return `x[index]`, for an index that is inside."""
    address = cx.code.add(x.address, cx.code.mul(index, x.strides[0]))
    if len(x.shape) == 1:
        return Scalar(x.dtype, load(cx.code, x.dtype, address))
    order = [axis - 1 for axis in x.order if axis]
    return arranged(x, address, x.shape[1:], x.strides[1:], order, x.is_dense and x.order[0] == 0)


def arranged(
    x: View,
    address: Operand,
    shape: Sequence[Operand],
    strides: Sequence[Operand],
    order: Sequence[int],
    is_dense: bool,
) -> View:
    """Return a view. `order` need only list the long axes, since the others may be anywhere."""
    long = [axis for axis in order if shape[axis] != ONE]
    is_dense |= [strides[axis] for axis in long] in ([], [literal(x.dtype.itemsize)])
    places = iter(long)
    whole_order = [next(places) if axis in long else axis for axis in range(len(shape))]
    return x.viewed(address, tuple(shape), tuple(strides), whole_order, is_dense)


def transposed(x: View, axes: Sequence[int]) -> View:
    if sorted(axes) != [*range(len(x.shape))]:
        raise silently()
    shape, strides = ([own[axis] for axis in axes] for own in (x.shape, x.strides))
    return arranged(
        x, x.address, shape, strides, [axes.index(axis) for axis in x.order], x.is_dense
    )


def is_contiguous(cx: Context, x: View, order: str = "C") -> Operand:
    """Return NumPy's flag."""
    x = x if order == "C" else transposed(x, range(len(x.shape))[::-1])
    if x.is_c_contiguous:
        return TRUE
    code, fits = cx.code, []
    for n, (extent, stride) in enumerate(zip(x.shape, x.strides, strict=True)):
        dense = code.product((*x.shape[n + 1 :], x.dtype.itemsize))
        fits.append(code.any(code.eq(extent, 1), code.eq(stride, dense)))
    return code.any(code.all(*fits), code.eq(code.product(x.shape), 0))


def indexed(cx: Context, x: View, parts: Sequence[Value]) -> View:
    """Apply integers, slices, None and an Ellipsis. The result is a view even if it has no axes."""
    code, count = cx.code, sum(each is not None and each is not ... for each in parts)
    gaps = [n for n, each in enumerate(parts) if each is ...] or [len(parts)]
    if count > len(x.shape) or len(gaps) > 1:
        raise silently()
    parts = [*parts[: gaps[0]], *[slice(None)] * (len(x.shape) - count), *parts[gaps[0] + 1 :]]
    address, shape, strides = x.address, list[Operand](), list[Operand]()
    kept: dict[int, int] = {}  # The new number of each axis that is sliced.
    axes = iter(range(len(x.shape)))
    for part in parts:
        if part is None:
            shape, strides = [*shape, ONE], [*strides, ZERO]
            continue
        axis = next(axes)
        if type(part) is slice:
            start, extent, step = _sliced(cx, part, x.shape[axis])
            kept[axis] = len(shape)
            shape, strides = [*shape, extent], [*strides, code.mul(x.strides[axis], step)]
        else:
            start = position(cx, integer(cx, part), x.shape[axis])
        address = code.add(address, code.mul(start, x.strides[axis]))
    long = [axis for axis in x.order if x.shape[axis] != ONE]
    first = next(
        (n for n, axis in enumerate(long) if axis in kept and shape[kept[axis]] != ONE), len(long)
    )
    is_dense = x.is_dense and all(
        axis in kept
        and strides[kept[axis]] == x.strides[axis]
        and (axis == long[first] or shape[kept[axis]] == x.shape[axis])
        for axis in long[first:]
    )
    if x.is_mapped:  # An empty view of a memory map is a plain array.
        cx.check(code.ne(code.product(shape), 0))
    return arranged(
        x, address, shape, strides, [kept[axis] for axis in x.order if axis in kept], is_dense
    )


def _sliced(cx: Context, part: slice, extent: Operand) -> tuple[Operand, Operand, Operand]:
    """Return the first index, the count and the step."""
    code = cx.code
    start, stop, step = (
        None if each is None else integer(cx, each) for each in (part.start, part.stop, part.step)
    )
    step = step or ONE
    is_backward = cx.decide(code.lt(step, 0)) if integer_of(step) is not None else False
    size = code.op("neg", step) if is_backward else step
    cx.check(code.lt(0, size), code.lt(size, _LONGEST_STEP))
    low, high = (literal(-1), code.sub(extent, 1)) if is_backward else (ZERO, extent)

    def clamped(index: Operand) -> Operand:
        return code.select(
            code.lt(index, 0),
            code.op("max", code.add(index, extent), low),
            code.op("min", index, high),
        )

    first = clamped(start) if start else high if is_backward else low
    end = clamped(stop) if stop else low if is_backward else high
    span = code.sub(first, end) if is_backward else code.sub(end, first)
    count = extent if span == extent or not (start or stop) else code.op("max", span, 0)
    if step == ONE and _is_one_wide(code, start, stop):
        cx.check(code.eq(count, 1))
        return first, ONE, step
    return first, code.op("quotient", code.add(count, code.sub(size, 1)), size), step


def _is_one_wide(code: Code, start: Operand | None, stop: Operand | None) -> bool:
    """Return whether a slice is like `i : i + 1`, which is written so that it broadcasts."""
    first = start or ZERO
    return first == literal(-1) if stop is None else stop == code.add(first, 1) != ZERO
