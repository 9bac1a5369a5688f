"""Gives each step of a program a kernel with its tile's geometry compiled in."""

from .._kernels.fixed import Fixed
from .._kernels.tables import ENTRIES
from .._runtime.program import AREA, COLS, ONE, ROWS, TABLE, Program, Sweep


def fix_geometry(program: Program) -> None:
    for sweep in program.sweeps:
        extents = _constant_extents(sweep)
        for step in sweep.steps:
            step.kernel = Fixed(
                step.kernel,
                extents[step.rows],
                extents[step.cols],
                tuple(port.row_stride for port in step.ports),
                tuple(port.col_stride for port in step.ports),
            )


def _constant_extents(sweep: Sweep) -> dict[int, int]:
    """0 for an extent that is shorter in the last tile."""
    extents = {ONE: 1, ROWS: sweep.rows, COLS: sweep.cols}
    for axis in sweep.grid:
        if axis.last_extent != extents[axis.cuts]:
            extents[axis.cuts] = 0
    return extents | {AREA: extents[ROWS] * extents[COLS], TABLE: ENTRIES}
