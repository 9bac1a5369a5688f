"""An expression as an op."""

import contextlib
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from .._call.options import ELEMENTWISE
from .._ir.building import Value, widened
from .._ir.dtypes.table import DType
from .._ir.graph import Graph, Input
from .._ir.ops import FusedOp, Op, Parameter
from .._runtime.compiled.records import MAX_OPERANDS
from .expression import Expression

_MOST_TRAILING_NUMBERS = 3  # that a build has a kernel of its own for


class ExpressionOp(FusedOp, kw_only=True):
    expression: Expression
    is_hoisted: bool = False

    def hoisted(self, are_numbers: tuple[bool, ...]) -> tuple[Callable[..., list[Any]], Op] | None:
        from .hoisting import hoist

        found = any(are_numbers) and not self.is_hoisted and hoist(self.expression, are_numbers)
        if not found:
            return None
        derive, rest = found
        if rest.operands + self.results + len(ELEMENTWISE) > MAX_OPERANDS:
            raise TypeError(
                f"{self.name}: it derives too many numbers from its operands; split it in two"
            )
        inner = expression_op(
            self.name, rest, [Parameter(f"x{n}") for n in range(rest.operands)], 0, 0
        )
        return derive, inner.replace(digest=self.digest, is_hoisted=True)

    def variant_graphs(self, dtypes: set[DType]) -> tuple[list[Graph], Graph]:
        from .variants import whole_graph

        count = len(self.inputs)
        trailing = [range(count - n, count) for n in range(min(count, _MOST_TRAILING_NUMBERS + 1))]
        typical = []
        for dtype in sorted(dtypes | {*map(widened, dtypes)}, key=str):
            for numbers in (
                (*trailing, *[range(1)] * (count > 1)) if dtype in dtypes else [range(0)]
            ):
                with contextlib.suppress(TypeError, OverflowError):
                    typical.append(self._graph_for(dtype, numbers))
        return typical, whole_graph(self.name, self.expression, dtypes)

    def _graph_for(self, dtype: DType, numbers: range) -> Graph:
        sample = 0.75 if dtype.format else 2
        operands = [sample if n in numbers else None for n in range(len(self.inputs))]
        derive, op = self.hoisted(tuple(each is not None for each in operands)) or (
            lambda *_: [],
            self,
        )
        args = [
            Value(dtype.numpy, operand=Input(n))
            if each is None
            else Value(
                type(each), operand=Input(n, True), number=each if type(each) is int else None
            )
            for n, each in enumerate([*operands, *derive(*operands)])
        ]
        return op.graph_of(args, {})


def expression_op(
    name: str,
    expression: Expression,
    operands: Sequence[Parameter],
    positional_only: int,
    positional: int,
    **fields: Any,
) -> ExpressionOp:
    """`out` follows the positional operands. One that has a keyword's name gets an underscore."""
    import hashlib

    from .lowering import expand

    taken = {each.name for each in ELEMENTWISE}
    named = [
        each._replace(name=sys.intern(each.name + "_" * (each.name in taken))) for each in operands
    ]
    described = [step.identity for step in expression.steps], expression.results
    return ExpressionOp(
        name=name,
        parameters=(*named[:positional], ELEMENTWISE[0], *named[positional:], *ELEMENTWISE[1:]),
        positional_only=positional_only,
        positional=positional + 1,
        expand=functools.partial(expand, expression),
        results=len(expression.results),
        digest=hashlib.sha256(repr(described).encode()).hexdigest()[:24],
        expression=expression,
        **fields,
    )
