"""xarray's DataArrays, aligned and broadcast by name. Their data is routed again."""

from collections.abc import Hashable, Sequence
from typing import Any

import xarray as xr

from .._calls.operands import as_axis, refuse_lossy
from .._planning.calls import reduced_axes
from .._planning.ops import Op, ReductionOp
from .arguments import Route, arrays_in, as_result, as_tuple, map_arrays, outs_in


def call(route: Route, op: Op, arguments: Sequence[Any]) -> Any:
    if isinstance(op, ReductionOp):
        return _reduce(route, op, arguments)
    arrays, outs = arrays_in(op, arguments), outs_in(op, arguments)
    given = [out for out in outs if out is not None]
    if not all(isinstance(out, xr.DataArray) for out in given):
        raise TypeError(f"{op.name}: beside a DataArray, out must be one too; or pass x.data")
    for each in arrays:
        if (
            not isinstance(each, xr.DataArray | xr.Variable)
            and type(each).__module__ != "dask.array.core"
        ):
            refuse_lossy(op.name, each)

    def on_data(*data: Any) -> Any:
        remaining = iter(data[len(given) :])
        return route(op, *map_arrays(op, arguments, lambda _: next(remaining)))

    results = xr.apply_ufunc(
        on_data,
        *given,  # first, so that their dimensions keep their order
        *arrays,
        output_core_dims=[()] * len(outs),
        join="exact" if given else xr.get_options()["arithmetic_join"],
        dask="allowed",
    )
    pairs = zip(as_tuple(results), outs, strict=True)
    return as_result([new if out is None else out for new, out in pairs])


def _reduce(route: Route, op: ReductionOp, arguments: Sequence[Any]) -> Any:
    x, axis, _, keepdims, dim = arguments
    outs = outs_in(op, arguments)
    if not isinstance(x, xr.DataArray):
        raise TypeError(f"{op.name}: out is a DataArray, but x is not; pass out.data")
    if dim is not None:
        if axis is not None:
            raise ValueError(f"{op.name}: pass axis= or dim=, not both")
        names = x.dims if dim is ... else dim if isinstance(dim, list | tuple) else [dim]
        axis = tuple(x.get_axis_num(name) for name in names)
    reduced = {x.dims[n] for n in reduced_axes(op.name, as_axis(op.name, axis), x.ndim)}
    dims = [name for name in x.dims if keepdims or name not in reduced]
    coords = {name: each for name, each in x.coords.items() if reduced.isdisjoint(each.dims)}
    data = tuple(_data_of(out, dims, x, reduced) for out in outs)
    pairs = zip(as_tuple(route(op, x.data, axis, data, keepdims, None)), outs, strict=True)
    return as_result(
        [xr.DataArray(new, coords, dims, x.name) if out is None else out for new, out in pairs]
    )


def _data_of(out: Any, dims: list[Hashable], x: Any, reduced: set[Hashable]) -> Any:
    if not isinstance(out, xr.DataArray):
        return out
    xr.align(x, out, join="exact", copy=False, exclude=reduced)
    return out.transpose(*dims).data
