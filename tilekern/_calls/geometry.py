"""What a specialized op is compiled for."""

from typing import Any, NamedTuple

import numpy as np

from .._planning.layout import broadcast_strides
from .bound import AnyCall, ElementwiseCall


class Geometry(NamedTuple):
    """Descriptions, which are equal where dtypes, extents and strides are."""

    inputs: tuple[str, ...]
    outs: tuple[str | None, ...]


def geometry_of(call: AnyCall) -> Geometry:
    inputs = [_described(each) for each in call.inputs]
    if isinstance(call, ElementwiseCall):
        inputs += [f"where {_described(mask)}" for mask in call.masks if mask is not True]
        inputs.append(f"computed as {call.choice().loop.inputs[0]}")
    return Geometry(
        tuple(inputs), tuple(out if out is None else _described(out) for out in call.outs)
    )


def check_geometry(call: AnyCall) -> None:
    """A new result may always take the place of an `out`."""
    fixed, given = call.op.geometry, geometry_of(call)
    assert isinstance(fixed, Geometry)
    outs = zip(given.outs, fixed.outs, strict=True)
    if given.inputs != fixed.inputs or any(out not in (None, allowed) for out, allowed in outs):
        raise ValueError(
            f"{call.op.name}: this function is specialized for {_listed(fixed)}, not for "
            f"{_listed(given)}; call tk.{call.op.name}, or specialize it again"
        )


def _described(value: Any) -> str:
    if not isinstance(value, np.ndarray | np.generic):
        return "a Python number"
    strides = broadcast_strides(value.shape, value.strides, value.ndim)
    return f"{value.dtype} {value.shape} with strides {strides}"


def _listed(geometry: Geometry) -> str:
    return f"[{'; '.join([*geometry.inputs, *(f'out {out}' for out in geometry.outs if out)])}]"
