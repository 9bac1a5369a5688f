"""Gives each node of a graph its dtypes, by its op's own rule, for operands of certain types.

A value made only of Python numbers stays weak, as it would in NumPy. Weak operands are held in the
dtype that the function uses them in, so that most mixes of numbers and arrays share one kernel.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._calls.catalog import OPS
from .._dtypes.table import DTYPES, DType, row_for
from .._kernels.rules import Loop
from .._planning.ops import DeclaredOp
from .._planning.promotion import Request, resolve
from .graph import CONSTANT, OPERAND, SELECT, Graph, Node
from .unary import UNARY

_WIDEST = {int: DTYPES["int64"], float: DTYPES["float64"]}
_BOOL = DTYPES["bool"]
# Where these are all that weak values meet in, a float can stand in for an integer.
_ALIKE_ON_FLOATS = {
    *(OPERAND, SELECT, *UNARY, "add", "subtract", "multiply", "divide", "maximum", "minimum"),
    *("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"),
}


class Typed(NamedTuple):
    node: Node
    loop: Loop  # what the arguments are converted to, and the result
    type: Any  # what promotion sees of the result: a dtype, int or float
    varies: bool  # with the operands

    @property
    def dtype(self) -> DType:
        return self.loop.outputs[0]


def declared_op(node: Node) -> DeclaredOp:
    op = OPS[node.op].ops[node.setting]
    assert isinstance(op, DeclaredOp)
    return op


def type_graph(name: str, graph: Graph, types: Sequence[Any]) -> list[Typed]:
    arrays = [each for each in types if isinstance(each, np.dtype)]
    bools_are_integers = arrays and not any(each.name == "bool" for each in arrays)
    types = [
        (int if bools_are_integers else _BOOL.numpy) if each is bool else each for each in types
    ]
    typed = _type_nodes(name, graph, types, None)

    uses = [
        (n, dtype)
        for each in typed
        for n, dtype in zip(each.node.args, each.loop.inputs, strict=True)
        if _is_weak(typed[n].type) and typed[n].varies and not _meets_only_weak(each.node, typed)
    ]
    wanted = {dtype.compute_dtype for _, dtype in uses}
    among_weak = {
        each.node.op for each in typed if each.varies and _meets_only_weak(each.node, typed)
    }
    if (
        len(wanted) == 1
        and min(wanted, key=id).format
        and among_weak <= _ALIKE_ON_FLOATS
        and not _is_weak(typed[-1].type)
    ):
        return _type_nodes(name, graph, types, wanted.pop())
    for n in range(len(types)):  # the narrowest integer use sets the range that is checked
        integers = [dtype.compute_dtype for used, dtype in uses if used == n and not dtype.format]
        if types[n] is int and integers:
            typed[n] = typed[n]._replace(
                loop=Loop((), (min(integers, key=lambda each: each.limits[1]),))
            )
    return typed


def _is_weak(operand_type: Any) -> bool:
    return not isinstance(operand_type, np.dtype)


def _meets_only_weak(node: Node, typed: list[Typed]) -> bool:
    values = node.args[node.op == SELECT :]
    return all(_is_weak(typed[n].type) for n in values) and node.op != "astype"


def _type_nodes(name: str, graph: Graph, types: Sequence[Any], holder: DType | None) -> list[Typed]:
    typed: list[Typed] = []
    for node in graph.nodes:
        varies = node.op == OPERAND or any(typed[n].varies for n in node.args)
        held = {kind: holder if holder and varies else widest for kind, widest in _WIDEST.items()}
        given = [typed[n].type for n in node.args]
        if node.op in (OPERAND, CONSTANT):
            own = types[node.setting] if varies else _constant_type(node)
            loop = Loop((), (held[own] if _is_weak(own) else row_for(name, own),))
        elif _meets_only_weak(node, typed):
            widest, loop = (
                _loop(
                    name, node, [dtypes[each].numpy if _is_weak(each) else each for each in given]
                )
                for dtypes in (_WIDEST, held)
            )
            result = widest.outputs[0]
            own = result.numpy if result is _BOOL else float if result.format else int
        else:
            loop = _exactly_compared(_loop(name, node, given), node, typed)
            own = loop.outputs[0].numpy
        typed.append(Typed(node, loop, own, varies))
    return typed


def _constant_type(node: Node) -> Any:
    if node.dtype or type(node.value) is bool:
        return DTYPES[node.dtype or "bool"].numpy
    return type(node.value)


def _loop(name: str, node: Node, types: list[Any]) -> Loop:
    try:
        if node.op == SELECT:
            first, second = types[1:]
            is_same = not _is_weak(first) and not _is_weak(second) and first.type is second.type
            value = (
                row_for(name, first) if is_same else resolve(np.add, Request(name, types[1:]))[-1]
            )
            return Loop((_BOOL, value, value), (value,))
        if node.op not in UNARY:
            return (
                declared_op(node)
                .choose(Request(node.op, types, dtype=node.dtype and DTYPES[node.dtype].numpy))
                .loop
            )
        ufunc, dtype = UNARY[node.op].ufunc, row_for(name, types[0])
        if ufunc in (None, np.isnan):
            return Loop((dtype,), (_BOOL if ufunc else dtype,))
        result = row_for(name, ufunc.resolve_dtypes((dtype.numpy, None))[-1])
        return Loop((result,), (result,))
    except TypeError:
        names = " and ".join(getattr(each, "__name__", str(each)) for each in types)
        raise TypeError(
            f"{name}: {node.op} does not take {names}; pass operands of other dtypes"
        ) from None


def _exactly_compared(loop: Loop, node: Node, typed: list[Typed]) -> Loop:
    """A Python integer that may lie beyond the other side's dtype is compared in a wider one."""
    if node.op not in OPS or not declared_op(node).compares or loop.inputs[0].format:
        return loop
    low, high = loop.inputs[0].limits
    for n in node.args:
        value = typed[n].node.value
        if typed[n].type is int and (value is None or not low <= value <= high):
            if value is not None and not -(2**63) <= value < 2**64:
                return loop._replace(inputs=(_WIDEST[float],) * 2)
            own = DTYPES["uint64" if value is not None and value >= 2**63 else "int64"]
            other = loop.inputs[0] if loop.inputs[0].bits == 64 else _WIDEST[int]
            return loop._replace(inputs=tuple(own if each == n else other for each in node.args))
    return loop
