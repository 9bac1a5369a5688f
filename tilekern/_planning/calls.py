"""From a call's arguments to its program. Every error that they hold is raised here."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._dtypes.table import DType, row_for
from .._kernels.rules import Loop
from .._runtime.program import ORIGIN, Program, Result, Sweep
from .arguments import Argument, check_writable, hazards, operand_at, shape_of, source_of
from .elementwise import Planned, plan_elementwise
from .layout import Operand, broadcast, broadcast_strides, dense_strides, memory_order
from .ops import Choice, ElementwiseOp, ReductionOp, Refusal
from .promotion import INDEX, INDEX_DTYPES
from .reductions import Output, plan_reduction
from .sweeps import Scratch
from .tiling import GIL_WORK


class Call(NamedTuple):
    program: Program
    main: Planned | None  # None when there is nothing to compute


def elementwise_call(
    op: ElementwiseOp, choice: Choice, arguments: Sequence[Argument], dtype: Any, threads: int
) -> Call:
    """The arguments are the inputs, an `out` or None for each result, and `where`."""
    loop, rules, refusal = choice
    count = len(loop.inputs)
    inputs, outs, where = arguments[:count], arguments[count:-1], arguments[-1]
    masks = [] if where is True else [where]
    shape = _elementwise_shape(op, inputs, outs, masks)
    operands = [operand_at(op.name, n, each, len(shape)) for n, each in enumerate(inputs)]
    order = memory_order(len(shape), [each.strides for each in operands])
    is_swapped = op.keeps_byte_order and not np.dtype(dtype).isnative
    results = []
    for position, (out, stored) in enumerate(zip(outs, loop.outputs, strict=True), count):
        result, target = _result(op.name, position, out, stored, shape, order, is_swapped)
        results.append(result)
        operands.append(target)
    mask = [operand_at(op.name, len(operands), each, len(shape)) for each in masks]

    scratch, main, sweeps = Scratch(), None, []
    if all(shape):
        if refusal:
            sweeps.append(_search(refusal, loop, shape, operands, mask, threads, scratch))
        main = plan_elementwise(rules, loop, shape, operands + mask, threads, scratch)
        sweeps.append(main.sweep)
    sources = [source_of(*pair) for pair in zip(inputs, loop.inputs, strict=True)]
    program = Program(
        sources=[*sources, *map(source_of, [*outs, *masks])],
        hazards=hazards(arguments, range(count, count + len(outs)), in_place=True),
        results=results,
        sweeps=sweeps,
        scratch_bytes=scratch.size,
        releases_gil=main is not None and main.work >= GIL_WORK,
    )
    return Call(program, main)


def _elementwise_shape(
    op: ElementwiseOp, inputs: Sequence[Argument], outs: Sequence[Any], masks: Sequence[Any]
) -> tuple[int, ...]:
    for n in op.scalars:
        if shape_of(inputs[n]):
            raise TypeError(
                f"{op.name}: {op.parameters[n]} must be a scalar, not an array of shape {inputs[n].shape}"
            )
    given = [out for out in outs if out is not None]
    if masks and not given:
        raise ValueError(
            f"{op.name}: where= needs an out, which keeps its values where the mask is False"
        )
    if masks and masks[0].dtype != bool:
        raise TypeError(f"{op.name}: where= must be of dtype bool, not {masks[0].dtype}")
    shape = broadcast(op.name, [shape_of(each) for each in (*inputs, *masks, *given)])
    for out in given:
        if out.shape != shape:
            raise ValueError(
                f"{op.name}: non-broadcastable output operand with shape {out.shape} doesn't match "
                f"the broadcast shape {shape}; pass an out of that shape"
            )
    return shape


def _search(
    refusal: Refusal,
    loop: Loop,
    shape: tuple[int, ...],
    operands: list[Operand],
    mask: list[Operand],
    threads: int,
    scratch: Scratch,
) -> Sweep:
    """A sweep over some inputs' distinct elements that stops the program at a refused one."""
    read = [*(operands[n] for n in refusal.positions), *mask]
    shape = tuple(
        n if any(each.strides[axis] for each in read) else 1 for axis, n in enumerate(shape)
    )
    loop = refusal.loop(loop, [each.dtype for each in mask])
    return plan_elementwise(refusal.rules, loop, shape, read, threads, scratch).sweep


def reduction_call(
    op: ReductionOp, arguments: Sequence[Argument], axis: Any, keepdims: bool, threads: int
) -> Call:
    """The arguments are the array, and an `out` or None for each result."""
    x, *outs = arguments
    data = operand_at(op.name, 0, x, x.ndim)
    if data.dtype not in op.dtypes:
        raise TypeError(f"{op.name}: dtype {data.dtype} has no order; reduce a real array")
    reduced = reduced_axes(op.name, axis, x.ndim)
    length = math.prod(x.shape[n] for n in reduced)
    if not length:
        raise ValueError(
            f"{op.name}: attempt to get {op.name} of an empty sequence: "
            f"axis={axis} of shape {x.shape} has no elements"
        )
    flat = broadcast_strides(x.shape, dense_strides(x.shape, reduced[::-1], 1), x.ndim)
    operands, results = [data, Operand(ORIGIN, INDEX, flat)], []
    shown = [n for n in range(x.ndim) if keepdims or n not in reduced]
    shape = tuple(1 if n in reduced else x.shape[n] for n in shown)
    for position, (output, out) in enumerate(zip(op.outputs, outs, strict=True), 1):
        if out is not None:
            _check_reduction_out(op.name, output, out, shape, length)
        if output.part == "index":
            dtype, order = INDEX, list(reversed(range(len(shape))))
        else:
            dtype, order = (
                output.dtype_for(data.dtype),
                memory_order(len(shape), [[data.strides[n] for n in shown]]),
            )
        result, target = _result(op.name, position, out, dtype, shape, order)
        strides = dict(zip(shown, target.strides, strict=True))
        operands.append(target._replace(strides=tuple(strides.get(n, 0) for n in range(x.ndim))))
        results.append(result)

    scratch = Scratch()
    sweeps: list[Sweep] = []
    main = None
    if x.size:
        are_new = all(out is None for out in outs)
        sweeps, main = plan_reduction(
            op.outputs,
            x.shape,
            operands,
            threads,
            scratch,
            outs_are_new=are_new,
            allows_all_nan=op.allows_all_nan,
        )
    program = Program(
        sources=[source_of(each) for each in arguments],
        hazards=hazards(arguments, range(1, len(arguments)), in_place=False),
        results=results,
        sweeps=sweeps,
        scratch_bytes=scratch.size,
        releases_gil=main is not None and main.work >= GIL_WORK,
    )
    return Call(program, main)


def _result(
    op: str,
    position: int,
    out: Any,
    dtype: DType,
    shape: tuple[int, ...],
    order: list[int],
    is_swapped: bool = False,
) -> tuple[Result, Operand]:
    if out is not None:
        check_writable(op, out)
        return Result(position, None, [], []), operand_at(op, position, out, len(shape))
    strides = dense_strides(shape, order, dtype.itemsize)
    if math.prod(extent or 1 for extent in shape) * dtype.itemsize >= 2**63:
        raise ValueError(f"{op}: a result of shape {shape} is too big for an array of {dtype}")
    operand = Operand(position, dtype, broadcast_strides(shape, strides, len(shape)), 0, is_swapped)
    stored = dtype.numpy.newbyteorder() if is_swapped else dtype.numpy
    return Result(position, stored, list(shape), list(strides)), operand


def reduced_axes(op: str, axis: Any, ndim: int) -> list[int]:
    if axis is None or (ndim == 0 and axis in (0, -1)):
        return list(range(ndim))
    axes = [operator.index(each) for each in (axis if isinstance(axis, tuple) else [axis])]
    for each in axes:
        if not -ndim <= each < ndim:
            raise np.exceptions.AxisError(each, ndim, op)
    if len({each % ndim for each in axes}) < len(axes):
        raise ValueError(f"{op}: duplicate value in axis={axis}; name each axis once")
    return sorted(each % ndim for each in axes)


def _check_reduction_out(
    op: str, output: Output, out: Any, shape: tuple[int, ...], length: int
) -> None:
    dtype = row_for(op, out.dtype)
    if out.shape != shape:
        raise ValueError(f"{op}: out has shape {out.shape}, but the result has shape {shape}")
    if output.part == "index" and dtype not in INDEX_DTYPES:
        raise TypeError(f"{op}: indices cannot go into an out of dtype {dtype}; use np.intp")
    if output.part == "index" and length - 1 > dtype.limits[1]:
        raise TypeError(
            f"{op}: an out of dtype {dtype} cannot hold the index {length - 1}; use np.intp"
        )
