"""Runs a group's recipe on NumPy, op by op, with the same arguments as its kernels would take."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..._call import selecting
from ..._ir.recipes import OPERAND, Recipe, op_of
from ..._ship.fallbacks import typed_steps
from ..primitives import primitive_of
from ..primitives.references import Box, Value, array_at, given_value, on_kernels

Space: TypeAlias = bytes | tuple[int, ...]


def run_on_numpy(recipe: Recipe, by_slots: object, *values: Value | Space) -> None:
    """Compute the recipe and write its results. `values` are the operands, the outs and the space.

    An op that the selection lists runs on its kernels, since NumPy lacks some of its dtypes.
    """
    box, found = box_of(recipe, values), list[Value]()
    operands = iter(box.operands)
    with np.errstate(all="ignore"):
        for step, (kind, dtypes) in zip(recipe.steps, typed_steps(recipe), strict=True):
            if step.op == OPERAND:
                found.append(next(operands))
                continue
            if not step.args:
                found.append(given_value(step, box))
                continue
            args = [None if n is None else found[n] for n in step.args]
            is_listed = bool(dtypes) and selecting.lists(op_of(step), dtypes)
            value = (on_kernels if is_listed else primitive_of(step).reference)(step, args, box)
            # SciPy widens float16, and the next op may not be listed for the wider dtype.
            found.append(np.asarray(value, kind) if isinstance(kind, np.dtype) else value)
        # The results are copied first, since one may be a view of what another overwrites.
        results = [np.array(found[n]) for n, _ in recipe.results]
        for result, out in zip(results, box.outs, strict=True):
            out[...] = result


def box_of(recipe: Recipe, values: Sequence[Value | Space]) -> Box:
    """Decode a launch's arguments.

    The space holds the rank and each operand's offset. Then, for each axis, it holds the extent, whether
    the axis is reduced, and each operand's stride.
    """
    *operands, space = values
    assert isinstance(space, bytes | tuple)
    rank, *words = space if isinstance(space, tuple) else memoryview(space).cast("q")
    count = (len(words) - 2 * rank) // (rank + 1)
    axes = [words[count + n * (count + 2) :][: count + 2] for n in range(rank)]
    shape, views = tuple(axis[0] for axis in axes), list[Value]()
    for n, operand in enumerate(operands):
        assert not isinstance(operand, bytes | tuple)
        if isinstance(operand, np.ndarray):
            strides = [axis[2 + n] for axis in axes]
            extents = [extent if step else 1 for extent, step in zip(shape, strides, strict=True)]
            operand = array_at(operand.ctypes.data + words[n], operand.dtype, extents, strides)
        views.append(operand)
    reduced, first_out = tuple(n for n, axis in enumerate(axes) if axis[1]), -len(recipe.results)
    return Box(shape, reduced, views[:first_out], [np.asarray(out) for out in views[first_out:]])
