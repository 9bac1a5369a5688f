"""Assignments. One to an array that is not computed yet only changes what that array will be."""

import math
import operator

import numpy as np

from ..._schedule.groups.indices import FIRST, Index
from ..._schedule.groups.nodes import DType, Elementwise, Node, Pieces
from ..._schedule.groups.placing import Overlap
from .. import policy
from ..tracer import aliasing
from ..tracer.arrays import Array, Selected, Storage, overlap_within
from ..tracer.pending import Write, native
from ..tracer.pure import is_immutable
from ..tracer.stops import Cut, Fallback, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from .building import applied, cast, computable, count_pass, node_of, spread

_MOST_PIECES = 20


def require_writable(t: Trace, target: Array) -> None:
    storage = target.storage
    is_writable = target.is_writable and (
        not storage.ref or aliasing.is_writable(t.recorder, storage.ref)
    )
    if not (is_writable and target.size):
        raise silently()
    if storage.ref and _overlaps_itself(storage):
        raise Fallback("a write to an array that overlaps itself")
    t.require_quiet_floats()


def _overlaps_itself(storage: Storage) -> bool:
    """Return False if each axis steps over all that the shorter steps reach."""
    reach = storage.dtype.itemsize
    axes = [
        (abs(stride), extent)
        for stride, extent in zip(storage.strides, storage.shape, strict=True)
        if extent > 1
    ]
    for stride, extent in sorted(axes, key=operator.itemgetter(0)):
        if stride < reach:
            return True
        reach += stride * (extent - 1)
    return False


def is_same_view(a: Array, b: Array) -> bool:
    return a.storage is b.storage and overlap_within(a, b) is Overlap.SAME


def overlap(t: Trace, a: Array, b: Array) -> bool:
    if a.storage is b.storage:
        return overlap_within(a, b) is not Overlap.NONE
    if a.is_pending or b.is_pending:
        return False
    return bool(t.resolve(t.compute(aliasing.may_share, a.storage.ref, b.storage.ref)))


def require_read_first(t: Trace, target: Array, value: Value) -> None:
    """NumPy assigns to a vector without copying what it overlaps, which is only safe at the same stride."""
    if target.ndim == 1 and isinstance(value, Array) and value.shape:
        is_safe = value.strides[-1] == target.strides[0] and value.dtype == target.dtype
        if not (is_safe or value.strides[-1] * target.strides[0] < 0) and overlap(t, value, target):
            raise Fallback("an assignment from the same vector at another step")


def _as_element(number: object, dtype: DType, index: Value) -> object:
    cell = np.empty(1, dtype)
    cell[index] = number  # type: ignore[assignment, index]
    return cell[0]


def converted(t: Trace, number: Value, dtype: DType, index: Value) -> Value:
    """Convert a number as an assignment does, which has rules and errors of its own."""
    kind = t.type_of(number)
    if kind is dtype.type or (kind is float and dtype.type in (np.float64, np.float32)):
        return number
    if not is_immutable(kind):
        raise Fallback(f"a value of the type {kind.__name__}")
    t.recorder.may_warn = True
    return t.compute(_as_element, number, dtype, index)


def assign(
    t: Trace, target: Array, value: Value, mask: Value = None, *, is_out: bool = False
) -> None:
    """Do `target[...] = value`, perhaps only where a mask is set. For an `out`, NumPy makes no extra pass."""
    require_writable(t, target)
    value, dtype = t.resolve(value), native(target.dtype)
    if not isinstance(value, Array):
        value = converted(t, value, dtype, slice(None))
    elif (
        value.is_scalar
        and mask is None
        and dtype.kind not in "fc"
        and not np.can_cast(value.dtype, dtype)
    ):
        raise Cut("a number that may not fit the array")
    if target.is_pending and not _is_box(target):
        raise Cut("a write to a scattered part of a new array")
    if target.is_pending and target.storage.maker and _leaves_most_pages(target):
        raise Cut("a write to a small part of a large new array")
    node = spread(t, cast(t, node_of(t, value), dtype), target.shape)
    if mask is not None:
        node = applied(
            t, "where", spread(t, node_of(t, mask), target.shape), node, node_of(t, target)
        )
    if not is_out:
        count_pass(t, target.size, dtype.itemsize, 0 if mask is None else 20)
    node, storage = computable(t, node), target.storage
    if storage.ref:
        t.pending.write(target, node)
    else:
        storage.node = _patched(t, target, node) if target.source else node
        storage.maker = None
    t.changes += 1


def assign_element(t: Trace, array: Array, index: Value, target: Array, value: Value) -> None:
    """Do `array[index] = value`, where `target` is the view of that one element."""
    value = t.resolve(value)
    if isinstance(value, Array):
        if value.shape:
            raise silently()
        return assign(t, target, value)
    require_writable(t, target)
    if target.storage.maker:
        raise Cut("a write of one element")
    value = converted(t, value, native(target.dtype), 0)
    if target.is_pending:
        return assign(t, target, value)
    t.recorder.may_warn = True
    t.heap.stores.append(Call(operator.setitem, (t.existing(array), index, value)))
    t.pending.writes = [*t.pending.writes, Write(target, None)]
    t.changes += 1
    return None


def _leaves_most_pages(view: Array) -> bool:
    """A page of `zeros` or `empty` takes no memory until it is written, and a kernel writes all."""
    size = math.prod(view.storage.shape) * view.dtype.itemsize
    reaches = ((n - 1) * abs(stride) for n, stride in zip(view.shape, view.strides, strict=True))
    return bool(view.source and size >= policy.LEAST_UNTOUCHED_BYTES and 2 * sum(reaches) < size)


def _is_box(view: Array) -> bool:
    """Return whether the view is all of its storage between some bounds, and that can take one more piece."""
    whole = view.storage.node
    if view.source is None:
        return True
    if view.wraps or (isinstance(whole, Pieces) and len(whole.args) >= _MOST_PIECES):
        return False
    terms = [steps for _, steps in view.place if steps]
    are_plain = all(len(steps) == 1 and steps[0][1] == 1 for steps in terms)
    return are_plain and len({steps[0][0] for steps in terms}) == len(terms) == sum(
        n > 1 for n in view.shape
    )


def _patched(t: Trace, view: Array, value: Node) -> Node:
    whole = view.storage.node
    assert whole is not None
    axes = {steps[0][0]: n for n, (_, steps) in enumerate(view.place) if steps}
    shape = tuple(view.shape[steps[0][0]] if steps else 1 for _, steps in view.place)
    inverse = tuple(
        Index(0, ((axes[own], 1),)) if own in axes else FIRST for own in range(view.ndim)
    )
    piece = t.pending.view(value, shape, inverse)
    if shape == whole.shape:
        return piece
    earlier = (
        zip(whole.starts, whole.args, strict=True)
        if isinstance(whole, Pieces)
        else [((0,) * len(shape), whole)]
    )
    return t.pending.pieced(
        whole.shape, [*earlier, (tuple(start for start, _ in view.place), piece)]
    )


def select_alike(t: Trace, a: Selected, b: Selected) -> bool:
    """Return whether both are selected by the same mask, on the same axes."""
    has_same_axes = (a.first, a.values.ndim) == (b.first, b.values.ndim)
    return has_same_axes and _uncopied(t.pending.read(a.mask)) is _uncopied(t.pending.read(b.mask))


def _uncopied(node: Node) -> Node:
    is_cast = isinstance(node, Elementwise) and node.application.op == "astype"
    return _uncopied(node.args[0]) if is_cast and node.args[0].type == node.type else node
