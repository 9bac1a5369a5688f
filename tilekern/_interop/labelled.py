"""xarray's DataArrays and Datasets, aligned and broadcast by name. Their data is called on again."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from .._call.call import Call, as_result, as_tuple
from .._call.errors import reduced_axes
from .._call.operands import is_chunked, refuse_lossy
from .._ir.dtypes.table import DTYPES
from .._ir.ops import Role
from .closeness import all_close

_LABELLED = xr.DataArray, xr.Dataset, xr.Variable
# These leave out a Dataset's text, as xarray's arithmetic reductions do. Their `nan` forms do too.
_NUMERIC_ONLY = (
    *("sum", "prod", "mean", "var", "std", "softmax", "log_softmax", "logsumexp"),
    *("cumsum", "cumprod", "cumulative_sum", "cumulative_prod"),
)


def perform(call: Call) -> Any:
    name = call.op.name
    given = [out for out in call.outs if out is not None]
    for out in given:
        if isinstance(out, xr.DataArray):
            _load(name, out)
    if call.op.reduces_all:
        return all_close(call)
    if call.op.reduces:
        return _reduce_each(call) if isinstance(call.inputs[0], xr.Dataset) else _reduce(call)
    if not all(isinstance(out, xr.DataArray) for out in given):
        raise TypeError(f"{name}: beside a DataArray, out must be one too; or pass x.data")
    arrays = [each for each in call.operands if each is not None]
    for each in arrays:
        if not isinstance(each, _LABELLED) and not is_chunked(each):
            refuse_lossy(name, each)
    options = xr.get_options()
    if not options.get("arithmetic_broadcast", True):
        _refuse_broadcasting(name, arrays)
    join = "exact" if given else options["arithmetic_join"]

    def on_data(*data: Any) -> Any:
        remaining = iter(data[len(given) :])
        return call.with_operands(lambda _: next(remaining)).run()

    results = xr.apply_ufunc(
        on_data,
        *given,  # first, so that their dimensions keep their order
        *arrays,
        output_core_dims=[()] * len(call.outs),
        join=join,
        dataset_join=join,
        dataset_fill_value=np.nan,
        dask="allowed",
    )
    pairs = zip(as_tuple(results), call.outs, strict=True)
    return as_result([new if out is None else out for new, out in pairs])


def _refuse_broadcasting(op: str, operands: list[Any]) -> None:
    """Require the same dimensions in the same order, for each variable of a Dataset separately."""
    datasets = [each for each in operands if isinstance(each, xr.Dataset)]
    others = [each for each in operands if hasattr(type(each), "ndim") and not np.isscalar(each)]
    for key in {key for each in datasets for key in each.data_vars} if datasets else [None]:
        arrays = others + [each[key] for each in datasets if key in each.data_vars]
        dims = {each.dims for each in arrays if isinstance(each, _LABELLED)}
        if len(dims) > 1 or len({each.ndim for each in arrays}) > 1:
            raise ValueError(
                f"{op}: the operands' dimensions differ, and xarray's option arithmetic_broadcast "
                "forbids broadcasting; use xr.broadcast first"
            )


def _load(op: str, out: Any) -> None:
    """An out that is read lazily would hand over a temporary, so it is loaded, as by `out += 1`."""
    if out.chunks is None:
        out.load()
        data = out.data
        if isinstance(data, np.ndarray) and data.size and not np.may_share_memory(data, out.data):
            raise TypeError(
                f"{op}: this out computes its data on demand; pass out.copy(data=out.values)"
            )


def _dims_of(call: Call, x: Any) -> list[Hashable] | None:
    """Those that `dim` names. None if it is not given."""
    dim = call.options["dim"]
    if dim is None:
        return None
    if call.scope is not call.op.named(Role.AXIS)[0].default:
        raise ValueError(f"{call.op.name}: pass axis= or dim=, not both")
    names = list(x.dims if dim is ... else dim if isinstance(dim, list | tuple | set) else [dim])
    if unknown := [each for each in names if each not in x.dims]:
        raise ValueError(
            f"{call.op.name}: {unknown[0]!r} is not among the dimensions {tuple(x.dims)}"
        )
    return names


def _reduce_each(call: Call) -> Any:
    """Reduce each variable of a Dataset. One that is not numeric stays if it lacks the dimensions."""
    data, names = call.inputs[0], _dims_of(call, call.inputs[0])
    if any(out is not None for out in call.outs) or (names is None and call.scope is not None):
        raise ValueError(f"{call.op.name}: a Dataset is reduced by dim=, and into no out")
    names = list(data.dims) if names is None else names
    results: list[dict[Hashable, Any]] = [{} for _ in call.outs]
    for key, x in data.data_vars.items():
        own = [each for each in names if each in x.dims]
        if x.dtype.name in DTYPES and (own or "keepdims" in call.options):
            inputs = (
                x,
                *(each[key] if isinstance(each, xr.Dataset) else each for each in call.inputs[1:]),
            )
            found = as_tuple(
                _reduce(call._replace(inputs=inputs, options=call.options | {"dim": own}))
            )
        elif not own:
            found = (x,) * len(results)
        elif _is_dropped_by_xarray(call.op.name, x):
            continue
        else:
            raise TypeError(
                f"{call.op.name}: the variable {key!r} has dtype {x.dtype}, which is not supported; "
                "leave it out with drop_vars"
            )
        for result, each in zip(results, found, strict=False):
            result[key] = each
    coords = {key: each for key, each in data.coords.items() if set(names).isdisjoint(each.dims)}
    return as_result([xr.Dataset(each, coords, _attrs(call, data)) for each in results])


def _is_dropped_by_xarray(op: str, x: Any) -> bool:
    """xarray drops pandas' dtypes from every reduction, and text and objects from arithmetic ones."""
    if not isinstance(x.dtype, np.dtype):
        return True
    is_number_or_time = x.dtype.kind in "fc" or hasattr(x, "dt")
    return op.removeprefix("nan") in _NUMERIC_ONLY and not is_number_or_time


def _attrs(call: Call, x: Any) -> dict[Any, Any]:
    """What one of xarray's own reductions keeps."""
    sample = xr.Variable((), 0, x.attrs)
    return dict(sample.reduce(lambda data, **_: data, keep_attrs=call.options["keep_attrs"]).attrs)


def _reduce(call: Call) -> Any:
    name, x, options = (
        call.op.name,
        call.inputs[0],
        call.options | {"dim": None, "keep_attrs": None},
    )
    if not isinstance(x, xr.DataArray):
        raise TypeError(
            f"{name}: another operand is a DataArray, but the array is not; pass its .data"
        )
    names = _dims_of(call, x)
    axes = reduced_axes(name, call.scope if names is None else x.get_axis_num(tuple(names)), x.ndim)
    if options.get("skipna", False) is None:
        options["skipna"] = x.dtype.name in DTYPES and DTYPES[x.dtype.name].part.format is not None
    reduced = {x.dims[n] for n in axes}
    dims = [each for each in x.dims if options.get("keepdims", True) or each not in reduced]
    outs = tuple(_data_of(out, dims, x, reduced) for out in call.outs)
    inputs = tuple(_laid_like(each, x) for each in call.inputs)
    inner = Call(call.function, inputs, outs, tuple(axes), options)
    if call.op.detour:  # it takes one axis at a time
        if len(axes) != 1 and (len(outs) > 1 or not axes):
            raise ValueError(f"{name}: name one dimension with dim=")
        for axis in axes[:-1]:
            inner = inner._replace(inputs=(inner._replace(outs=(None,), scope=axis).run(),))
        inner = inner._replace(scope=axes[-1])
    results = as_tuple(inner.run())
    keeps_all = "keepdims" not in options and len(outs) == 1 and results[0].shape == x.shape
    coords = {
        key: each for key, each in x.coords.items() if keeps_all or reduced.isdisjoint(each.dims)
    }
    pairs, attrs = zip(results, call.outs, strict=True), _attrs(call, x)
    return as_result(
        [
            xr.DataArray(new, coords, dims, x.name, attrs) if out is None else out
            for new, out in pairs
        ]
    )


def _laid_like(value: Any, x: Any) -> Any:
    if not isinstance(value, xr.DataArray):
        return value
    xr.align(x, value, join="exact", copy=False)
    return value.variable.set_dims(x.dims).data if value.ndim or value is x else value.data


def _data_of(out: Any, dims: list[Hashable], x: Any, reduced: set[Hashable]) -> Any:
    if not isinstance(out, xr.DataArray):
        return out
    xr.align(x, out, join="exact", copy=False, exclude=reduced)
    return out.transpose(*dims).data
