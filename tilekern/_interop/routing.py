"""Hands a call to the adapter of the first library, in order of rank, that any operand is from."""

import sys
from collections.abc import Sequence
from typing import Any

from .._calls.bound import bind
from .._calls.dispatch import perform
from .._planning.ops import Op
from .arguments import arrays_in, map_arrays


def route(op: Op, *arguments: Any) -> Any:
    """The arguments are those of `bind`."""
    arrays = arrays_in(op, arguments)
    if _any_is("xarray", "DataArray", arrays):
        from . import labelled

        return labelled.call(route, op, arguments)
    if _any_is("dask.array", "Array", arrays):
        from . import chunked

        return chunked.call(op, on_numpy(op, arguments))
    if _any_is("torch", "Tensor", arrays):
        from . import tensors

        return tensors.call(op, arguments)
    return perform(bind(op, *arguments))


def on_numpy(op: Op, arguments: Sequence[Any]) -> Sequence[Any]:
    """The arguments with views in place of tensors, for a call that is only looked at."""
    if not _any_is("torch", "Tensor", arrays_in(op, arguments)):
        return arguments
    from . import tensors

    return map_arrays(op, arguments, lambda each: tensors.as_numpy(op.name, each))


def _any_is(module: str, name: str, arrays: list[Any]) -> bool:
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and any(isinstance(each, kind) for each in arrays)
