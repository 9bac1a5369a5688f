"""Builds a graph from values as promotion sees them, among them Python's weak numbers."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .dtypes.table import DTYPES, DType, row_for
from .graph import LENGTH, Check, Constant, Graph, Input, Node, Ref
from .rules import BOTH, CAST, DIFFER, IS_NEGATIVE, SELECT, Loop, Reducer, Rules

BOOL = DTYPES["bool"]
HELD_AS = {
    bool: DTYPES["int64"],
    int: DTYPES["int64"],
    float: DTYPES["float64"],
    complex: DTYPES["complex128"],
}
"""The dtype of each of Python's numbers in memory."""


class Value(NamedTuple):
    """A node's value, or what becomes one when a dtype is asked of it: an operand, a constant, or a
    choice between two weak values.
    """

    type: Any  # what promotion sees: a dtype, or the type of a Python number
    ref: Ref | None = None
    operand: Input | None = None
    # A constant. Or an integer or bool operand, of which later calls keep the sign and the bit length.
    number: Any = None
    choice: tuple[Ref, "Value", "Value"] | None = None

    @property
    def is_weak(self) -> bool:
        return not isinstance(self.type, np.dtype)


def constant(number: Any) -> Value:
    return Value(number.dtype if isinstance(number, np.generic) else type(number), number=number)


def integer_holder(dtype: DType) -> DType:
    """The dtype that NumPy requires a Python integer to fit. Into a sub-byte one it then wraps."""
    if dtype.kind not in ("int", "uint"):
        return DTYPES["int64"]
    return DTYPES[{"int": "int16", "uint": "uint8"}[dtype.kind]] if dtype.is_narrow else dtype


def own_dtype(op: str, value: Value) -> DType:
    """That of the array that NumPy would make of it."""
    return (
        integer_dtype(value.number or 0) if value.type is int else row_for(op, np.dtype(value.type))
    )


def integer_dtype(number: int) -> DType:
    return DTYPES["int64" if number < 2**63 else "uint64"]


class Builder:
    def __init__(self, name: str) -> None:
        self.name = name
        self.is_wide = False
        """Whether narrow floats stay in float32 from rule to rule."""
        self.guards: list[Value] = []
        """Where any of these is false, an error in the data does not count."""
        self._numbers: dict[Node, int] = {}
        self._nodes: list[Node] = []
        self._checks: list[Check] = []

    def held_as(self, ref: Ref) -> DType:
        return self._nodes[ref.node].dtypes[ref.part]

    def convert(self, value: Value, dtype: DType) -> Ref:
        if value.choice:
            condition, *branches = value.choice
            refs = (self.convert(branch, dtype) for branch in branches)
            return self._add(SELECT, (condition, *refs), dtype)
        if value.ref is not None:
            converted = self._cast(value.ref, dtype)
            if value.type is int and not dtype.part.format and dtype is not BOOL:
                self._refuse_wrapped(value.ref, dtype.compute_dtype)
            return converted
        if value.type is int:
            self._check_range(value.number, dtype)
        if value.operand:
            return self._add(value.operand, (), dtype)
        return self._cast(self._constant(value.number, dtype), dtype)

    def read(self, value: Value, dtype: DType) -> Value:
        """The value, rounded to a dtype and of that dtype."""
        return Value(dtype.numpy, self.convert(value, dtype))

    def apply(self, rules: Rules, loop: Loop, args: Sequence[Value]) -> list[Value]:
        inputs, outputs = loop
        if self.is_wide and not rules.needs_format:
            inputs, outputs = (tuple(map(widened, side)) for side in loop)
        refs = tuple(self.convert(*pair) for pair in zip(args, inputs, strict=True))
        node = self._add(rules, refs, *outputs).node
        return [Value(dtype.numpy, Ref(node, n)) for n, dtype in enumerate(loop.outputs)]

    def reduce(self, reducer: Reducer, value: Value, *others: Value) -> list[Value]:
        """Its states. The others are int64 that do not change along the reduced axes."""
        refs = (
            self.convert(value, reducer.dtype),
            *(self.convert(each, HELD_AS[int]) for each in others),
        )
        node = self._add(reducer, refs, *reducer.states).node
        return [Value(dtype.numpy, Ref(node, n)) for n, dtype in enumerate(reducer.states)]

    def length(self) -> Value:
        return Value(HELD_AS[int].numpy, self._add(LENGTH, (), HELD_AS[int]))

    def refuse(self, condition: Value, error: type[Exception], message: str) -> None:
        ref = self.convert(condition, BOOL)
        for guard in self.guards:
            ref = self._add(BOTH, (ref, self.convert(guard, BOOL)), BOOL)
        self._checks.append(Check(ref, error, message))

    def include(self, graph: Graph, args: Sequence[Value]) -> list[Value]:
        """The outputs of another graph, with these values for its inputs."""
        nodes: list[int] = []
        for action, refs, dtypes in graph.nodes:
            if isinstance(action, Input) and action != LENGTH:
                nodes.append(self.convert(args[action.position], dtypes[0]).node)
            else:
                nodes.append(
                    self._add(action, tuple(Ref(nodes[n], part) for n, part in refs), *dtypes).node
                )
        for (node, part), error, message in graph.checks:
            self.refuse(Value(BOOL.numpy, Ref(nodes[node], part)), error, message)
        return [
            Value(graph.dtype_of(ref).numpy, Ref(nodes[ref.node], ref.part))
            for ref in graph.outputs
        ]

    def finish(self, results: Sequence[Value]) -> Graph:
        outputs = tuple(
            self.convert(each, row_for(self.name, np.dtype(each.type))) for each in results
        )
        return Graph(tuple(self._nodes), outputs, tuple(dict.fromkeys(self._checks)))

    def _add(self, action: Any, args: tuple[Ref, ...], *dtypes: DType) -> Ref:
        node = Node(action, args, dtypes)
        number = self._numbers.setdefault(node, len(self._nodes))
        if number == len(self._nodes):
            self._nodes.append(node)
        return Ref(number)

    def _cast(self, ref: Ref, dtype: DType) -> Ref:
        return ref if self.held_as(ref) is dtype else self._add(CAST, (ref,), dtype)

    def _constant(self, number: Any, wanted: DType) -> Ref:
        """In a dtype that takes no rounding, which here would obey the caller's flush-to-zero mode."""
        if isinstance(number, np.generic | bool):
            scalar = np.asarray(number)
            return self._add(Constant(scalar.tobytes()), (), row_for(self.name, scalar.dtype))
        if type(number) is float or wanted.part.format:
            return self._add(Constant(struct.pack("d", number)), (), HELD_AS[float])
        return self._add(Constant(struct.pack("Q", number % 2**64)), (), integer_dtype(number))

    def _check_range(self, number: int, dtype: DType) -> None:
        is_own = self.is_wide and dtype is not BOOL
        holder = dtype.compute_dtype if is_own else integer_holder(dtype)
        if dtype.part.format:
            if abs(number) < 2**1024 - 2**970:
                return
            problem = "int too large to convert to float"
        elif holder.limits[0] <= number <= holder.limits[1]:
            return
        else:
            shown = number if number.bit_length() < 999 else f"of {number.bit_length()} bits"
            problem = f"Python integer {shown} out of bounds for {holder}"
        raise OverflowError(f"{self.name}: {problem}; pass a wider dtype=, or convert the array")

    def _refuse_wrapped(self, ref: Ref, dtype: DType) -> None:
        """For a Python integer that depends on the data."""
        wide = self.held_as(ref)
        if dtype.bits < wide.bits:
            wrapped = self._add(DIFFER, (ref, self._cast(self._cast(ref, dtype), wide)), BOOL)
        elif dtype is not wide:
            wrapped = self._add(IS_NEGATIVE, (ref,), BOOL)
        else:
            return
        message = f"a Python integer is out of bounds for {dtype}; convert the array"
        self.refuse(Value(BOOL.numpy, wrapped), OverflowError, message)


def widened(dtype: DType) -> DType:
    return dtype.compute_dtype if dtype.part.format else dtype
