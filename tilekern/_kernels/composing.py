"""From a graph of rules to one function on lanes of stored bits."""

import operator
from typing import Any

from .._ir.dtypes.codecs import PAIRED_BFLOAT16, QUIET_FLOAT32, codec, pick_paired_bfloat16
from .._ir.dtypes.table import DTYPES, DType
from .._ir.graph import Constant, Graph, Input, Node, Ref
from .._ir.rules import OnBits, PerLoop, Rules
from .._language.elements import Vector
from .._language.lanes import Composition, bundle, like
from .._language.target import Target

_BFLOAT16, _FLOAT32 = DTYPES["bfloat16"], DTYPES["float32"]


class Composer:
    """Each value is had as stored bits, as decoded lanes, or both, and converted only on demand."""

    def __init__(self, graph: Graph, constant: tuple[int, ...], lanes: int, target: Target) -> None:
        self._graph, self._lanes, self._target = graph, lanes, target
        self._is_paired = _suits_pairs(graph, constant)
        self._calls: list[tuple[Any, ...]] = []
        self._bits: dict[Ref, int] = {}
        self._decoded: dict[Ref, int] = {}
        self._unrounded: dict[Ref, int] = {}
        for number, node in enumerate(graph.nodes):
            self._add(number, node)

    def function(self) -> Composition:
        """From the inputs to a tuple of the outputs."""
        self._call(bundle, *map(self._bits_of, self._graph.outputs))
        return Composition(self._calls)

    def _add(self, number: int, node: Node) -> None:
        action, ref = node.action, Ref(number)
        if isinstance(action, Rules):
            self._apply(number, node, action)
            return
        if isinstance(action, Constant):
            vector = Composition.Literal(Vector(node.dtypes[0].storage, self._lanes))
            bits = Composition.Literal(int.from_bytes(action.bits, "little", signed=True))
            self._bits[ref] = self._call(like, vector, bits)
        elif isinstance(action, Input):
            self._bits[ref] = action.position
        if self._is_paired and node.dtypes[0] is _FLOAT32:
            self._bits[ref] = self._call(QUIET_FLOAT32, self._bits[ref])

    def _apply(self, number: int, node: Node, rules: Rules) -> None:
        loop = self._graph.loop_of(node)
        rule = rules.find(loop.inputs[0])
        function = rule.make(loop, self._target) if isinstance(rule, PerLoop) else rule
        on_bits = isinstance(rule, OnBits)
        result = self._call(function, *map(self._bits_of if on_bits else self._lanes_of, node.args))
        for part, dtype in enumerate(node.dtypes):
            value, ref = result, Ref(number, part)
            if len(node.dtypes) > 1:
                value = self._call(operator.getitem, result, Composition.Literal(part))
            if on_bits:
                vector = Composition.Literal(Vector(dtype.storage, self._lanes * dtype.parts))
                self._bits[ref] = self._call(like, vector, value)
            else:
                is_rounded = rules.picks or not dtype.is_narrow
                (self._decoded if is_rounded else self._unrounded)[ref] = value

    def _bits_of(self, ref: Ref) -> int:
        if ref not in self._bits:
            dtype = self._graph.dtype_of(ref)
            encode = self._codec(dtype).encode
            if ref in self._decoded and self._is_paired and dtype is _BFLOAT16:
                encode = pick_paired_bfloat16
            self._bits[ref] = self._call(encode, (self._decoded | self._unrounded)[ref])
        return self._bits[ref]

    def _lanes_of(self, ref: Ref) -> int:
        if ref not in self._decoded:
            decode = self._codec(self._graph.dtype_of(ref)).decode
            self._decoded[ref] = self._call(decode, self._bits_of(ref))
        return self._decoded[ref]

    def _codec(self, dtype: DType) -> Any:
        is_paired = self._is_paired and dtype is _BFLOAT16
        return PAIRED_BFLOAT16 if is_paired else codec(dtype, self._target)

    def _call(self, function: Any, *args: Any) -> int:
        self._calls.append((function, *args))
        return len(self._graph.inputs) + len(self._calls) - 1


def _suits_pairs(graph: Graph, constant: tuple[int, ...]) -> bool:
    """Whether only bfloat16 is ever seen in the order of memory, so that decoded lanes may be in any."""
    streamed = [node.dtypes[0] for n, node in enumerate(graph.inputs) if n not in constant]
    for node in graph.nodes:
        inputs, outputs = graph.loop_of(node)
        is_on_bits = isinstance(node.action, Rules) and isinstance(
            node.action.find(inputs[0]), OnBits
        )
        if is_on_bits and _BFLOAT16 in inputs + outputs:
            streamed += inputs + outputs
    return {*streamed, *map(graph.dtype_of, graph.outputs)} == {_BFLOAT16}
