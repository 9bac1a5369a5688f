"""The typed, pure graph that every call becomes. It knows no shape and no layout."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .dtypes.table import DType
from .rules import Loop, Reducer, Rules


class Ref(NamedTuple):
    """One value of a node."""

    node: int
    part: int = 0


class Input(NamedTuple):
    """An operand, converted to the node's dtype."""

    position: int
    is_kept: bool = False  # it never changes along the reduced axes
    offset: int = 0  # The bytes before this number, if the operand is a table of numbers.


LENGTH = Input(-1, True)
"""How many elements are reduced into each result."""


class Constant(NamedTuple):
    bits: bytes


class Node(NamedTuple):
    """Each of its values is rounded to its dtype. All reducers of a graph are over the same axes."""

    action: Input | Constant | Rules | Reducer
    args: tuple[Ref, ...]
    dtypes: tuple[DType, ...]


class Redo(Exception):
    """For a check that finds no error, but data that the op's option `careful` has to see to."""


class Check(NamedTuple):
    """An error in the data, which is raised before any write if its condition holds anywhere."""

    condition: Ref
    error: type[Exception]
    message: str


class Graph(NamedTuple):
    nodes: tuple[Node, ...]  # each after its arguments
    outputs: tuple[Ref, ...]
    checks: tuple[Check, ...] = ()

    def dtype_of(self, ref: Ref) -> DType:
        return self.nodes[ref.node].dtypes[ref.part]

    def loop_of(self, node: Node) -> Loop:
        return Loop(tuple(map(self.dtype_of, node.args)), node.dtypes)

    @property
    def inputs(self) -> list[Node]:
        return [node for node in self.nodes if isinstance(node.action, Input)]

    @property
    def rules(self) -> list[Rules]:
        return [node.action for node in self.nodes if isinstance(node.action, Rules)]

    @property
    def reducers(self) -> list[Reducer]:
        return [node.action for node in self.nodes if isinstance(node.action, Reducer)]

    def needed_for(self, refs: Sequence[Ref], is_given: Callable[[Ref], bool]) -> list[Ref]:
        """The values that `refs` depend on, themselves included, each after its arguments.

        The order follows from the structure alone, so equal computations are equal lists.
        """
        found: dict[Ref, None] = {}
        pending = [(ref, False) for ref in reversed(refs)]
        while pending:
            ref, has_args = pending.pop()
            if has_args or is_given(ref):
                found[ref] = None
            elif ref not in found:
                args = self.nodes[ref.node].args
                pending += [(ref, True), *((arg, False) for arg in reversed(args))]
        return list(found)

    @property
    def digest(self) -> str:
        import hashlib

        nodes = [(getattr(action, "name", action), *rest) for action, *rest in self.nodes]
        return hashlib.sha256(repr((nodes, self.outputs)).encode()).hexdigest()[:24]

    def without_unused(self) -> "Graph":
        """And without its checks."""
        used = sorted({ref.node for ref in self.needed_for(self.outputs, lambda ref: False)})
        numbers = {old: new for new, old in enumerate(used)}

        def renamed(refs: Sequence[Ref]) -> tuple[Ref, ...]:
            return tuple(Ref(numbers[node], part) for node, part in refs)

        nodes = (self.nodes[n]._replace(args=renamed(self.nodes[n].args)) for n in used)
        return Graph(tuple(nodes), renamed(self.outputs))

    def part(
        self, outputs: Sequence[Ref], is_given: Callable[[Ref], bool]
    ) -> tuple["Graph", list[Ref]]:
        """The graph that computes some values from given ones, and what its inputs stand for."""
        nodes: dict[Node, int] = {}
        renamed: dict[Ref, Ref] = {}
        given: list[Ref] = []
        for ref in self.needed_for(outputs, is_given):
            if is_given(ref):
                node, part = Node(Input(len(given)), (), (self.dtype_of(ref),)), 0
                given.append(ref)
            else:
                node, part = self.nodes[ref.node], ref.part
                node = node._replace(args=tuple(renamed[arg] for arg in node.args))
            renamed[ref] = Ref(nodes.setdefault(node, len(nodes)), part)
        return Graph(tuple(nodes), tuple(renamed[ref] for ref in outputs)), given


def single(rules: Rules, loop: Loop) -> Graph:
    """The graph of one rule."""
    count = len(loop.inputs)
    nodes = [Node(Input(n), (), (dtype,)) for n, dtype in enumerate(loop.inputs)]
    nodes.append(Node(rules, tuple(map(Ref, range(count))), loop.outputs))
    return Graph(tuple(nodes), tuple(Ref(count, n) for n in range(len(loop.outputs))))
