"""What a specialized op is compiled for."""

from typing import Any, NamedTuple

import numpy as np

from .._ir.graph import Graph
from .._kernels.fixed import Fixed
from .._runtime import prebuilt
from .._runtime.compiled.records import COLS, OPERAND, ROWS, TABLE, Plan, Port
from .call import Call


class Geometry(NamedTuple):
    """The descriptions are equal where dtypes, extents and strides are."""

    inputs: tuple[str, ...]
    outs: tuple[str | None, ...]
    tile: tuple[int, int] = (0, 0)
    strides: tuple[tuple[int, int], ...] = ()  # of each operand, down the rows and along them

    def fix(self, plan: Plan) -> None:
        """Give the steps that range over the whole tile kernels with its geometry compiled in."""
        if prebuilt.build():
            return
        rows, cols = self.tile
        for step in plan.stages[0].each:
            strides = [self._strides_of(port) for port in step.ports]
            if step.ranges & COLS and not step.ranges & TABLE and not step.driver:
                extents = rows if step.ranges & ROWS else 1, cols
                if step.ranges == ROWS | COLS and all(
                    down == along * cols for down, along in strides
                ):
                    extents = 1, rows * cols
                step.kernel = Fixed(step.kernel, *extents, tuple(down for down, _ in strides))

    def _strides_of(self, port: Port) -> tuple[int, int]:
        if port.block == OPERAND:
            return self.strides[port.number] if port.number < len(self.strides) else (0, 0)
        return port.row_size * (self.tile[1] if port.col_size else 1), port.col_size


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
