"""xarray's DataArrays, aligned and broadcast by name. Their data is called on again."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from ..call import Call, as_result, as_tuple
from ..errors import reduced_axes
from ..operands import refuse_lossy


def perform(call: Call) -> Any:
    name = call.op.name
    given = [out for out in call.outs if out is not None]
    for out in given:
        if isinstance(out, xr.DataArray):
            _load(name, out)
    if call.op.reduces:
        return _reduce(call)
    if not all(isinstance(out, xr.DataArray) for out in given):
        raise TypeError(f"{name}: beside a DataArray, out must be one too; or pass x.data")
    arrays = [each for each in call.operands if each is not None]
    for each in arrays:
        if (
            not isinstance(each, xr.DataArray | xr.Variable)
            and type(each).__module__ != "dask.array.core"
        ):
            refuse_lossy(name, each)

    def on_data(*data: Any) -> Any:
        remaining = iter(data[len(given) :])
        return call.with_operands(lambda _: next(remaining)).run()

    results = xr.apply_ufunc(
        on_data,
        *given,  # first, so that their dimensions keep their order
        *arrays,
        output_core_dims=[()] * len(call.outs),
        join="exact" if given else xr.get_options()["arithmetic_join"],
        dask="allowed",
    )
    pairs = zip(as_tuple(results), call.outs, strict=True)
    return as_result([new if out is None else out for new, out in pairs])


def _load(op: str, out: Any) -> None:
    """An out that is read lazily would hand over a temporary, so it is loaded, as by `out += 1`."""
    if out.chunks is None:
        out.load()
        data = out.data
        if isinstance(data, np.ndarray) and data.size and not np.may_share_memory(data, out.data):
            raise TypeError(
                f"{op}: this out computes its data on demand; pass out.copy(data=out.values)"
            )


def _reduce(call: Call) -> Any:
    name, x, axis, dim = call.op.name, call.inputs[0], call.scope, call.options["dim"]
    if not isinstance(x, xr.DataArray):
        raise TypeError(f"{name}: out is a DataArray, but x is not; pass out.data")
    if dim is not None:
        if axis is not None:
            raise ValueError(f"{name}: pass axis= or dim=, not both")
        names = x.dims if dim is ... else dim if isinstance(dim, list | tuple) else [dim]
        axis = tuple(x.get_axis_num(each) for each in names)
    reduced = {x.dims[n] for n in reduced_axes(name, axis, x.ndim)}
    dims = [each for each in x.dims if call.options["keepdims"] or each not in reduced]
    coords = {key: each for key, each in x.coords.items() if reduced.isdisjoint(each.dims)}
    outs = tuple(_data_of(out, dims, x, reduced) for out in call.outs)
    results = Call(call.function, (x.data,), outs, axis, call.options | {"dim": None}).run()
    pairs = zip(as_tuple(results), call.outs, strict=True)
    return as_result(
        [xr.DataArray(new, coords, dims, x.name) if out is None else out for new, out in pairs]
    )


def _data_of(out: Any, dims: list[Hashable], x: Any, reduced: set[Hashable]) -> Any:
    if not isinstance(out, xr.DataArray):
        return out
    xr.align(x, out, join="exact", copy=False, exclude=reduced)
    return out.transpose(*dims).data
