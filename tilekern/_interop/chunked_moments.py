"""Variances of Dask arrays in one pass. In two, every chunk would wait in memory for the mean.

Each chunk gives its count, its mean and its sum of squares about that. They merge by the formula of
Chan, Golub and LeVeque, in which nothing cancels.
"""

import functools
import math
from typing import Any

import dask.array as da
import numpy as np

from .._call.call import Call
from .._call.errors import reduced_axes
from .._ir.catalog import FUNCTIONS
from .._ir.dtypes.table import row_for
from .chunks import checked

NAMES = "var", "std", "nanvar", "nanstd"
# The mean is a pair, so that the distance between two close ones keeps its digits.
_STATE = np.dtype([(name, "f8") for name in ("count", "mean", "rest", "squares")])


def _do(name: str, *args: Any, **options: Any) -> Any:
    return np.asarray(FUNCTIONS[name]._variant(is_serial=True)(*args, **options))


def suits(call: Call) -> bool:
    """The rarer keywords go the general way."""
    if call.op.name not in NAMES:
        return False
    x, ddof, where, mean = call.inputs
    is_plain = (
        where is True
        and mean is None
        and call.options["dtype"] is None
        and not isinstance(ddof, da.Array)
    )
    return (
        is_plain and x.size > 0 and x.ndim > 0 and row_for(call.op.name, x.dtype).kind != "complex"
    )


def perform(call: Call) -> Any:
    (x, ddof, *_), name = call.inputs, call.op.name
    axes = tuple(reduced_axes(name, call.scope, x.ndim))
    dtype = call._replace(inputs=(np.ones((1,) * x.ndim, x.dtype), *call.inputs[1:])).run().dtype
    skips_nan = (
        bool(name.startswith("nan") or call.options["skipna"])
        and row_for(name, x.dtype).kind == "float"
    )
    states = da.reduction(
        x,
        functools.partial(_in_chunk, name, x.dtype.name, skips_nan),
        _merge,
        axes,
        keepdims=True,
        dtype=_STATE,
        meta=np.empty((0,) * x.ndim, _STATE),
        name=name,
    )
    finish = functools.partial(_finish, float(ddof), skips_nan, name.endswith("std"), dtype.name)
    result = states.map_blocks(finish, meta=np.empty((0,) * x.ndim, dtype))
    return result if call.options["keepdims"] else result.squeeze(axes)


def _in_chunk(
    name: str, declared: str, skips_nan: bool, chunk: Any, axis: tuple[int, ...], **dask: Any
) -> Any:
    state = np.zeros([1 if n in axis else each for n, each in enumerate(chunk.shape)], _STATE)
    if dask.get("computing_meta") or not chunk.size:
        return state
    x, over = checked(name, chunk, declared), {"axis": axis, "keepdims": True}
    state["mean"] = mean = _do("nanmean" if skips_nan else "mean", x, dtype="f8", **over)
    gaps = _do("subtract", x, mean)
    is_number = _do("equal", x, x) if skips_nan else True
    state["count"] = (
        _do("sum", is_number, **over) if skips_nan else math.prod(x.shape[n] for n in axis)
    )
    state["rest"] = _do("mean", gaps, where=is_number, **over)
    gaps = _do("square", _do("subtract", gaps, state["rest"], gaps), gaps)
    state["squares"] = _do("sum", gaps, where=is_number, **over)
    return state


def _merge(parts: Any, axis: tuple[int, ...], **dask: Any) -> Any:
    state = np.zeros([1 if n in axis else each for n, each in enumerate(parts.shape)], _STATE)
    if dask.get("computing_meta") or not parts.size:
        return state
    count = parts["count"]
    over = {"axis": axis, "keepdims": True, "where": _do("greater", count, 0)}

    def weighted(values: Any) -> Any:
        return _do("sum", _do("multiply", values, count), **over)

    state["count"] = _do("sum", count, **over)
    state["mean"] = _do("divide", weighted(parts["mean"]), state["count"])
    gaps = _do("add", _do("subtract", parts["mean"], state["mean"]), parts["rest"])
    state["rest"] = _do("divide", weighted(gaps), state["count"])
    between = weighted(_do("square", _do("subtract", gaps, state["rest"])))
    state["squares"] = _do("add", _do("sum", parts["squares"], **over), between)
    return state


def _finish(ddof: float, skips_nan: bool, takes_root: bool, dtype: str, state: Any) -> Any:
    freedom = _do("subtract", state["count"], ddof)
    freedom = _do("where", _do("greater", freedom, 0), freedom, math.nan if skips_nan else 0.0)
    variance = _do("divide", state["squares"], freedom)
    return _do("astype", _do("sqrt", variance) if takes_root else variance, dtype)
