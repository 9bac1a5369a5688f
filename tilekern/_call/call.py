"""A call, as one value from the door to the graph."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from .._ir.building import HELD_AS, Value
from .._ir.dtypes.table import row_for
from .._ir.graph import Graph, Input
from .._ir.ops import Op, Options

BY_SLOTS, KNOWN_APART = object(), object()
"""As a function's first argument: the rest are a call's values. See `records.Context`."""


class Called(Protocol):
    """The public function, as far as those who hold a call know it."""

    _op: Op
    _option_names: tuple[str, ...]
    _geometry: Any
    _settings: dict[str, Any]
    _tasks: dict[Any, Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

    def _copy(self, op: Op | None = None, **settings: Any) -> Self: ...

    def _variant(self, **settings: Any) -> Self: ...


class Call(NamedTuple):
    function: Called
    inputs: tuple[Any, ...]
    outs: tuple[Any, ...]
    scope: Any  # `where`, or the `axis` of a reduction
    options: dict[str, Any]

    @classmethod
    def of(cls, function: Called, values: tuple[Any, ...]) -> "Call":
        """From the values in their slots."""
        scope = len(values) - len(function._option_names) - 1
        first_out = scope - function._op.results
        options = dict(zip(function._option_names, values[scope + 1 :], strict=False))
        return cls(function, values[:first_out], values[first_out:scope], values[scope], options)

    @property
    def op(self) -> Op:
        return self.function._op

    @property
    def mask(self) -> Any:
        """None if every element is written."""
        return None if self.scope is True or self.op.reduces else self.scope

    @property
    def operands(self) -> tuple[Any, ...]:
        return *self.inputs, *self.outs, *(() if self.op.reduces else (self.scope,))

    def run(self) -> Any:
        return self.function(BY_SLOTS, *self.inputs, *self.outs, self.scope, *self.options.values())

    def with_operands(self, change: Callable[[Any], Any]) -> "Call":
        """With each one changed, in order. None stays."""
        changed = [each if each is None else change(each) for each in self.operands]
        first_out, stop = len(self.inputs), len(self.inputs) + len(self.outs)
        scope = changed[stop] if len(changed) > stop else self.scope
        return Call(
            self.function, (*changed[:first_out],), (*changed[first_out:stop],), scope, self.options
        )

    # The rest is for a call whose operands are plain.

    @property
    def types(self) -> list[Any]:
        """Of the inputs, as promotion sees them."""
        return [self._type_of(each) for each in self.inputs]

    @property
    def settings(self) -> Options:
        careful = self.function._settings.get("is_careful", False)
        return self.options | {"out": tuple(map(self._type_of, self.outs)), "careful": careful}

    def graph(self) -> Graph:
        args = [self._value(n, each) for n, each in enumerate(self.inputs)]
        mask = None if self.mask is None else self._value(len(self.operands) - 1, self.mask)
        return self.op.graph_of(args, self.settings, mask)

    def _type_of(self, operand: Any) -> Any:
        if operand is None or type(operand) in HELD_AS:
            return operand if operand is None else type(operand)
        row_for(self.op.name, operand.dtype)
        return operand.dtype

    def _value(self, position: int, operand: Any) -> Value:
        number = operand if type(operand) in (int, bool) else None
        return Value(self._type_of(operand), None, Input(position, not np.ndim(operand)), number)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if type(results) is tuple else (results,)


def as_result(results: list[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
