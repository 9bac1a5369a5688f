"""The decorators that turn a declaration in `ops/` into a public function."""

import dataclasses
import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._ir import promotion
from .._ir.catalog import OPS
from .._ir.dtypes.table import Group
from .._ir.elementwise import Primitive
from .._ir.ops import Expansion, Op, Parameter
from .._ir.promotion import Promotion
from .._ir.rules import OnBits, Rule, Rules
from . import signatures
from .function import FUNCTIONS, Function
from .options import AXIS, DIM, ELEMENTWISE, KEEPDIMS, OUT, PRECISION

Declaration: TypeAlias = Callable[..., Any]
ByGroup: TypeAlias = Mapping[Group, Rule]


def inputs(names: str) -> tuple[Parameter, ...]:
    return tuple(map(Parameter, map(sys.intern, names.split())))


def public(
    parameters: Sequence[Parameter], positional_only: int, positional: int, **fields: Any
) -> Callable[[Expansion], Any]:
    """Any op. The declaration is its expansion, and has its name and its docstring."""

    def declare(expand: Any) -> Any:
        op = Op(
            name=expand.__name__,
            parameters=tuple(parameters),
            positional_only=positional_only,
            positional=positional,
            **{"expand": expand} | fields,
        )
        OPS[op.name], FUNCTIONS[op.name] = op, Function(op, expand.__doc__)
        return FUNCTIONS[op.name]

    return declare


def elementwise(
    names: str | None,
    on: Group,
    special: ByGroup | None = None,
    *,
    cost: int = 0,
    fast: ByGroup | None = None,
    promote: Promotion | None = None,
    like: np.ufunc | None = None,
    compare: Callable[[Any, Any], Any] | None = None,
    not_negative: tuple[int, str] | None = None,
    scalars: tuple[int, ...] = (),
    **about_rules: Any,
) -> Callable[[Declaration], Any]:
    """A ufunc, promoted as NumPy's of the same name is, or that `like`, or by `promote`.

    The declaration is the rule for `on`, but for the `special` dtypes. One whose parameters are
    `(loop, target)` makes a rule on stored bits instead. With `fast`, the op takes `precision=`, and
    those rules for the dtypes that have one. Its operands have the rule's names, unless there are `names`.
    """

    def declare(rule: Declaration) -> Any:
        name, own = rule.__name__, rule.__code__.co_varnames[: rule.__code__.co_argcount]
        operands, ufunc = inputs(names or " ".join(own)), like or getattr(np, name, None)
        by_group = dict(special or {})
        by_group.setdefault(on, OnBits(rule) if own == ("loop", "target") else rule)
        places = range(len(operands))
        held = tuple(each for count in places for each in itertools.combinations(places, count))
        rules = {"high": Rules(name, by_group, cost, **{"constant_sets": held} | about_rules)}
        if fast:
            rules["fast"] = dataclasses.replace(rules["high"], name=f"{name}_fast", by_group=fast)
        return public(
            (*operands, *ELEMENTWISE, *[PRECISION] * (fast is not None)),
            len(operands),
            len(operands) + 1,
            expand=Primitive(
                name, rules, promote or promotion.like_ufunc(ufunc), compare, not_negative
            ),
            results=ufunc.nout if isinstance(ufunc, np.ufunc) else 1,
            settings=tuple({"precision": each} for each in rules),
            scalars=scalars,
            compares=compare is not None,
        )(rule)

    return declare


# The same, for type checkers.


def unary(*args: Any, **kwargs: Any) -> Callable[[Declaration], signatures.Unary]:
    return elementwise("x", *args, **kwargs)


def binary(
    *args: Any, names: str | None = "x1 x2", **kwargs: Any
) -> Callable[[Declaration], signatures.Binary]:
    return elementwise(names, *args, **kwargs)


def binary_with_precision(
    *args: Any, **kwargs: Any
) -> Callable[[Declaration], signatures.WithPrecision]:
    return elementwise("x1 x2", *args, **kwargs)


def ternary(*args: Any, **kwargs: Any) -> Callable[[Declaration], signatures.Ternary]:
    return elementwise(None, *args, **kwargs)


def arg_reduction(*parts: str) -> Callable[[Expansion], signatures.ArgReduction]:
    """A reduction whose results are each an "index" or a "value"."""
    indices = tuple(n for n, part in enumerate(parts, 1) if part == "index")
    return public(
        (*inputs("x"), AXIS, OUT, KEEPDIMS, DIM), 1, 3, results=len(parts), indices=indices, settings=({}, {"careful": True})
    )
