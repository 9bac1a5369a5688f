"""What a call of an op means for some kinds of arguments. It is worked out once, and checked against
what the plain function does with small arrays of those kinds.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...._call.function import Function
from ...._call.options import checked_options
from ...._ir.building import HELD_AS, Builder
from ...._ir.catalog import OPS
from ...._ir.graph import Redo
from ...._ir.ops import FusedOp, Op
from ...._ir.recipes import OPERAND, Step, values_of
from ..tape import ARRAYS
from .pending import native, number_type
from .stand_ins import Lazy

_SMALL_INTEGER, _MOST_AXES = 64, 10
_REDONE = "prod", "nanprod", "multiply.reduce"


class Signature(NamedTuple):
    """Arguments are known by their places, among the positional ones and then the named."""

    op: Any  # its name, or a fused function's op
    inputs: tuple[int, ...]
    given: tuple[bool, ...]  # for each of the op's inputs
    options: tuple[tuple[str, Any], ...]
    out: int | None
    mask: int | None
    axis: Any
    keepdims: bool | None  # None if it is no reduction, or has a result for each element
    reduces: bool
    dtypes: tuple[Any, ...]
    cost: int
    runs_alone: bool  # it goes in order, or may refuse its data


class _Array(NamedTuple):
    dtype: Any
    ndim: int | None  # None for a NumPy scalar


class _Place(NamedTuple):
    number: int


def kind_of(value: Any) -> Any:
    """Equal for arguments that a call treats alike."""
    kind = type(value)
    if kind is Lazy:
        return _Array(value.dtype, None if value.is_scalar else len(value.shape))
    if kind in ARRAYS:
        return _Array(value.dtype, value.ndim)
    if kind is float or kind is complex:
        return kind, 1.5
    if kind is int and abs(value) > _SMALL_INTEGER:
        return number_type(value)
    if isinstance(value, np.generic):
        return _Array(value.dtype, None)
    return kind, tuple(map(kind_of, value)) if kind is tuple else value


def _sample(kind: Any) -> Any:
    if type(kind) is _Array:
        return np.ones((2,) * (kind.ndim or 0), kind.dtype)[() if kind.ndim is None else ...]
    return (
        tuple(map(_sample, kind[1]))
        if kind[0] is tuple
        else kind[0](kind[1])
        if kind[0] is complex
        else kind[1]
    )


@functools.lru_cache(4096)
def signature_of(
    function: Function,
    plain: Callable[..., Any] | None,
    kinds: tuple[Any, ...],
    names: tuple[str, ...],
) -> Signature | None:
    """None where the op cannot stand in for the plain function. Without one it stands for itself."""
    try:
        if any(type(each) is _Array and (each.ndim or 0) > _MOST_AXES for each in kinds):
            return None
        signature = _signature(function, kinds, names)
        if plain is None:
            return signature
        samples = [_sample(each) for each in kinds]
        named = dict(zip(names, samples[len(samples) - len(names) :], strict=True))
        named |= dict.fromkeys({"ddof", "correction"} & {*named}, 0)  # more would warn
        with np.errstate(all="ignore"):
            results = plain(*samples[: len(samples) - len(names)], **named)
        dtypes = tuple(each.dtype for each in (results if type(results) is tuple else [results]))
        return signature if signature.out is not None or dtypes == signature.dtypes else None
    except (TypeError, ValueError, OverflowError, AttributeError, Warning):
        return None


def _signature(function: Function, kinds: tuple[Any, ...], names: tuple[str, ...]) -> Signature:
    op, count = function._op, len(kinds) - len(names)
    places = [None if each == (type(None), None) else _Place(n) for n, each in enumerate(kinds)]
    call = function._bound(tuple(places[:count]), dict(zip(names, places[count:], strict=True)))

    def option(value: Any) -> Any:
        if type(value) is not _Place:
            return value
        kind = kinds[value.number]
        if (
            type(kind) is _Array
            or kind[0] in (float, complex)
            or (kind[0] is int and abs(kind[1]) > _SMALL_INTEGER)
        ):
            raise TypeError
        if kind[0] is tuple and not all(each[0] is int for each in kind[1]):
            raise TypeError
        return _sample(kind)

    options = checked_options(op, {name: option(value) for name, value in call.options.items()})
    keepdims, (out, *more_outs) = options.pop("keepdims", None), call.outs
    named = [name for name in options if type(call.options[name]) is _Place]
    options = {
        name: options[name]
        for name in named
        if name == "dtype" or options[name] != op.defaults[name]
    }
    if {"order", "copy", "casting"} & {*options} or any(more_outs) or (out and op.results > 1):
        raise TypeError
    if "dtype" in options:
        options["dtype"] = native(options["dtype"]).name
    inputs = [each.number for each in call.inputs if type(each) is _Place]
    given = tuple(type(each) is _Place for each in call.inputs)
    if any(each is None and n not in op.optional for n, each in enumerate(call.inputs)):
        raise TypeError
    if any(given[n] and getattr(kinds[call.inputs[n].number], "ndim", 0) for n in op.scalars):
        raise TypeError
    types = tuple(_type_of(kinds[n]) for n in inputs)
    name = op if isinstance(op, FusedOp) else op.name
    dtypes, cost, may_refuse = typed(name, given, tuple(options.items()), types)
    mask = call.mask.number if call.mask else None
    if out is not None and (
        op.reduces or not np.can_cast(dtypes[0], kinds[out.number].dtype, "same_kind")
    ):
        may_refuse = True
    if mask is not None and (
        out is None or kinds[mask] != _Array(np.dtype(bool), getattr(kinds[mask], "ndim", 0))
    ):
        raise TypeError
    is_hoisted = isinstance(op, FusedOp) and op.hoisted(
        tuple(type(each) is tuple for each in types)
    )
    has_detour = op.detour is not None and (
        op.reduces or (not all(given[:3]) and op.name == "where")
    )
    runs_alone = bool(may_refuse or is_hoisted or has_detour or op.name in _REDONE)
    axis = option(call.scope) if op.reduces else None
    place = None if out is None else out.number
    return Signature(
        name,
        (*inputs,),
        given,
        (*options.items(),),
        place,
        mask,
        axis,
        keepdims,
        op.reduces,
        dtypes,
        cost,
        runs_alone,
    )


def _type_of(kind: Any) -> Any:
    if type(kind) is _Array:
        return native(kind.dtype)
    if kind[0] not in HELD_AS:
        raise TypeError
    return number_type(_sample(kind))


@functools.lru_cache(4096)
def typed(
    op: Any, given: tuple[bool, ...], options: tuple[Any, ...], types: tuple[Any, ...]
) -> tuple[tuple[Any, ...], int, bool]:
    """The results' dtypes, the cost of an element, and whether the op may refuse its data."""
    steps = [Step(OPERAND, (), _operand_options(each)) for each in types]
    places = iter(range(len(types)))
    args = tuple(next(places) if each else None for each in given)
    results = op.results if isinstance(op, Op) else OPS[op].results if op in OPS else 1
    graph = Builder("jit")
    values = values_of(graph, [*steps, *(Step(op, args, options, part) for part in range(results))])
    whole = graph.finish(values[len(steps) :])
    cost = sum(2 + getattr(node.action, "cost", 0) for node in whole.nodes if node.args)
    dtypes = tuple(whole.dtype_of(each).numpy for each in whole.outputs)
    return dtypes, cost, any(check.error is not Redo for check in whole.checks)


def _operand_options(kind: Any) -> tuple[tuple[str, Any], ...]:
    if isinstance(kind, np.dtype):
        return ("type", kind.name), ("is_kept", False)
    return (
        ("type", f"python {kind[0].__name__}"),
        ("is_kept", True),
        *(("number", each) for each in kind[1:]),
    )
