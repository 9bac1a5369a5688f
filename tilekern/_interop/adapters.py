"""Chooses the adapter for a call that has operands from xarray, Dask or PyTorch."""

from collections.abc import Callable
from typing import Any

from .._call.call import Call
from .._call.operands import is_chunked, is_instance, is_tensor


def adapter_for(call: Call) -> Callable[..., Any] | None:
    """Return the adapter of the first of those libraries, in that order, that any operand is from."""
    function, operands = call.function, call.operands
    if "dry_run" not in function._settings:
        if any(map(_is_labelled, operands)):
            from . import labelled

            return lambda *values: labelled.perform(Call.of(function, values))
        if any(map(is_chunked, operands)):
            from . import chunked

            return lambda *values: chunked.perform(Call.of(function, values))
    if any(map(is_tensor, operands)):
        from . import tensors

        return tensors.adapter(call)
    return None


def _is_labelled(value: Any) -> bool:
    return is_instance(value, "xarray", "DataArray") or is_instance(value, "xarray", "Dataset")
