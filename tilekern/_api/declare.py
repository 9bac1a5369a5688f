"""The decorators that turn a declaration in `ops/` into a public function."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from .._calls.catalog import OPS, Entry
from .._dtypes.table import REALS, Group
from .._interop.routing import route
from .._kernels.rules import OnBits, Rule, Rules
from .._planning import promotion
from .._planning.ops import DeclaredOp, Op, ReductionOp
from .._planning.promotion import Promotion
from .._planning.reductions import Output
from . import functions, signatures

Declaration: TypeAlias = Callable[..., Any]
ByGroup: TypeAlias = Mapping[Group, Rule]
_EITHER_CONSTANT = (), (0,), (1,)


def public_function(make: Callable[..., Any], ops: tuple[Op, ...], doc: str | None) -> Any:
    function = make(route, *ops)
    function.__name__ = function.__qualname__ = ops[0].name
    function.__doc__, function.__module__ = doc, "tilekern"
    if isinstance(ops[0], DeclaredOp):  # positional-only, so their names are only for show
        code, names = function.__code__, ops[0].parameters
        old = code.co_varnames[: len(names)]
        function.__code__ = code.replace(co_varnames=names + code.co_varnames[len(names) :])
        renamed = dict(zip(old, names, strict=True))
        function.__annotations__ = {
            renamed.get(k, k): v for k, v in function.__annotations__.items()
        }
    return function


def _publish(make: Callable[..., Any], declaration: Declaration, *ops: Op) -> Any:
    function = public_function(make, ops, declaration.__doc__)
    OPS[ops[0].name] = function._entry = Entry(ops, make, function)
    return function


def _elementwise(
    declaration: Declaration,
    on: Group,
    special: ByGroup | None,
    cost: int,
    constant_sets: tuple[tuple[int, ...], ...],
    promote: Promotion | None = None,
    **fields: Any,
) -> DeclaredOp:
    name, code = declaration.__name__, declaration.__code__
    parameters = code.co_varnames[: code.co_argcount]
    on_bits = parameters == ("loop", "target")
    by_group = dict(special or {})
    by_group.setdefault(on, OnBits(declaration) if on_bits else declaration)
    return DeclaredOp(
        name=name,
        parameters=("x1", "x2") if on_bits or promote is None else parameters,
        rules=(Rules(name, by_group, cost, constant_sets),),
        promotion=promote or promotion.like_ufunc(getattr(np, name)),
        **fields,
    )


def binary(
    on: Group,
    special: ByGroup | None = None,
    *,
    cost: int = 0,
    result_like: np.ufunc | None = None,
    compares: bool = False,
) -> Callable[[Declaration], signatures.Binary]:
    """An op of two operands, promoted as by NumPy's ufunc of its name unless `result_like` is given.

    The declaration is the rule for `on`, but for the `special` dtypes. One whose parameters are
    `(loop, target)` makes a rule on stored bits instead.
    """

    def declare(rule: Declaration) -> Any:
        promote = promotion.result_like(result_like) if result_like else None
        op = _elementwise(rule, on, special, cost, _EITHER_CONSTANT, promote, compares=compares)
        return _publish(functions.binary, rule, op)

    return declare


def binary_with_precision(
    on: Group, special: ByGroup, *, fast: ByGroup, cost: int, **fields: Any
) -> Callable[[Declaration], signatures.WithPrecision]:
    """Like `binary`. `precision="fast"` takes the `fast` rules, for the dtypes that have one."""

    def declare(rule: Declaration) -> Any:
        op = _elementwise(rule, on, special, cost, _EITHER_CONSTANT, **fields)
        quicker = dataclasses.replace(op.rules[0], name=f"{op.name}_fast", by_group=fast)
        fast_op = dataclasses.replace(op, rules=(quicker, *op.rules))
        return _publish(functions.with_precision, rule, op, fast_op)

    return declare


def scaled(on: Group, special: ByGroup) -> Callable[[Declaration], signatures.Axpy]:
    """An op of a scalar factor and two arrays, which alone decide the dtype."""

    def declare(rule: Declaration) -> Any:
        op = _elementwise(rule, on, special, 0, ((0,), (0, 1)), promotion.scaled_sum, scalars=(0,))
        return _publish(functions.ternary, rule, op)

    return declare


def ternary(on: Group, special: ByGroup) -> Callable[[Declaration], signatures.Ternary]:
    """An op that is promoted as a product and then a sum."""

    def declare(rule: Declaration) -> Any:
        op = _elementwise(rule, on, special, 0, ((), (0,), (1,), (1, 2)), promotion.product_sum)
        return _publish(functions.ternary, rule, op)

    return declare


def conversion(declaration: Callable[[bool], Rules]) -> signatures.Conversion:
    """An op from one dtype to another. The declaration gives the rules for each `saturate`."""
    name, promote = declaration.__name__, promotion.conversion
    ops = (
        DeclaredOp(
            name=name,
            parameters=("x",),
            rules=(declaration(saturate),),
            promotion=promote,
            keeps_byte_order=True,
        )
        for saturate in (False, True)
    )
    return _publish(functions.conversion, declaration, *ops)  # type: ignore[no-any-return]


def merge(declaration: Callable[[bool], Rules]) -> signatures.Merge:
    """An op from two (value, index) pairs to one. The declaration gives the rules for each `skip_nan`."""
    name, promote = declaration.__name__, promotion.values_and_indices
    ops = (
        DeclaredOp(
            name=name,
            parameters=("v0", "i0", "v1", "i1"),
            rules=(declaration(skip_nan),),
            promotion=promote,
            results=2,
            indices=(1, 3, 5),
        )
        for skip_nan in (False, True)
    )
    return _publish(functions.merge, declaration, *ops)  # type: ignore[no-any-return]


def arg_reduction(declaration: Callable[[], tuple[Output, ...]]) -> signatures.ArgReduction:
    """A reduction with the one or two results that the declaration returns."""
    op = ReductionOp(name=declaration.__name__, outputs=declaration(), dtypes=REALS)
    make = functions.reduction if len(op.outputs) == 1 else functions.pair_reduction
    return _publish(make, declaration, op)  # type: ignore[no-any-return]
