"""Lets `top_k` take its scores a slab at a time, if the block's last launch computes them only for it."""

import functools
import math
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from ..._bytecode.frames import unkept
from ..._bytecode.intrinsics import hidden
from ..._call.call import BY_SLOTS
from ..._ir.recipes import graph_of
from ..._runtime.recycler import new_array
from ..._schedule.groups.slabs import Role, Step
from .instructions import (
    Allocate,
    Call,
    Constant,
    Defer,
    Exit,
    Instruction,
    Launch,
    Release,
    registers_in,
)

# Each slab fills heaps of its own, which must be cheap beside computing it.
_SLAB_BYTES, _LEAST_COLUMNS, _COLUMNS_PER_RESULT = 1 << 22, 1 << 12, 1 << 9


class Deferred(NamedTuple):
    """A launch that has not run. Its one out has the shape of its index space."""

    kernel: Callable[..., object]
    dtype: np.dtype[Any]
    operands: tuple[object, ...]
    words: tuple[int, ...]

    @property
    def step(self) -> Step:
        return Step.of(0, Role((), 0, (), False), self.words)

    def columns(self, start: int, stop: int) -> Any:
        """Compute a part of the last axis, as a new array."""
        step, out = self.step, len(self.operands)
        *outer, last = step.axes
        result = new_array((*(each.extent for each in outer), stop - start), self.dtype)
        offsets = [
            at + start * stride for at, stride in zip(step.offsets, last.strides, strict=True)
        ]
        offsets[out] = 0
        axes = (
            axis._replace(extent=extent, strides=(*axis.strides[:out], stride))
            for axis, extent, stride in zip(step.axes, result.shape, result.strides, strict=True)
        )
        space = step._replace(offsets=tuple(offsets), axes=tuple(axes)).space
        self.kernel(BY_SLOTS, *self.operands, result, space)
        return result


def is_ranking(end: Exit) -> TypeGuard[Call]:
    return (
        isinstance(end, Call) and getattr(end.summary, "ops", ()) == ("top_k",) and bool(end.args)
    )


def with_scores_deferred(
    effects: Sequence[Instruction], end: Exit, unread: Container[int]
) -> tuple[Sequence[Instruction], Exit]:
    """Return a block's effects and exit, with the last launch moved into its call of `top_k` if it can be.

    `unread` numbers those of the exit's values that are never read again, and so need not hold the scores.
    """
    if not is_ranking(end):
        return effects, end
    scores, steps = end.args[0], [each for each in effects if not isinstance(each, Release)]
    if len(steps) < 2 or not (isinstance(steps[-2], Allocate) and isinstance(steps[-1], Launch)):
        return effects, end
    allocation, launch = steps[-2], steps[-1]
    values = (
        Constant(unkept(None)) if each is scores and n in unread else each
        for n, each in enumerate(end.values)
    )
    call = end._replace(values=tuple(values))
    is_alone = (
        allocation.result is scores and registers_in(call).count(allocation.result.number) == 1
    )
    if not (is_alone and len(launch.recipe.results) == 1 and launch.is_whole):
        return effects, end
    if graph_of(launch.recipe).reducers or not isinstance(end.function, Constant):
        return effects, end
    deferral = Defer(
        allocation.result,
        launch._replace(args=(*launch.args[:-1], Constant(None))),
        allocation.dtype,
    )
    kept = (deferral if each is launch else each for each in effects if each is not allocation)
    function = functools.partial(_top_k, end.function.value)
    return [*kept], call._replace(function=Constant(function))


@hidden
def _top_k(top_k: Any, scores: Deferred, /, *args: Any, **named: Any) -> Any:
    """Take the best of each slab's best. Equal candidates stay in order, so ties go as in one pass."""
    shape = [each.extent for each in scores.step.axes]
    k, axis = args[0] if args else 0, args[1] if len(args) > 1 else named.get("axis", -1)
    length = width = shape[-1]
    if type(k) is type(axis) is int and k > 0 and axis in (-1, len(shape) - 1):
        fitting = _SLAB_BYTES // (math.prod(shape[:-1]) * scores.dtype.itemsize)
        width = max(fitting & -_LEAST_COLUMNS, _LEAST_COLUMNS, _COLUMNS_PER_RESULT * k)
    if length < 2 * width:
        return top_k(scores.columns(0, length), *args, **named)
    starts = range(0, length - k + 1, width)
    found = [
        top_k(scores.columns(*part), *args, **named)
        for part in zip(starts, [*starts[1:], length], strict=True)
    ]
    values, chosen = top_k(np.concatenate([each[0] for each in found], -1), *args, **named)
    indices = np.concatenate([each[1] + at for each, at in zip(found, starts, strict=True)], -1)
    return values, np.take_along_axis(indices, chosen, -1)
