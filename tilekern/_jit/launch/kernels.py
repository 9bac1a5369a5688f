"""Finds the function that runs a recipe. It takes `BY_SLOTS`, the operands, the outs and the space."""

import functools
import os
from collections.abc import Callable

from ..._call import recording, selecting
from ..._call.function import Function
from ..._call.options import AXIS, OUT
from ..._ir.graph import Graph
from ..._ir.ops import GroupOp, Parameter
from ..._ir.recipes import OPERAND, Recipe, graph_of, op_names
from ..program.instructions import Launch
from .on_numpy import run_on_numpy

MODE = os.environ.get("TILEKERN_JIT") or "on"
if MODE not in ("on", "off", "check"):
    raise ValueError(f"TILEKERN_JIT must be on, off or check, not {MODE!r}")

# A graph omits the operands that it does not use, so their number is part of the key.
_functions: dict[tuple[Graph, int, bool], Function] = {}


def is_new(launch: Launch) -> bool:
    """Return whether the launch needs a fused kernel that this process has not had before."""
    return (
        not launch.is_small and (graph_of(launch.recipe), len(launch.args), False) not in _functions
    )


def kernel_for(launch: Launch, *, is_strict: bool, may_compile: bool) -> Callable[..., object]:
    recipe, graph = launch.recipe, graph_of(launch.recipe)
    if not selecting.serves(recipe):
        selecting.not_built(f"a group of {', '.join(dict.fromkeys(op_names(recipe)))}", is_strict)
        return _noting(recipe, functools.partial(run_on_numpy, recipe))
    if selecting.current() is None:
        is_closed = launch.is_small or (is_new(launch) and not may_compile)
    else:
        is_closed = not selecting.has_group(graph)
    key = graph, len(launch.args), is_closed
    own = _functions.get(key) or _functions.setdefault(key, _function(recipe, is_closed))
    function: Callable[..., object] = (
        own._variant(defers_signals=True) if launch.is_visible else own
    )
    if MODE == "check":
        from .checking import checked

        function = checked(function, recipe, launch.group.place)
    return _noting(recipe, function)


def _function(recipe: Recipe, is_closed: bool) -> Function:
    graph, count = graph_of(recipe), sum(step.op == OPERAND for step in recipe.steps)
    parameters = *(Parameter(f"x{n}") for n in range(count)), OUT, AXIS
    return Function(GroupOp.of(graph.digest, graph, parameters), is_inner=True, is_closed=is_closed)


def _noting(recipe: Recipe, function: Callable[..., object]) -> Callable[..., object]:
    return functools.partial(_recorded, recipe, function) if recording.is_on() else function


def _recorded(recipe: Recipe, function: Callable[..., object], *values: object) -> None:
    function(*values)
    recording.note_group(recipe)
