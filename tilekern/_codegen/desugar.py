"""Rewrites Numba's IR so that every operator, index, attribute and loop step is a plain call.

Numba's own operators would widen int8 to int64 and float32 to float64. As calls they reach the
emitters instead, like any primitive.
"""

import operator
from typing import Any

from numba.core import ir


def _as_call(node: Any) -> tuple[Any, ...] | None:
    """The function and the arguments that do what a statement or an expression does."""
    if isinstance(node, ir.SetItem):
        return operator.setitem, node.target, node.index, node.value
    if isinstance(node, ir.SetAttr):
        return setattr, node.target, node.attr, node.value
    match node.op if isinstance(node, ir.Expr) else None:
        case "binop":
            return node.fn, node.lhs, node.rhs
        case "inplace_binop":
            return node.immutable_fn, node.lhs, node.rhs
        case "unary":
            return node.fn, node.value
        case "getitem" | "static_getitem":
            return operator.getitem, node.value, node.index
        case "getattr":
            return getattr, node.value, node.attr
        case "getiter":
            return iter, node.value
        case "iternext":
            return next, node.value
        case "pair_first" | "pair_second":
            return operator.getitem, node.value, int(node.op == "pair_second")
    return None


def desugar(function_ir: Any) -> None:
    for block in function_ir.blocks.values():
        statements, block.body = block.body, []
        for statement in statements:
            is_assignment, where = isinstance(statement, ir.Assign), statement.loc
            parts = _as_call(statement.value if is_assignment else statement)
            if parts is None:
                block.append(statement)
                continue
            function, *args = (_variable(block, part, where) for part in parts)
            result = statement.target if is_assignment else block.scope.make_temp(where)
            block.append(ir.Assign(ir.Expr.call(function, args, (), where), result, where))


def _variable(block: Any, part: Any, where: Any) -> Any:
    if isinstance(part, ir.Var):
        return part
    variable = block.scope.make_temp(where)
    block.append(ir.Assign(ir.Global("constant", part, where), variable, where))
    return variable
