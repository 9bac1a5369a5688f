"""What runs a recipe: its kernels, or in an installation that lacks those, NumPy."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._call import selecting
from ...._call.function import Function
from ...._call.options import AXIS, OUT
from ...._ir.catalog import FUNCTIONS
from ...._ir.dtypes.table import DTYPES, row_for
from ...._ir.graph import Graph
from ...._ir.ops import GroupOp, Op, Parameter
from ...._ir.recipes import CONSTANT, OPERAND, Recipe, Step, graph_of, op_of

IN_SCIPY = {"sigmoid": "expit"} | {
    name: name for name in ("erf", "erfc", "softmax", "log_softmax", "logsumexp")
}


@functools.lru_cache(4096)
def function_for(recipe: Recipe, is_strict: bool) -> Callable[..., Any]:
    """It takes what `Function` takes after `BY_SLOTS`."""
    graph = graph_of(recipe)
    if selecting.has_group(graph):
        return _compiled(graph, sum(step.op == OPERAND for step in recipe.steps))  # type: ignore[arg-type]
    names = (
        ", ".join(dict.fromkeys(op_of(step).name for step in recipe.steps if step.args)) or "a copy"
    )
    selecting.not_built(f"a group of {names}", is_strict)
    return functools.partial(_on_numpy, recipe)


@functools.cache
def _compiled(graph: Graph, operands: int) -> Function:
    parameters = *(Parameter(f"x{n}") for n in range(operands)), OUT, AXIS
    return Function(GroupOp.of(graph.digest, graph, parameters), is_inner=True)


def _on_numpy(recipe: Recipe, by_slots: object, *values: Any) -> None:
    *operands, space = values
    rank, *words = memoryview(space).cast("q")
    count = (len(words) - 2 * rank) // (rank + 1)
    axes = [words[count + n * (count + 2) :][: count + 2] for n in range(rank)]
    views = iter(
        [
            _view(each, words[n], [(axis[0], axis[2 + n]) for axis in axes])
            for n, each in enumerate(operands)
        ]
    )
    reduced, found = tuple(n for n, axis in enumerate(axes) if axis[1]), list[Any]()
    with np.errstate(all="ignore"):
        for step in recipe.steps:
            args: list[Any] = [None if n is None else found[n] for n in step.args]
            if step.args and op_of(step).reduces:
                args[0] = np.broadcast_to(args[0], [axis[0] for axis in axes])
            found.append(next(views) if step.op == OPERAND else _evaluate(step, args, reduced))
        # A result may be a view of what an earlier one overwrites.
        for result, out in zip([np.array(found[n]) for n, _ in recipe.results], views, strict=True):
            out[...] = result


def _view(operand: Any, offset: int, axes: list[tuple[int, int]]) -> Any:
    if not isinstance(operand, np.ndarray):
        return operand
    shape, strides = (
        [extent if stride else 1 for extent, stride in axes],
        [stride for _, stride in axes],
    )
    return _at(operand.ctypes.data + offset, operand.dtype, shape, strides)


def _at(address: int, dtype: Any, shape: Any, strides: Any) -> Any:
    described = {
        "data": (address, False),
        "typestr": f"V{dtype.itemsize}",
        "shape": (*shape,),
        "strides": (*strides,),
    }
    return np.asarray(type("Memory", (), {"__array_interface__": described})()).view(dtype)


def _looked_up(start: Any, offsets: Any, dtype: Any) -> Any:
    low, high = int(np.min(offsets)), int(np.max(offsets))
    return _at(int(np.ravel(start)[0]) + low, dtype, [high - low + 1], [1])[offsets - low]


def _evaluate(step: Step, args: list[Any], reduced: tuple[int, ...]) -> Any:
    options = dict(step.options)
    if step.op == CONSTANT:
        return options["value"]
    op: Op = op_of(step)
    options |= {"dtype": DTYPES[options["dtype"]].numpy} if "dtype" in options else {}
    if op.name == "look_up":
        return _looked_up(args[0], args[1], options["dtype"])
    if op.name == "look_up_packed":
        (start, offsets), bits = args, row_for("jit", options["dtype"]).bits
        low, high = (_looked_up(start, (offsets + n) >> 3, np.dtype("u1")) for n in (0, bits - 1))
        codes = (low | high.astype(np.uint16) << 8) >> (offsets & 7) & (1 << bits) - 1
        return codes.astype(np.uint8).view(options["dtype"])
    if op.name == "as_if" or (op.name == "astype" and not options.get("saturate")):
        return np.asarray(args[0]).astype(options["dtype"])
    special = sys.modules.get("scipy.special") if op.name in IN_SCIPY else None
    function = getattr(special, IN_SCIPY[op.name]) if special else getattr(np, op.name, None)
    if function is None or isinstance(step.op, Op) or "precision" in options:
        function = Function(op) if isinstance(step.op, Op) else FUNCTIONS[op.name]
    if not op.reduces:
        args = [
            each.default if arg is None else arg for each, arg in zip(op.inputs, args, strict=True)
        ]
        first = min(op.followers, default=len(args))  # NumPy's have other parameters before these
        named = zip(op.inputs[first:], args[first:], strict=True)
        result = function(*args[:first], **{each.name: arg for each, arg in named}, **options)
        return result[step.part] if op.results > 1 else result
    options |= {
        each.name: arg for each, arg in zip(op.inputs[1:], args[1:], strict=True) if arg is not None
    }
    x, keeps = args[0], "keepdims" in op.defaults
    if function.__module__ == "numpy" and "arg" in op.name:  # NumPy's take one axis
        rows = np.moveaxis(x, reduced, range(-len(reduced), 0))
        return np.expand_dims(
            function(rows.reshape(*rows.shape[: x.ndim - len(reduced)], -1), -1), reduced
        )
    result = function(x, axis=reduced, **options, **{"keepdims": True} if keeps else {})
    return result[step.part] if op.results > 1 else result
