"""What serves a jitted group that was not recorded.

At other sizes the steps of the recorded groups are cut into other groups. Those are made of the same
*parts*, and so run rule by rule on the recorded groups' kernels, in one pass. Any other group runs step by
step on NumPy. So a selection that has a group also has each of its ops that NumPy cannot stand in for.
"""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._ir.building import Builder, Value
from .._ir.graph import Constant, Graph, Input
from .._ir.recipes import (
    ENTRY,
    NUMBERS,
    OPERAND,
    PRIVATE_OPS,
    Recipe,
    Step,
    checked_graph,
    graph_of,
    op_of,
    values_of,
)
from .coverage import dtypes_to_list
from .selection import Selection, with_ops

_NUMPYS_OPTIONS = {"dtype", "decimals", "deg", "equal_nan"}


class TypedStep(NamedTuple):
    type: Any  # Of its value: a dtype, or the type of a Python number.
    dtypes: set[str]  # What a manifest must list for it. There are none unless it is a public op.


def parts_offered(graph: Graph) -> set[str]:
    """Return the graph's digest, and the parts that `coverage.kernels_for_group` has kernels for."""
    return {graph.digest, *_parts(graph, lambda operand: operand.is_kept)}


def parts_needed(recipe: Recipe) -> set[str]:
    kinds = [dict(each.options)["type"] for each in recipe.steps if each.op == OPERAND]
    has_table = any(each.op == ENTRY for each in recipe.steps)
    numbers = {n for n, kind in enumerate(kinds) if kind in NUMBERS or (has_table and not n)}
    return _parts(graph_of(recipe), lambda operand: operand.position in numbers)


def _parts(graph: Graph, is_number: Callable[[Input], bool]) -> set[str]:
    """Name each rule and reducer with its dtypes, each dtype that is moved, and each that numbers become."""
    parts = {f"move {dtype.name}" for node in graph.nodes for dtype in node.dtypes}
    for node in graph.nodes:
        if isinstance(node.action, Input):
            parts.update([f"number {node.dtypes[0].name}"] * is_number(node.action))
        elif not isinstance(node.action, Constant):
            dtypes = *map(graph.dtype_of, node.args), *node.dtypes
            parts.add(" ".join([node.action.name, *(each.name for each in dtypes)]))
    return parts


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
    """Add what a build would. Return what the groups offer, and the other kernels' names."""
    digests = {each.name for each in selection.loops} | selection.kernels
    for recipe in selection.groups:
        with contextlib.suppress(ValueError):  # A fused function is gone or has changed.
            digests |= parts_offered(checked_graph(with_ops(recipe, op_named)))
            add_fallbacks(selection, recipe, op_named)
    return digests
