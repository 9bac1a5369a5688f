"""Loops over the elements of arrays: how lazy results reach memory, and how writes are kept safe."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from ..._language.elements import boolean, int64, uint8
from ..._language.listings import Operand
from ..._schedule.groups.nodes import DType
from .. import policy
from ..tracer.arrays import order_for
from ..tracer.stops import Fallback, silently
from ..tracer.values import Value
from .code import FALSE, ONE, TRUE, ZERO, Code, Term, integer_of, literal
from .context import Context
from .values import (
    NO_PLACE,
    Lazy,
    Numeric,
    Parts,
    Scalar,
    Shape,
    Some,
    View,
    element_of,
    inside,
    shape_of,
)

_MOST_UNROLLED = 4
# Some of NumPy's loops take adjacent operands for overlapping ones, and then round otherwise.
_CELL_BYTES = 32
Body: TypeAlias = Callable[["Place"], None]


def load(code: Code, dtype: DType, address: Operand, offset: Term = 0, op: str = "load") -> Parts:
    element = element_of(dtype)
    if element == boolean:
        return (code.convert(code.get(op, uint8, address, offset), boolean),)
    starts = range(0, dtype.itemsize, element.bits // 8)
    return tuple(code.get(op, element, code.add(address, each), offset) for each in starts)


def store(code: Code, parts: Parts, address: Operand, offset: Term = 0, op: str = "store") -> None:
    for n, part in enumerate(parts):
        part = code.convert(part, uint8) if part.element == boolean else part
        code.do(op, code.add(address, n * part.element.bits // 8), offset, part)


def cell(cx: Context, number: Scalar | None = None) -> Operand:
    """Return the address of some stack memory for one element."""
    address = cx.code.get("stack", int64, _CELL_BYTES)
    if number:
        store(cx.code, number.parts, address)
    return address


def scalar_in(cx: Context, x: Numeric) -> Numeric:
    """Return the element of an array without axes, and anything else as it is."""
    if isinstance(x, Scalar) or x.shape:
        return x
    return Scalar(
        x.dtype,
        Place(cx.code, {each: (each.address, ZERO) for each in views_in([x])}, False).read(x),
    )


def views_in(values: Sequence[Numeric]) -> list[View]:
    return [*dict.fromkeys(each for each in inside(tuple(values)) if isinstance(each, View))]


class Place:
    """One index of a loop over some views. Each has an address, and a stride in a sweep or else an offset."""

    def __init__(
        self, code: Code, places: dict[View, tuple[Operand, Operand]], is_sweep: bool
    ) -> None:
        self._code, self._places, self._suffix = code, places, "_item" * is_sweep
        self._values: dict[Numeric, Parts] = {}

    def read(self, x: Numeric) -> Parts:
        if isinstance(x, Scalar):
            return x.parts
        if x not in self._values:
            if isinstance(x, Lazy):
                self._values[x] = x.function(*map(self.read, x.args))
            else:
                self._values[x] = load(self._code, x.dtype, *self._places[x], f"load{self._suffix}")
        return self._values[x]

    def write(self, target: View, parts: Parts) -> None:
        store(self._code, parts, *self._places[target], f"store{self._suffix}")


def strides_in(x: View, ndim: int) -> Shape:
    """Return its strides when it is broadcast to so many axes."""
    own = (
        ZERO if extent == ONE else stride for extent, stride in zip(x.shape, x.strides, strict=True)
    )
    return (ZERO,) * (ndim - len(x.shape)) + tuple(own)


@contextlib.contextmanager
def nested(
    code: Code,
    extents: Sequence[Operand],
    steps: Sequence[Sequence[Operand]],
    addresses: list[Operand],
) -> Iterator[list[Operand]]:
    """Write a loop for each extent, in which each address moves by its step. Yield the addresses."""
    with contextlib.ExitStack() as loops:
        for extent, own in zip(extents, steps, strict=True):
            index = loops.enter_context(code.repeat(extent))
            addresses = [
                code.add(each, code.mul(index, step))
                for each, step in zip(addresses, own, strict=True)
            ]
        yield addresses


def for_each(
    cx: Context,
    shape: Shape,
    order: Sequence[int],
    values: Sequence[Numeric],
    body: Body,
    *,
    is_sweep: bool = True,
) -> None:
    """Run the body at each index of a shape, to which the values broadcast, with the axes in this order.

    Unless the innermost loop is a sweep, the body may branch, and LLVM vectorizes it if it can.
    """
    code, views = cx.code, views_in(values)
    cx.count_pass(shape, policy.MOST_INLINED)
    axes = [axis for axis in order if shape[axis] != ONE]
    strides = [strides_in(each, len(shape)) for each in views]
    extents, steps = (
        [shape[axis] for axis in axes],
        [[own[axis] for own in strides] for axis in axes],
    )
    if len(axes) != 1 and all(
        each.is_dense and long_axes(each, len(shape)) == axes for each in views
    ):
        extents, steps = [code.product(shape)], [[literal(each.dtype.itemsize) for each in views]]
    elif not axes:
        extents, steps = [ONE], [[ZERO] * len(views)]
    with nested(code, extents[:-1], steps[:-1], [each.address for each in views]) as addresses:
        rows = [*zip(views, addresses, steps[-1], strict=True)]
        if (count := integer_of(extents[-1])) is not None and count <= _MOST_UNROLLED:
            for n in range(count):
                body(Place(code, {view: (at, code.mul(step, n)) for view, at, step in rows}, False))
        elif not is_sweep:
            with code.repeat(extents[-1]) as index:
                places = {view: (at, code.mul(step, index)) for view, at, step in rows}
                body(Place(code, places, False))
        else:
            with code.sweep(extents[-1]):
                body(Place(code, {view: (at, step) for view, at, step in rows}, True))


def long_axes(x: View | Lazy, ndim: int) -> list[int]:
    return [axis + ndim - len(x.shape) for axis in x.order if x.shape[axis] != ONE]


def fill(cx: Context, target: View, value: Numeric) -> View:
    """Write a value of the target's dtype, which shares no memory with it unless element for element."""
    for_each(
        cx, target.shape, target.order, [target, value], lambda at: at.write(target, at.read(value))
    )
    return target


def copied(cx: Context, x: View | Lazy, order: Sequence[int] | None = None) -> View:
    return fill(cx, cx.allocate(x.dtype, x.shape, x.order if order is None else order), x)


def in_memory(cx: Context, x: View | Lazy) -> View:
    return x if isinstance(x, View) else copied(cx, x)


def stored(cx: Context, value: Some) -> Some | View:
    """Put a lazy result in memory, and leave anything else as it is."""
    return copied(cx, value) if isinstance(value, Lazy) else value


def broadcast(cx: Context, values: Sequence[Numeric]) -> tuple[Shape, tuple[int, ...]]:
    """Return the shape and the order of an elementwise result."""
    arrays = [each for each in values if not isinstance(each, Scalar)]
    shape, ranks = broadcast_extents(cx, [each.shape for each in arrays]), list[list[int]]()
    for each in arrays:
        axes = long_axes(each, len(shape))
        ranks.append([len(axes) - axes.index(n) if n in axes else 0 for n in range(len(shape))])
    return shape, tuple(order_for(len(shape), ranks))


def broadcast_extents(cx: Context, shapes: Sequence[Shape]) -> Shape:
    """Only an extent that is known to be 1 is stretched. If another turns out to be, Python does the step."""
    shape = []
    for axis in range(-max(map(len, shapes), default=0), 0):
        extents = (each[axis] for each in shapes if -axis <= len(each) and each[axis] != ONE)
        long = sorted(extents, key=lambda each: integer_of(each) is None)
        cx.check(*(cx.code.eq(long[0], each) for each in long[1:]))
        estimated = (each for each in long if cx.inputs.estimate(each) is not None)
        shape.append(next(estimated, (*long, ONE)[0]))
    return tuple(shape)


def mapped(cx: Context, dtype: DType, function: Callable[..., Parts], *args: Numeric) -> Numeric:
    """Apply a function of elements. It may only hold checks if the result is put in memory at once."""
    args = tuple(scalar_in(cx, each) for each in args)
    if all(isinstance(each, Scalar) for each in args):
        return Scalar(dtype, function(*(each.parts for each in args if isinstance(each, Scalar))))
    element_of(dtype)
    cx.python_time += policy.ARRAY_OP_TIME
    shape, order = broadcast(cx, args)
    # An operand that is broadcast would be computed again for each of its copies.
    count = sum(extent != ONE for extent in shape)
    args = tuple(
        copied(cx, x) if isinstance(x, Lazy) and len(long_axes(x, 0)) < count else x for x in args
    )
    return Lazy(dtype, shape, order, function, args)


def require_fit(cx: Context, shape: Shape, value: Numeric) -> None:
    """Check that the value broadcasts to the shape."""
    own = shape_of(value)
    if len(own) > len(shape):
        raise silently()
    pairs = zip(own[::-1], shape[::-1], strict=False)
    cx.check(*(cx.code.eq(extent, wanted) for extent, wanted in pairs if extent != ONE))


def begin_write(cx: Context, target: View) -> None:
    if not target.is_writable:
        raise Fallback("a write to an array that is read-only or overlaps itself")
    if target.source != NO_PLACE:  # Another thread may be updating the same array.
        cx.keep_gil()
    # Python makes this step's own temporaries anew if it has to repeat the step.
    if not any(target.slot == each.slot for each in cx.fresh):
        cx.before_write()


def assign(cx: Context, target: View, value: Numeric) -> None:
    """Write a value of the target's dtype, as if all of it were read first."""
    code = cx.code
    require_fit(cx, target.shape, value)
    begin_write(cx, target)
    if isinstance(value, View) and _are_same(value, target):
        return
    overlaps = overlaps_partly(cx, target, views_in([value]))
    if overlaps == FALSE:
        fill(cx, target, value)
        return
    spare = cx.allocate(target.dtype, target.shape, target.order)
    chosen = [
        code.select(overlaps, a, b)
        for a, b in zip(
            (spare.address, *spare.strides), (target.address, *target.strides), strict=True
        )
    ]
    fill(
        cx,
        target.viewed(chosen[0], target.shape, tuple(chosen[1:]), target.order, target.is_dense),
        value,
    )
    with code.when(overlaps):
        fill(cx, target, spare)


def overlaps_partly(cx: Context, target: View, values: Sequence[Value]) -> Operand:
    """Return whether any view among the values, other than the target itself, may share its memory."""
    others = (each for each in values if isinstance(each, View) and not _are_same(each, target))
    return cx.code.any(*(may_overlap(cx, target, each) for each in others))


def _are_same(a: View, b: View) -> bool:
    return (a.dtype, a.address, a.shape, a.strides) == (b.dtype, b.address, b.shape, b.strides)


def may_overlap(cx: Context, a: View, b: View) -> Operand:
    code, inputs = cx.code, cx.inputs.arrays
    if a.is_mapped and b.is_mapped and a.source != b.source:  # They may be maps of one file.
        return TRUE
    if NO_PLACE in (a.source, b.source):
        if code.op("and", a.slot, b.slot) == ZERO:
            return FALSE
    elif a.source != b.source and a.source in inputs and b.source in inputs:
        # The test of whole inputs is the same in every round, and mostly settles the question.
        wholes = _bounds_meet(code, inputs[a.source], inputs[b.source])
        answer = code.variable(FALSE)
        with code.otherwise(code.not_(wholes)):
            code.assign(answer, _bounds_meet(code, a, b))
        return code.read(answer)
    return _bounds_meet(code, a, b)


def _bounds_meet(code: Code, a: View, b: View) -> Operand:
    (a_low, a_high), (b_low, b_high) = _bounds(code, a), _bounds(code, b)
    return code.all(code.lt(a_low, b_high), code.lt(b_low, a_high))


def _bounds(code: Code, x: View) -> tuple[Operand, Operand]:
    if x.is_dense:
        return x.address, code.add(x.address, code.product((*x.shape, x.dtype.itemsize)))
    reaches = [code.mul(code.sub(n, 1), step) for n, step in zip(x.shape, x.strides, strict=True)]
    low = code.fold("add", (code.op("min", each, 0) for each in reaches), x.address)
    high = code.fold("add", (code.op("max", each, 0) for each in reaches), x.address)
    return low, code.add(high, x.dtype.itemsize)
