"""The dtypes, extents and strides that a specialized op accepts."""

from typing import Any, NamedTuple

import numpy as np

from .._ir.graph import Graph
from .call import Call


class Geometry(NamedTuple):
    """The descriptions are equal where dtypes, extents and strides are."""

    inputs: tuple[str, ...]
    outs: tuple[str | None, ...]


def geometry_of(call: Call, graph: Graph) -> Geometry:
    inputs = [_described(each) for each in call.inputs]
    if not call.op.reduces:
        inputs += [] if call.mask is None else [f"where {_described(np.asarray(call.mask))}"]
        inputs.append(f"computed as {(graph.inputs or graph.nodes)[0].dtypes[0]}")
    return Geometry(
        tuple(inputs), tuple(out if out is None else _described(out) for out in call.outs)
    )


def check_geometry(call: Call, graph: Graph) -> None:
    """A new result may always take the place of an `out`."""
    fixed, given = call.function._geometry, geometry_of(call, graph)
    outs = zip(given.outs, fixed.outs, strict=True)
    if given.inputs != fixed.inputs or any(out not in (None, allowed) for out, allowed in outs):
        raise ValueError(
            f"{call.op.name}: this function is specialized for {_listed(fixed)}, not for "
            f"{_listed(given)}; call tk.{call.op.name}, or specialize it again"
        )


def _described(value: Any) -> str:
    if not isinstance(value, np.ndarray | np.generic):
        return "a Python number"
    strides = tuple(
        step * (extent > 1) for extent, step in zip(value.shape, value.strides, strict=True)
    )
    return f"{value.dtype} {value.shape} with strides {strides}"


def _listed(geometry: Geometry) -> str:
    return f"[{'; '.join([*geometry.inputs, *(f'out {out}' for out in geometry.outs if out)])}]"
