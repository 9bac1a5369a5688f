"""Reads and writes through a mask: in the pass of the ops around them, or by compacting and scattering."""

from collections.abc import Callable, Sequence

import numpy as np

from ..._call import recording
from ..._schedule.groups.nodes import Elementwise, Leaf, Node
from .. import policy
from ..launch import alone
from ..primitives import (
    COMPACT,
)
from ..tracer.aliasing import AnyArray
from ..tracer.arrays import Array, Selected, by_stride
from ..tracer.stops import Fallback, Severity, runs_alone, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from . import writing
from .building import (
    array_of,
    copied,
    count_pass,
    plain_array,
)
from .views import aligned_mask, basic_index, indexed, is_basic

_MASK = np.ones(1, bool)  # NumPy converts a number as it does for any index of this kind.
_SELECTING_COST = 20
_SAMPLES = 509  # A prime, so that the samples follow no period of the data.


def between_groups(name: str, function: Callable[..., object], x: Array) -> Fallback:
    """NumPy does a small selection as it is. A recording must note the kernels for larger ones."""
    is_small = x.size < policy.LEAST_COMPACTED and not recording.is_on()
    return (
        Fallback(severity=Severity.SILENT, ends_stage=True)
        if is_small
        else runs_alone(name, function)
    )


def has_mask(parts: Sequence[Value]) -> bool:
    return any(isinstance(each, Array) and each.dtype == bool for each in parts)


def _under_mask(t: Trace, x: Array, parts: list[Value]) -> Selected:
    """Return the view that the index's other parts give, with the mask and its first axis."""
    at, *others = (n for n, each in enumerate(parts) if not is_basic(t, each))
    mask = parts[at]
    if others or not isinstance(mask, Array) or not mask.shape or x.storage.kind is not np.ndarray:
        raise Fallback("indexing by a mask and other arrays")
    if not x.size:
        raise silently()
    before, after = basic_index(t, parts[:at]), basic_index(t, parts[at + 1 :])
    view = indexed(t, x, (*before, *[slice(None)] * mask.ndim, *after))
    counts = [
        sum(each is None or isinstance(each, slice) for each in side) for side in (before, after)
    ]
    first = view.ndim - mask.ndim - counts[1] if any(each is ... for each in before) else counts[0]
    if view.shape[first : first + mask.ndim] != mask.shape:
        raise IndexError
    return Selected(view, mask, first)


def _is_in_order(parts: list[Value], target: Selected) -> bool:
    """An integer that a slice separates from the mask would move the selected axis to the front."""
    return target.first == 0 or all(
        isinstance(each, Array | slice) or each is ... for each in parts
    )


def selected(t: Trace, x: Array, parts: list[Value]) -> Selected:
    part = _as_masked_pass(t, x, parts)
    if part is None or not _is_in_order(parts, part):
        raise between_groups("compact", alone.compact, x)
    # A later write to either array must not change the selection, so it has copies of its own.
    values = copied(t, plain_array(t, part.values), order=by_stride(part.values))
    most_cost = part.most_cost + t.pending.read(values).cost
    is_unsampled = (
        not t.pending.is_in_memory(part.mask) and values.size >= 4 * policy.LEAST_COMPACTED
    )
    return Selected(
        values, copied(t, part.mask), part.first, t.evaluator.steps, most_cost, is_unsampled
    )


def write_masked(t: Trace, x: Array, parts: list[Value], value: Value) -> None:
    is_one_value = not (isinstance(value, Array) and value.shape) and t.type_of(value) not in (
        list,
        tuple,
    )
    if (part := _as_masked_pass(t, x, parts) if is_one_value else None) is None:
        raise between_groups("scatter", alone.scatter, x)
    if writing.overlap(t, part.mask, x) and not writing.is_same_view(part.mask, part.values):
        raise Fallback("an assignment to a mask that is part of the same array")
    if isinstance(value, Selected):
        if not (_is_in_order(parts, part) and writing.select_alike(t, value, part)):
            raise between_groups("scatter", alone.scatter, x)
        value = value.values
    elif not isinstance(value, Array):
        value = writing.converted(t, value, x.dtype, _MASK)
    writing.assign(t, part.values, value, aligned_mask(t, part))


def _as_masked_pass(t: Trace, x: Array, parts: list[Value]) -> Selected | None:
    """Return the selection, if a pass over all the elements costs no more than NumPy's steps."""
    part = _under_mask(t, x, parts)
    values, mask = part.values, part.mask
    if values.size <= policy.MOST_MASKED_FREELY or values.size >= policy.LEAST_COMPACTED:
        count_pass(t, mask.size, 1, _SELECTING_COST)
    if values.size <= policy.MOST_MASKED_FREELY:
        return part
    if t.pending.is_in_memory(mask) and t.resolve(t.compute(_is_dense, t.existing(mask))):
        return part
    nodes = _sources(t.pending.read(mask), *([t.pending.read(values)] if values.is_pending else []))
    passes = sum(type(node) is Elementwise and node.size >= values.size for node in nodes)
    part.most_cost = policy.SPECULATED_COST_PER_PASS * passes
    read = sum(
        node.size * node.dtype.itemsize for node in nodes if type(node) is Leaf and node.shape
    )
    is_computed = values.is_pending and not values.storage.maker
    return part if is_computed or read >= values.size * values.dtype.itemsize else None


def _is_dense(mask: AnyArray) -> bool:
    """Estimate from a sample whether much is selected."""
    sample = mask.flat[:: mask.size // _SAMPLES + 1]
    return bool(np.count_nonzero(sample) >= policy.LEAST_DENSE_SHARE * sample.size)


def _sources(*results: Node) -> list[Node]:
    """List these nodes and all that they are computed from."""
    nodes, seen = [*results], {*results}
    for node in nodes:
        nodes += dict.fromkeys(arg for arg in node.args if arg not in seen)
        seen.update(node.args)
    return nodes


@COMPACT.in_groups(np.flatnonzero)
def _flatnonzero(t: Trace, a: Value) -> Value:
    if (x := array_of(t, a)) is None or not x.shape:
        return NotImplemented
    if (x := plain_array(t, a)).dtype != bool or not x.is_contiguous():
        return Call(np.flatnonzero, (t.call(np.ndarray.astype, x, bool, "C"),))
    count_pass(t, x.size, 1, _SELECTING_COST)
    raise between_groups("flatnonzero", alone.flatnonzero, x)
