"""The public ops, by name. The declarations in `ops/` fill it."""

from typing import Any

from .building import HELD_AS, Builder, Value
from .dtypes.table import row_for
from .ops import CompoundOp, Op

OPS: dict[str, Op] = {}
COMPOUNDS: dict[str, CompoundOp] = {}
ALIASES: dict[str, str] = {}


def by_any_name() -> dict[str, Op]:
    return {**{name: OPS[ALIASES.get(name, name)] for name in OPS | ALIASES}, **COMPOUNDS}


def call(graph: Builder, name: str, *args: Value, **options: Any) -> Value:
    """An op's first result, for an op that is made of others. Python's numbers give another."""
    result = OPS[name](graph, *args, **options)[0]
    dtype = row_for(name, result.type)
    if all(each.is_weak for each in args) and dtype is HELD_AS[float]:
        return Value(float, graph.convert(result, dtype))
    return result
