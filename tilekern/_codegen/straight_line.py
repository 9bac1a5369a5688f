"""Emits a function without branches directly from its IR.

Most functions of the kernel language are such. Their types follow from their arguments', so they need
neither Numba's inference nor its lowering, which take most of the time to compile a kernel.
"""

from collections.abc import Sequence
from typing import Any

from numba.core import ir

from .values import Code, as_value


def emit(code: Code, block: Any, args: Sequence[Any]) -> Any:
    """Return the function's result. The block has been desugared."""
    known: dict[str, Any] = {}

    def value_of(node: Any) -> Any:
        if isinstance(node, ir.Var):
            return known[node.name]
        if isinstance(node, ir.Arg):
            return args[node.index]
        if isinstance(node, ir.Const | ir.Global | ir.FreeVar):
            return as_value(node.value)
        match node.op:
            case "exhaust_iter" if len(known[node.value.name]) != node.count:
                raise TypeError(f"{node} unpacks the wrong number of values")
            case "cast" | "exhaust_iter":
                return known[node.value.name]
            case "build_tuple":
                return tuple(map(value_of, node.items))
            case "call" if not node.kws:
                rest = value_of(node.vararg) if node.vararg else ()
                result = code.call(value_of(node.func), *map(value_of, node.args), *rest)
                return as_value(result)
        raise TypeError(f"{node} is not part of the kernel language")

    *assignments, returning = block.body
    for each in assignments:
        known[each.target.name] = value_of(each.value)
    return known[returning.value.name]
