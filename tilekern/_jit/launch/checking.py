"""`TILEKERN_JIT=check`: computes each group on NumPy too, and compares the kernel's results with that."""

import warnings
from collections.abc import Callable

import numpy as np

from ..._ir.recipes import CONSTANT, ENTRY, OPERAND, Recipe, Step, op_names
from ..primitives import primitive_of
from ..primitives.bounds import Bounded, Inputs, distance, rounded_again, values_of
from ..primitives.references import Array, Box, Value, given_value
from .on_numpy import Space, box_of


def checked(launch: Callable[..., object], recipe: Recipe, place: str) -> Callable[..., None]:
    """Return a launch that raises an AssertionError if a result is further from NumPy's than it may be.

    `place` says where the group comes from, as in "line 12 of model.py".
    """

    def launch_and_check(by_slots: object, *values: Value | Space) -> None:
        box = box_of(recipe, values)
        # NumPy goes first, since the kernel may overwrite its operands.
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            expected = _expected(recipe, box)
        launch(by_slots, *values)
        with np.errstate(all="ignore"):
            for out, each in zip(box.outs, expected, strict=True):
                if difference := _difference(out, each):
                    group = f"the group of {', '.join(dict.fromkeys(op_names(recipe)))} at {place}"
                    raise AssertionError(f"jit: {group} differs from NumPy: {difference}")

    return launch_and_check


def _expected(recipe: Recipe, box: Box) -> list[Bounded]:
    """Return a copy of NumPy's value for each out, in the out's dtype, with its bound."""
    operands, found = iter(box.operands), list[Bounded]()
    for step in recipe.steps:
        if step.op == OPERAND:
            found.append(Bounded(next(operands)))
        elif step.op in (CONSTANT, ENTRY):
            found.append(Bounded(given_value(step, box)))
        else:
            inputs = [None if n is None else found[n] for n in step.args]
            found.append(_bounded(step, inputs, box, recipe.is_wide))
    return [
        Bounded(np.asarray(found[n].value).astype(out.dtype), found[n].bound)
        for (n, _), out in zip(recipe.results, box.outs, strict=True)
    ]


def _bounded(step: Step, inputs: Inputs, box: Box, is_wide: bool) -> Bounded:
    """Return NumPy's value of an op, and how far the kernel's may lie from it."""
    primitive = primitive_of(step)
    value = np.asarray(primitive.reference(step, values_of(inputs), box))
    result = primitive.bound(step, inputs, value, box)
    if is_wide:  # The kernel keeps more digits than NumPy does.
        result = rounded_again(result)
    return Bounded(result.value, np.where(np.isnan(result.bound), np.inf, result.bound))


def _difference(out: Array, expected: Bounded) -> str | None:
    """Describe the elements that lie beyond their bounds, if there are any."""
    got, want, bound = np.broadcast_arrays(out, *expected)
    wrong = np.flatnonzero(distance(got, want) > bound)
    if not wrong.size:
        return None
    first = wrong[0]
    return (
        f"{wrong.size:,} of {got.size:,} elements are wrong. The first is {got.flat[first]}, "
        f"and should be within {bound.flat[first]:.3g} of {want.flat[first]}"
    )
