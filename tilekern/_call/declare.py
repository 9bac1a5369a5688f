"""The decorators that turn a declaration in `ops/` into a public function."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, overload

import numpy as np

from .._ir import promotion
from .._ir.catalog import FUNCTIONS, OPS
from .._ir.dtypes.table import FLOATS, NARROW_FLOATS, Group
from .._ir.elementwise import Primitive
from .._ir.ops import Expansion, Op, Parameter, Role
from .._ir.promotion import Promotion
from .._ir.rules import OnBits, Rule, Rules
from .function import Function
from .options import AXIS, ELEMENTWISE, KEEPDIMS, LABELLED, OUT, PRECISION, REDUCING

if TYPE_CHECKING:
    from . import signatures
    from .signatures import Array, Number, Pair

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
        OPS.so_far[op.name], FUNCTIONS.so_far[op.name] = op, Function(op, expand.__doc__)
        return FUNCTIONS.so_far[op.name]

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
        operands, ufunc = inputs(names or " ".join(own)), like or vars(np).get(name, np.positive)
        by_group = dict(special or {})
        by_group.setdefault(on, OnBits(rule) if own == ("loop", "target") else rule)
        places = range(len(operands))
        held = tuple(each for count in places for each in itertools.combinations(places, count))
        rules = {
            "high": Rules(name, by_group, cost, **dict[str, Any](constant_sets=held) | about_rules)
        }
        if fast:
            rules["fast"] = rules["high"].replace(name=f"{name}_fast", by_group=fast)
        return public(
            (*operands, *ELEMENTWISE, *[PRECISION] * (fast is not None)),
            len(operands),
            len(operands) + 1,
            expand=Primitive(
                name, rules, promote or promotion.like_ufunc(ufunc), compare, not_negative
            ),
            results=ufunc.nout,
            settings=tuple({"precision": each} for each in rules),
            scalars=scalars,
            compares=compare is not None,
        )(rule)

    return declare


# The same, for type checkers.


def unary(*args: Any, **kwargs: Any) -> Callable[[Declaration], signatures.Unary[Array]]:
    return elementwise("x", *args, **kwargs)


def unary_pair(*args: Any, **kwargs: Any) -> Callable[[Declaration], signatures.Unary[Pair]]:
    return elementwise("x", *args, **kwargs)


def binary_pair(*args: Any, **kwargs: Any) -> Callable[[Declaration], signatures.Binary[Pair]]:
    return elementwise("x1 x2", *args, **kwargs)


def array_op(*args: Any, **kwargs: Any) -> Callable[[Expansion], signatures.General[Array]]:
    return public(*args, **kwargs)


def inexact(
    cost: int,
    fast: Rule | None = None,
    special: ByGroup | None = None,
    like: np.ufunc | None = None,
) -> Callable[[Declaration], signatures.UnaryWithPrecision]:
    """A function of one float. Narrow floats round away what the `fast` rule loses, and always take it."""
    quick = {NARROW_FLOATS: fast} if fast else {}
    by_group = {**quick, **(special or {})}
    return elementwise(
        "x", FLOATS, by_group, cost=cost, fast={FLOATS: fast} if fast else {}, like=like
    )


def binary(
    *args: Any, names: str | None = "x1 x2", **kwargs: Any
) -> Callable[[Declaration], signatures.Binary[Array]]:
    return elementwise(names, *args, **kwargs)


def binary_with_precision(
    *args: Any, **kwargs: Any
) -> Callable[[Declaration], signatures.WithPrecision]:
    return elementwise("x1 x2", *args, **kwargs)


def ternary(*args: Any, **kwargs: Any) -> Callable[[Declaration], signatures.Ternary]:
    return elementwise(None, *args, **kwargs)


@overload
def arg_reduction(
    part: str, /, *, extra: Sequence[Parameter] = ()
) -> Callable[[Expansion], signatures.ArgReduction[Array, np.intp]]: ...
@overload
def arg_reduction(
    first: str, second: str, /
) -> Callable[[Expansion], signatures.ArgReduction[Pair, tuple[Number, np.intp]]]: ...
def arg_reduction(*parts: str, extra: Sequence[Parameter] = ()) -> Callable[[Expansion], Any]:
    """A reduction whose results are each an "index" or a "value". The extra inputs are indices."""
    first = 1 + len(extra)
    indices = (*range(1, first), *(n for n, part in enumerate(parts, first) if part == "index"))
    return public(
        (*inputs("x"), AXIS, OUT, KEEPDIMS, *extra, *LABELLED),
        1,
        3,
        results=len(parts),
        indices=indices,
        settings=({}, {"skipna": True}),
        **dict.fromkeys(("optional", "scalars"), tuple(range(1, first))),
    )


def reduction(
    names: str, *own: Parameter, **fields: Any
) -> Callable[[Expansion], signatures.Reduction[Array, Number]]:
    """From its parameters, as Python would have them: "a axis out * where"."""
    words = names.split()
    known = {each.name: each for each in (*REDUCING, *own)}
    parameters = [known.get(each) or inputs(each)[0] for each in words if each not in "/*"]
    operands = [each.name for each in parameters if each.role is Role.INPUT]

    def among(*wanted: str) -> tuple[int, ...]:
        return tuple(n for n, name in enumerate(operands) if name in wanted)

    defaults = {
        "optional": among("initial", "mean"),
        "scalars": among("initial", "ddof"),
        "followers": among("initial", "ddof", "mean"),
        "masks": among("where"),
        "is_led": True,
        "of_nothing": 0,
        "settings": ({}, {"skipna": True}),
    }
    skips = any("skipna" in each for each in fields.get("settings", defaults["settings"]))
    positional = (
        [each for each in words if each != "/"].index("*") if "*" in words else len(parameters)
    )
    return public(
        (*parameters, *(LABELLED if skips else LABELLED[::2])),
        int("/" in words),
        positional,
        **defaults | fields,
    )


def truth_reduction(
    *args: Any, **kwargs: Any
) -> Callable[[Expansion], signatures.Reduction[Array, np.bool]]:
    return reduction(*args, **kwargs)  # type: ignore[return-value]


def scan(*args: Any, **kwargs: Any) -> Callable[[Expansion], signatures.Reduction[Array, Array]]:
    """A reduction that has a result for each element."""
    return reduction(*args, **kwargs)  # type: ignore[return-value]
