"""What a fused function computes, as plain data that knows no dtype and no Python bytecode."""

from typing import Any, NamedTuple

import numpy as np

OPERAND, CONSTANT, SELECT = "operand", "constant", "select"
NUMBERS = (bool, int, float)


class Node(NamedTuple):
    """A call of a public op, of one in `unary`, or of one of the three above, on earlier nodes."""

    op: str
    args: tuple[int, ...] = ()
    setting: int = 0  # which of a public op's settings; for an operand, its position
    dtype: str | None = None  # of a typed constant, or that `astype` converts to
    value: Any = None
    guard: int | None = None  # for an op that may refuse its data: the condition that it runs under


class Graph(NamedTuple):
    """The operands come first and the result is last."""

    parameters: tuple[str, ...]
    nodes: tuple[Node, ...]


class Traced(NamedTuple):
    """A value that depends on the operands."""

    node: int


class GraphBuilder:
    def __init__(self, parameters: tuple[str, ...]) -> None:
        self._parameters = parameters
        self._nodes: list[Node] = []
        self._numbers: dict[str, int] = {}  # by repr, which tells 1 from 1.0 and 0.0 from -0.0
        self.operands = [self.add(Node(OPERAND, setting=n)) for n in range(len(parameters))]

    def add(self, node: Node) -> Traced:
        number = self._numbers.setdefault(repr(node), len(self._nodes))
        if number == len(self._nodes):
            self._nodes.append(node)
        return Traced(number)

    def node_of(self, value: Any) -> int:
        if type(value) is Traced:
            return value.node
        dtype = value.dtype.name if isinstance(value, np.generic) else None
        return self.add(Node(CONSTANT, dtype=dtype, value=value.item() if dtype else value)).node

    def call(self, op: str, *values: Any, **fields: Any) -> Traced:
        return self.add(Node(op, tuple(map(self.node_of, values)), **fields))

    def both(self, first: Traced | None, second: Traced | None) -> Traced | None:
        """Of two conditions, where None always holds."""
        return self.call("logical_and", first, second) if first and second else first or second

    def inline(self, graph: Graph, values: list[Any], condition: Traced | None) -> Traced:
        traced = [Traced(self.node_of(value)) for value in values]
        for node in graph.nodes[len(values) :]:
            guard = self.both(condition, None if node.guard is None else traced[node.guard])
            node = node._replace(args=tuple(traced[n].node for n in node.args))
            traced.append(
                self.add(node._replace(guard=guard and guard.node) if node.op == "power" else node)
            )
        return traced[-1]

    def finish(self, result: Any) -> Graph:
        last = Node("result", (self.node_of(result),))
        return Graph(self._parameters, (*self._nodes, last))
