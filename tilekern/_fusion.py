"""Opens the fused functions that release 0.1.0 pickled. They name three modules that were under this one."""

import sys
from typing import Any, NamedTuple

from ._call.function import Function
from ._fuse.expression import Writer
from ._fuse.hoisting import folded
from ._fuse.op import ExpressionOp, expression_op
from ._ir.dtypes.table import DTYPES
from ._ir.ops import REQUIRED, Parameter

for _name in ("fused", "graph", "op"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]


class Node(NamedTuple):
    op: str
    args: tuple[int, ...]
    setting: int
    dtype: str | None
    value: Any
    guard: int | None


class Graph(NamedTuple):
    parameters: tuple[str, ...]
    nodes: tuple[Node, ...]


def graph_op(
    name: str, graph: Graph, defaults: tuple[Any, ...], source: None, path: str | None
) -> ExpressionOp:
    count = len(graph.parameters)
    writer = Writer(count)
    values: list[Any] = list(writer.operands)
    for op, args, setting, dtype, value, guard in graph.nodes[count:-1]:
        if op == "constant":
            values.append(DTYPES[dtype].numpy.type(value) if dtype else value)
            continue
        options: list[tuple[str, Any]] = [("dtype", dtype)] if dtype else []
        if setting:
            options.append(("saturate", True) if op == "astype" else ("precision", "fast"))
        condition = None if guard is None else values[guard]
        values.append(
            writer.call(op, *(values[n] for n in args), guard=condition, options=tuple(options))
        )
    expression = folded(writer.finish([values[graph.nodes[-1].args[0]]]))
    padded = (REQUIRED,) * (count - len(defaults)) + defaults
    operands = [
        Parameter(own, default=default)
        for own, default in zip(graph.parameters, padded, strict=True)
    ]
    return expression_op(name, expression, operands, 0, count, import_path=path)


def _fused(op: ExpressionOp, doc: str | None) -> Function:
    return Function(op, doc)
