"""Finds the arrays among the arguments of `bind`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from .._planning.ops import Op, ReductionOp

Route: TypeAlias = Callable[..., Any]


def map_arrays(op: Op, arguments: Sequence[Any], change: Callable[[Any], Any]) -> list[Any]:
    """The arguments with each input, out and mask changed, in that order."""

    def outs(out: Any) -> Any:
        return tuple(map(outs, out)) if type(out) is tuple else out if out is None else change(out)

    if isinstance(op, ReductionOp):
        x, axis, out, *options = arguments
        return [change(x), axis, outs(out), *options]
    inputs, out, *options = arguments
    return [tuple(map(change, inputs)), outs(out), *map(change, options[:1]), *options[1:]]


def arrays_in(op: Op, arguments: Sequence[Any]) -> list[Any]:
    found: list[Any] = []
    map_arrays(op, arguments, found.append)
    return found


def outs_in(op: Op, arguments: Sequence[Any]) -> tuple[Any, ...]:
    """One for each result, unless the caller gave a wrong number."""
    out = arguments[2 if isinstance(op, ReductionOp) else 1]
    count = len(op.outputs) if isinstance(op, ReductionOp) else getattr(op, "results", 1)
    return out if type(out) is tuple else (None,) * count if out is None else (out,)


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if type(results) is tuple else (results,)


def as_result(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
