"""What a call of an op means for some kinds of arguments.

An op stands in for one of NumPy's functions only after that function, tried on small arrays of the
same kinds, has given results of the same types.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._call.call import Call, as_tuple
from ..._call.function import Function
from ..._call.options import checked_options
from ..._ir.building import Builder
from ..._ir.catalog import OPS
from ..._ir.graph import Redo
from ..._ir.ops import FusedOp, Op
from ..._ir.recipes import OPERAND, Step, values_of
from ..._schedule.groups.nodes import Application, DType, Number
from ..tracer.pending import native
from ..tracer.stops import Mismatch
from .orders import Miniature, order_of

_MOST_AXES = 10
_REDONE = "prod", "nanprod", "multiply.reduce"  # These may need a second, more careful pass.


class ArrayKind(NamedTuple):
    dtype: DType
    ndim: int | None  # It is None for a NumPy scalar.
    char: str  # It tells apart dtypes that are equal, as `long` and `longlong` may be.
    kind: type = np.ndarray


class Option(NamedTuple):
    value: Hashable
    text: str  # It tells 1 from True, also inside a tuple.


Kind: TypeAlias = ArrayKind | Number | Option
Plain: TypeAlias = Callable[..., object]


class Roles(NamedTuple):
    """What each argument is for. It is known by its place among the positional and then the named ones."""

    inputs: tuple[int, ...]
    given: tuple[bool, ...]  # For each of the op's inputs, it says whether the call has one.
    out: int | None
    mask: int | None
    axis: int | None
    options: dict[str, int]


class Signature(NamedTuple):
    how: Application
    dtypes: tuple[DType, ...]
    cost: int
    axis: object
    keepdims: bool | None  # It is None unless the op reduces to fewer elements.
    runs_alone: bool  # The op goes in order, or may refuse its data.
    gives_scalars: bool  # A result without axes is a NumPy scalar.
    gives_operand: bool = False  # NumPy returns its first argument itself.


class _Place(NamedTuple):
    number: int


@functools.lru_cache(4096)
def roles_of(function: Function, are_none: tuple[bool, ...], names: tuple[str, ...]) -> Roles:
    """Raise a TypeError if the op does not take such arguments."""
    op, count = function._op, len(are_none) - len(names)
    places = [None if is_none else _Place(n) for n, is_none in enumerate(are_none)]
    call = function._bound(tuple(places[:count]), dict(zip(names, places[count:], strict=True)))
    out, *others = call.outs
    is_missing = any(each is None and n not in op.optional for n, each in enumerate(call.inputs))
    is_none = [
        name for name, each in call.options.items() if each is None is not op.defaults.get(name)
    ]
    if (
        is_missing
        or is_none
        or any(others)
        or (out and op.results > 1)
        or (call.scope is None and not op.reduces)
    ):
        raise Mismatch(
            f"{is_none[0]}=None" if is_none else "None as an operand or mask, or several outs"
        )
    scope = call.scope.number if type(call.scope) is _Place else None
    return Roles(
        tuple(each.number for each in call.inputs if type(each) is _Place),
        tuple(type(each) is _Place for each in call.inputs),
        out and out.number,
        None if op.reduces else scope,
        scope if op.reduces else None,
        {name: each.number for name, each in call.options.items() if type(each) is _Place},
    )


@functools.lru_cache(4096)
def signature_of(
    function: Function, plain: Plain | None, kinds: tuple[Kind, ...], names: tuple[str, ...]
) -> Signature:
    """Raise a TypeError if the op cannot stand in for the plain function, or that function's own error."""
    if any(isinstance(each, ArrayKind) and (each.ndim or 0) > _MOST_AXES for each in kinds):
        raise Mismatch(f"more than {_MOST_AXES} axes")
    roles = roles_of(function, tuple(each == Option(None, "None") for each in kinds), names)
    if plain is None:
        return _signature(function, roles, kinds, names)
    results = _tried(plain, samples := [*map(_sample, kinds)], names)
    signature = _signature(function, roles, kinds, names)
    if roles.out is not None:
        return signature
    if tuple(each.dtype for each in results) != signature.dtypes:
        raise Mismatch("dtypes for which NumPy's result has another dtype")
    if results[0] is samples[0] and isinstance(samples[0], np.ndarray):
        # `np.True_` is a singleton.
        return signature._replace(gives_operand=True)
    # SciPy gives the reduction of an array without axes one axis.
    is_widened = results[0].ndim > max(
        each.ndim or 0 for each in kinds if isinstance(each, ArrayKind)
    )
    if is_widened or any(
        type(each) is not np.ndarray and not isinstance(each, np.generic) for each in results
    ):
        raise Mismatch("operands for which the result has another type or rank")
    dtypes = tuple(np.dtype(each.dtype.type) for each in results)
    return signature._replace(dtypes=dtypes, gives_scalars=isinstance(results[0], np.generic))


@functools.lru_cache(4096)
def order_from(
    plain: Plain,
    kinds: tuple[Kind, ...],
    names: tuple[str, ...],
    layouts: tuple[Miniature | None, ...],
) -> list[int]:
    """List the axes of NumPy's result from the outermost in."""
    samples = [
        layout.ones(kind.dtype) if layout and isinstance(kind, ArrayKind) else _sample(kind)
        for kind, layout in zip(kinds, layouts, strict=True)
    ]
    return order_of(_tried(plain, samples, names)[0])


def _tried(plain: Plain, samples: list[object], names: tuple[str, ...]) -> tuple[Any, ...]:
    count = len(samples) - len(names)
    named = dict(zip(names, samples[count:], strict=True))
    named |= dict.fromkeys({"ddof", "correction"} & {*named}, 0)  # A larger one would warn.
    with np.errstate(all="ignore"):
        return as_tuple(plain(*samples[:count], **named))


def sample_call(function: Function, kinds: tuple[Kind, ...], names: tuple[str, ...]) -> Call:
    samples, count = [*map(_sample, kinds)], len(kinds) - len(names)
    return function._bound(tuple(samples[:count]), dict(zip(names, samples[count:], strict=True)))


def _sample(kind: Kind) -> object:
    if isinstance(kind, ArrayKind):
        array = np.ones((2,) * (kind.ndim or 0), kind.dtype)
        return array[()] if kind.ndim is None else array.view(kind.kind)
    if isinstance(kind, Number):
        return kind.kind(1.5) if kind.example is None else kind.example
    return kind.value


def _signature(
    function: Function, roles: Roles, kinds: tuple[Kind, ...], names: tuple[str, ...]
) -> Signature:
    op = function._op
    given = {name: _sample(kinds[n]) for name, n in roles.options.items()}
    checked = checked_options(op, op.defaults | given)
    keepdims = checked.pop("keepdims", None)
    options = {
        k: v for k, v in checked.items() if k in given and (k == "dtype" or v != op.defaults[k])
    }
    if unknown := {"order", "copy", "casting"} & {*options}:
        raise Mismatch(f"the keyword {min(unknown)}")
    if "dtype" in options:
        options["dtype"] = native(options["dtype"]).name
    places = dict(zip((n for n, each in enumerate(roles.given) if each), roles.inputs, strict=True))
    if any(getattr(kinds[places[n]], "ndim", 0) for n in op.scalars if n in places):
        raise Mismatch("an array for an argument that must be a number")
    types = tuple(
        native(k.dtype) if isinstance(k := kinds[n], ArrayKind) else k for n in roles.inputs
    )
    how = Application(
        op if isinstance(op, FusedOp) else op.name, tuple(options.items()), roles.given
    )
    dtypes, cost, runs_alone = typed(how, types)
    if roles.out is not None:
        out = kinds[roles.out]
        if not isinstance(out, ArrayKind) or out.ndim is None:
            raise Mismatch("an `out` that is no array")
        runs_alone |= op.reduces or not np.can_cast(dtypes[0], out.dtype, "same_kind")
    if roles.mask is not None and (
        roles.out is None or getattr(kinds[roles.mask], "dtype", None) != np.bool
    ):
        raise Mismatch("where= without out= or a boolean mask")
    if isinstance(op, FusedOp):
        runs_alone |= bool(op.hoisted(tuple(isinstance(each, Number) for each in types)))
    if op.detour is not None:
        runs_alone |= op.reduces or (op.name == "where" and not all(roles.given))
    if roles.axis is not None:
        axis = _sample(kinds[roles.axis])
    else:  # It is None if the call says so, and otherwise the default.
        count = len(kinds) - len(names)
        axis = function._bound((None,) * count, dict.fromkeys(names)).scope if op.reduces else None
    return Signature(
        how, dtypes, cost, axis, keepdims, runs_alone or op.name in _REDONE, op.name != "where"
    )


@functools.lru_cache(4096)
def typed(
    how: Application, types: tuple[DType | Number, ...]
) -> tuple[tuple[DType, ...], int, bool]:
    """Return the results' dtypes, the cost of an element, and whether the op may refuse its data."""
    steps = [Step(OPERAND, (), _operand_options(each)) for each in types]
    places = iter(range(len(types)))
    args = tuple(next(places) if each else None for each in how.given)
    count = (
        how.op.results if isinstance(how.op, Op) else OPS[how.op].results if how.op in OPS else 1
    )
    graph = Builder("jit")
    values = values_of(graph, [*steps, *(Step(how.op, args, how.options, n) for n in range(count))])
    whole = graph.finish(values[len(steps) :])
    cost = sum(2 + getattr(node.action, "cost", 0) for node in whole.nodes if node.args)
    dtypes = tuple(whole.dtype_of(each).numpy for each in whole.outputs)
    return dtypes, cost, any(check.error is not Redo for check in whole.checks)


def _operand_options(kind: DType | Number) -> tuple[tuple[str, object], ...]:
    if isinstance(kind, Number):
        return ("type", f"python {kind.kind.__name__}"), ("is_kept", True), ("number", kind.example)
    return ("type", kind.name), ("is_kept", False)
