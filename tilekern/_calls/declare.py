"""The decorators that turn a declaration in `ops/` into a public function.

Each function first offers its arguments, untouched, to the compiled entry. Bytes mean that it did
not take them.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._dtypes.table import REALS, DType
from .._kernels.rules import Rule, Rules
from .._planning.calls import ElementwiseOp, ReductionOp
from .._planning.promotion import like_ufunc, scaled_sum
from .._planning.reductions import Output
from .._runtime import programs
from .dispatch import AnyCall, ElementwiseCall, ReductionCall, perform
from .signatures import ArgReduction, Axpy, Binary, Casting, DTypeLike, Operand, Out, Reduced

Function = TypeVar("Function", bound=Callable[..., Any])
Group = frozenset[DType]


class Declared(NamedTuple):
    op: ElementwiseOp | ReductionOp
    function: Callable[..., Any]
    bind: Callable[..., AnyCall]  # from the function's arguments, all given by position


OPS: dict[str, Declared] = {}


def _publish(
    function: Function, declaration: Callable[..., Any], op: Any, bind: Callable[..., AnyCall]
) -> Function:
    function.__name__ = function.__qualname__ = op.name
    function.__doc__, function.__module__ = declaration.__doc__, "tilekern"
    OPS[op.name] = Declared(op, function, bind)
    return function


def binary(
    on: Group, special: Mapping[Group, Rule] | None = None, *, cost: int = 0
) -> Callable[[Callable[..., Any]], Binary]:
    """An op that NumPy has under the rule's name. The rule serves `on`, but for the `special` dtypes."""

    def declare(rule: Callable[..., Any]) -> Binary:
        name = rule.__name__
        rules = Rules(name, {**(special or {}), on: rule}, cost, ((), (0,), (1,)))
        op = ElementwiseOp(name, ("x1", "x2"), rules, like_ufunc(getattr(np, name)))

        def bind(x1: Any, x2: Any, *rest: Any) -> AnyCall:
            return ElementwiseCall(op, (x1, x2), *rest)

        def function(
            x1: Operand,
            x2: Operand,
            /,
            out: Out = None,
            *,
            where: Operand = True,
            casting: Casting = "same_kind",
            dtype: DTypeLike | None = None,
        ) -> Any:
            result = programs.replay(4, x1, x2, out, where, op, casting, dtype)
            if type(result) is bytes:
                return perform(bind(x1, x2, out, where, casting, dtype))
            return result

        return _publish(function, rule, op, bind)

    return declare


def scaled(
    on: Group, special: Mapping[Group, Rule] | None = None
) -> Callable[[Callable[..., Any]], Axpy]:
    """An op of a scalar factor and two arrays, which alone decide the dtype."""

    def declare(rule: Callable[..., Any]) -> Axpy:
        name = rule.__name__
        rules = Rules(name, {**(special or {}), on: rule}, 0, ((0,),))
        op = ElementwiseOp(name, ("alpha", "x", "y"), rules, scaled_sum, scalars=(0,))

        def bind(alpha: Any, x: Any, y: Any, *rest: Any) -> AnyCall:
            return ElementwiseCall(op, (alpha, x, y), *rest)

        def function(
            alpha: Operand,
            x: Operand,
            y: Operand,
            /,
            out: Out = None,
            *,
            where: Operand = True,
            casting: Casting = "same_kind",
            dtype: DTypeLike | None = None,
        ) -> Any:
            result = programs.replay(5, alpha, x, y, out, where, op, casting, dtype)
            if type(result) is bytes:
                return perform(bind(alpha, x, y, out, where, casting, dtype))
            return result

        return _publish(function, rule, op, bind)

    return declare


def arg_reduction(declaration: Callable[[], Output]) -> ArgReduction:
    """A reduction with one result, which the declaration returns."""
    op = ReductionOp(declaration.__name__, (declaration(),), REALS)

    def bind(*args: Any) -> AnyCall:
        return ReductionCall(op, *args)

    def function(
        x: Operand, /, axis: Reduced = None, out: Out = None, *, keepdims: bool = False
    ) -> Any:
        result = programs.replay(2, x, out, op, axis, keepdims)
        if type(result) is bytes:
            return perform(bind(x, axis, out, keepdims))
        return result

    return _publish(function, declaration, op, bind)
