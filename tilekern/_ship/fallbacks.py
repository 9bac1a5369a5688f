"""The ops that a jitted group calls when it runs step by step, as one that was not built does.

At other sizes the steps of a recorded group are cut into other groups. So a selection that has a
group also has each of its ops that NumPy cannot stand in for.
"""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._ir.building import Builder, Value
from .._ir.graph import Input
from .._ir.recipes import PRIVATE_OPS, Recipe, Step, checked_graph, op_of, values_of
from .coverage import dtypes_to_list
from .selection import Selection, with_ops

_NUMPYS_OPTIONS = {"dtype", "decimals", "deg", "equal_nan"}


class TypedStep(NamedTuple):
    type: Any  # Of its value: a dtype, or the type of a Python number.
    dtypes: set[str]  # What a manifest must list for it. There are none unless it is a public op.


def in_numpy(step: Step) -> Callable[..., Any] | None:
    """Return NumPy's function for a step's op, if it has one that takes the step's options."""
    # NumPy's `nanargmax` has no `fill`, and may pick a NaN.
    if not isinstance(step.op, str) or step.op.startswith("nanarg"):
        return None
    is_there = hasattr(np, step.op.partition(".")[0]) and {*dict(step.options)} <= _NUMPYS_OPTIONS
    return operator.attrgetter(step.op)(np) if is_there else None


@functools.lru_cache(4096)
def typed_steps(recipe: Recipe) -> list[TypedStep]:
    values = values_of(Builder("jit"), recipe.steps)
    return [
        TypedStep(value.type, _dtypes_to_list(step, values))
        for step, value in zip(recipe.steps, values, strict=True)
    ]


def _dtypes_to_list(step: Step, values: list[Value]) -> set[str]:
    if not step.args or step.op in PRIVATE_OPS:
        return set()
    op, args = op_of(step), []
    for position, (n, parameter) in enumerate(zip(step.args, op.inputs, strict=True)):
        if n is not None:
            kind, number = values[n].type, values[n].number
        else:
            number = parameter.default
            kind = None if number is None else type(number)
        args.append(Value(kind, None, Input(position), number if kind in (int, bool) else None))
    options = op.defaults | step.keywords
    rows = dtypes_to_list(op, [each.type for each in args], options, op.graph_of(args, options))
    return {each.name for each in rows}


def add_fallbacks(selection: Selection, recipe: Recipe, op_named: Callable[[str], Any]) -> None:
    """Add the ops that one of the selection's groups falls back on."""
    resolved = with_ops(recipe, op_named)
    for named, step, typed in zip(recipe.steps, resolved.steps, typed_steps(resolved), strict=True):
        if typed.dtypes and in_numpy(step) is None:
            selection.add(named.op, typed.dtypes)


def complete(selection: Selection, op_named: Callable[[str], Any]) -> set[str]:
    """Add what a build would. Return the digests of the groups' graphs, and the other kernels' names."""
    digests = {each.name for each in selection.loops} | selection.kernels
    for recipe in selection.groups:
        with contextlib.suppress(ValueError):  # A fused function is gone or has changed.
            digests.add(checked_graph(with_ops(recipe, op_named)).digest)
            add_fallbacks(selection, recipe, op_named)
    return digests
