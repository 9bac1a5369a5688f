"""Says what is wrong with a call. The compiled runtime only finds that something is."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .._ir.dtypes.table import row_for
from .._ir.graph import Graph
from .._schedule.planning import kept_outputs
from .call import Call
from .options import checked_options


def check_operands(call: Call) -> None:
    """For the faults that a program's key shows."""
    op, given = call.op, [out for out in call.outs if out is not None]
    for n in op.scalars:
        if shape := np.shape(call.inputs[n]):
            raise TypeError(
                f"{op.name}: {op.inputs[n].name} must be a scalar, not an array of shape {shape}"
            )
    if call.mask is not None and not given:
        raise ValueError(
            f"{op.name}: where= needs an out, which keeps its values where the mask is False"
        )
    if call.mask is not None and (dtype := np.asarray(call.mask).dtype).kind != "b":
        raise TypeError(f"{op.name}: where= must be of dtype bool, not {dtype}")
    if not all(out.flags.writeable for out in given):
        raise ValueError(f"{op.name}: the output array is read-only; pass a writable out, or none")


def shape_and_axes(call: Call, graph: Graph) -> tuple[tuple[int, ...], list[int]]:
    """The whole shape, and the reduced axes."""
    op, kept = call.op, kept_outputs(graph)
    whole = [
        out for out, is_kept in zip(call.outs, kept, strict=True) if not (is_kept or op.reduces)
    ]
    shape = broadcast(op.name, [np.shape(each) for each in (*call.inputs, call.mask, *whole)])
    if op.is_led and shape != np.shape(call.inputs[0]):
        raise ValueError(
            f"{op.name}: the array has shape {np.shape(call.inputs[0])}, but with the other operands "
            f"it would be broadcast to {shape}; pass ones that broadcast to it"
        )
    return shape, reduced_axes(op.name, call.scope, len(shape)) if op.reduces else []


def raise_misfit(call: Call, graph: Graph) -> NoReturn:
    """For the faults that the key does not show: in the shapes, in the axes, or in a number."""
    name, kept = call.op.name, kept_outputs(graph)
    call._replace(options=checked_options(call.op, call.options)).graph()
    shape, reduced = shape_and_axes(call, graph)
    length = math.prod(shape[n] for n in reduced)
    if not length and (call.op.of_nothing is None or kept[0]):
        raise ValueError(
            f"{name}: attempt to get {name} of an empty sequence: "
            f"axis={call.scope} of shape {shape} has no elements"
        )
    left = reduced_shape(shape, reduced, call.options.get("keepdims", False))
    for n, (out, is_kept) in enumerate(zip(call.outs, kept, strict=True), len(call.inputs)):
        if out is None:
            continue
        if is_kept and out.shape != left:
            raise ValueError(f"{name}: out has shape {out.shape}, but the result has shape {left}")
        if not is_kept and out.shape != shape:
            raise ValueError(
                f"{name}: non-broadcastable output operand with shape {out.shape} doesn't match "
                f"the broadcast shape {shape}; pass an out of that shape"
            )
        if n in call.op.indices and length - 1 > row_for(name, out.dtype).limits[1]:
            raise TypeError(
                f"{name}: an out of dtype {out.dtype} cannot hold the index {length - 1}; use np.intp"
            )
    raise RuntimeError(f"{name}: another thread changed an operand's shape during the call")


def broadcast(op: str, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if extent != 1 and result[axis] not in (1, extent):
                raise ValueError(
                    f"{op}: operands could not be broadcast together with shapes "
                    f"{' '.join(str(each) for each in shapes if each)}; counting axes from the last, "
                    f"extents {result[axis]} and {extent} must be equal or one must be 1"
                )
            result[axis] = result[axis] if extent == 1 else extent
    return tuple(result)


def reduced_axes(op: str, axis: Any, ndim: int) -> list[int]:
    if axis is None:
        return list(range(ndim))
    named = axis if type(axis) is tuple else (axis,)
    try:
        axes = [operator.index(each) for each in named if type(each) is not bool]
    except TypeError:
        axes = []
    if len(axes) < len(named):
        raise TypeError(f"{op}: axis must be None, an integer or a tuple of integers, not {axis!r}")
    if ndim == 0 and named is not axis and axes[0] in (0, -1):
        return []
    for each in axes:
        if not -ndim <= each < ndim:
            raise np.exceptions.AxisError(each, ndim, op)
    if len({each % ndim for each in axes}) < len(axes):
        raise ValueError(f"{op}: duplicate value in axis={axis}; name each axis once")
    return sorted(each % ndim for each in axes)


def reduced_shape(shape: Sequence[int], reduced: Sequence[int], keepdims: Any) -> tuple[int, ...]:
    return tuple(
        1 if n in reduced else each for n, each in enumerate(shape) if keepdims or n not in reduced
    )
