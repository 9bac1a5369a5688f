"""From a call's arguments to its program. Every error that they hold is raised here."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._dtypes.table import DType, row_for
from .._kernels.rules import Loop, Rules
from .._runtime.program import ORIGIN, Program, Result, Sweep
from .arguments import Argument, check_writable, hazards, operand_at, shape_of, source_of, type_of
from .elementwise import Planned, plan_elementwise
from .layout import Operand, broadcast, broadcast_strides, dense_strides, memory_order
from .promotion import CASTINGS, Promotion, Request
from .reductions import INDEX, Output, plan_reduction
from .sweeps import Scratch
from .tiling import THREAD_WORK


@dataclass(frozen=True, eq=False)
class ElementwiseOp:
    name: str
    parameters: tuple[str, ...]  # the inputs' names
    rules: Rules
    promotion: Promotion
    scalars: tuple[int, ...] = ()  # the inputs that may have no axes


@dataclass(frozen=True, eq=False)
class ReductionOp:
    name: str
    outputs: tuple[Output, ...]
    dtypes: frozenset[DType]


class Call(NamedTuple):
    program: Program
    main: Planned | None  # None when there is nothing to compute


def loop_for(
    op: ElementwiseOp, inputs: Sequence[Argument], out: Any, casting: Any, dtype: Any
) -> Loop:
    if casting not in CASTINGS:
        raise ValueError(f"{op.name}: casting must be one of {CASTINGS}, not {casting!r}")
    types = [type_of(op.name, each) for each in inputs]
    out_dtype = None if out is None else type_of(op.name, out)
    loop = op.promotion(Request(op.name, types, out_dtype, dtype, casting))
    if op.rules.find(loop.inputs[0]) is None:
        raise TypeError(
            f"{op.name}: dtype {loop.outputs[0]} is not supported; convert the operands"
        )
    return loop


def elementwise_call(
    op: ElementwiseOp, arguments: Sequence[Argument], casting: Any, dtype: Any, threads: int
) -> Call:
    """The arguments are the inputs, `out` or None, and `where`."""
    *inputs, out, where = arguments
    loop = loop_for(op, inputs, out, casting, dtype)
    for n in op.scalars:
        if shape_of(inputs[n]):
            raise TypeError(
                f"{op.name}: {op.parameters[n]} must be a scalar, not an array of shape {inputs[n].shape}"
            )
    masks = [] if where is True else [where]
    if masks and out is None:
        raise ValueError(
            f"{op.name}: where= needs an out, which keeps its values where the mask is False"
        )
    if masks and where.dtype != bool:
        raise TypeError(f"{op.name}: where= must be of dtype bool, not {where.dtype}")
    outs = [] if out is None else [out]
    shape = broadcast(op.name, [shape_of(each) for each in (*inputs, *masks, *outs)])
    operands = [operand_at(op.name, n, each, len(shape)) for n, each in enumerate(inputs)]
    if out is not None and out.shape != shape:
        raise ValueError(
            f"{op.name}: non-broadcastable output operand with shape {out.shape} doesn't match "
            f"the broadcast shape {shape}; pass an out of that shape"
        )
    order = memory_order(len(shape), [each.strides for each in operands]) if out is None else []
    result, target = _result(op.name, len(inputs), out, loop.outputs[0], shape, order)
    operands += [
        target,
        *(operand_at(op.name, len(inputs) + 1, each, len(shape)) for each in masks),
    ]

    scratch = Scratch()
    main = (
        plan_elementwise(op.rules, loop, shape, operands, threads, scratch) if all(shape) else None
    )
    sources = [source_of(*pair) for pair in zip(inputs, loop.inputs, strict=True)]
    program = Program(
        sources=[*sources, source_of(out), *map(source_of, masks)],
        hazards=hazards(arguments, range(len(inputs), len(inputs) + 1), in_place=True),
        results=[result],
        sweeps=[main.sweep] if main else [],
        scratch_bytes=scratch.size,
        releases_gil=main is not None and main.work >= THREAD_WORK,
    )
    return Call(program, main)


def reduction_call(
    op: ReductionOp, arguments: Sequence[Argument], axis: Any, keepdims: bool, threads: int
) -> Call:
    """The arguments are the array, and an `out` or None for each result."""
    x, *outs = arguments
    data = operand_at(op.name, 0, x, x.ndim)
    if data.dtype not in op.dtypes:
        raise TypeError(f"{op.name}: dtype {data.dtype} has no order; reduce a real array")
    reduced = _reduced_axes(op.name, axis, x.ndim)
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
            dtype, order = data.dtype, memory_order(len(shape), [[data.strides[n] for n in shown]])
        result, target = _result(op.name, position, out, dtype, shape, order)
        strides = dict(zip(shown, target.strides, strict=True))
        operands.append(target._replace(strides=tuple(strides.get(n, 0) for n in range(x.ndim))))
        results.append(result)

    scratch = Scratch()
    sweeps: list[Sweep] = []
    main = None
    if x.size:
        sweeps, main = plan_reduction(op.outputs, x.shape, operands, threads, scratch)
    program = Program(
        sources=[source_of(each) for each in arguments],
        hazards=hazards(arguments, range(1, len(arguments)), in_place=False),
        results=results,
        sweeps=sweeps,
        scratch_bytes=scratch.size,
        releases_gil=main is not None and main.work >= THREAD_WORK,
    )
    return Call(program, main)


def _result(
    op: str, position: int, out: Any, dtype: DType, shape: tuple[int, ...], order: list[int]
) -> tuple[Result, Operand]:
    if out is not None:
        check_writable(op, out)
        return Result(position, None, [], []), operand_at(op, position, out, len(shape))
    strides = dense_strides(shape, order, dtype.itemsize)
    if math.prod(extent or 1 for extent in shape) * dtype.itemsize >= 2**63:
        raise ValueError(f"{op}: a result of shape {shape} is too big for an array of {dtype}")
    operand = Operand(position, dtype, broadcast_strides(shape, strides, len(shape)))
    return Result(position, dtype.numpy, list(shape), list(strides)), operand


def _reduced_axes(op: str, axis: Any, ndim: int) -> list[int]:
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
    if output.part == "index" and not np.can_cast(out.dtype, np.intp):
        raise TypeError(f"{op}: indices cannot go into an out of dtype {dtype}; use np.intp")
    if output.part == "index" and length - 1 > dtype.limits[1]:
        raise TypeError(
            f"{op}: an out of dtype {dtype} cannot hold the index {length - 1}; use np.intp"
        )
