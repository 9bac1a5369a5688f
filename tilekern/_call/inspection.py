"""`explain`, `specialize` and `variants`."""

import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .._ir.catalog import COMPOUNDS, FUNCTIONS, OPS
from .._ir.dtypes.table import DTYPES
from .._ir.ops import Role
from .._runtime import registry
from .._schedule.planning import kernels_in
from . import selecting
from .dry_run import dry_run
from .function import Function
from .geometry import geometry_of

RANK = 4
Signature = TypeVar("Signature", bound=Callable[..., Any])


@dataclass(frozen=True)
class Plan:
    """How a call is run. Axes are those of the normalized layout, outermost first."""

    __module__ = "tilekern._pickles"

    op: str
    shape: tuple[int, ...]
    """Four extents."""
    outer: tuple[int, ...]
    """The axes beyond four, which are looped over."""
    strides: dict[str, tuple[int, ...]]
    """Each operand's strides over `shape`, in bytes."""
    broadcast: tuple[tuple[str, ...], ...]
    """For each axis of `shape`, the operands that do not change along it."""
    variant: str
    """The op's kernel."""
    steps: tuple[str, ...]
    """All the kernels that a tile passes through, with the casts and moves around the op's."""
    tile: tuple[int, int]
    """Rows and columns."""
    threads: int

    def __repr__(self) -> str:
        repeated = (
            f"{', '.join(names)} on axis {n}" for n, names in enumerate(self.broadcast) if names
        )
        lines = {
            "shape": f"{self.shape}" + f", for each of {self.outer}" * bool(self.outer),
            "strides": "  ".join(f"{name} {strides}" for name, strides in self.strides.items()),
            "broadcast": "; ".join(repeated) or "none",
            "variant": self.variant,
            "steps": " -> ".join(self.steps) or "none",
            "tile": f"{self.tile[0]} x {self.tile[1]}",
            "threads": self.threads,
        }
        return "\n".join([self.op, *(f"  {label:10}{text}" for label, text in lines.items())])


@dataclass(frozen=True)
class Variant:
    """An op and the name of a dtype that it runs on, at every shape and layout."""

    __module__ = "tilekern._pickles"

    op: str
    dtype: str


def _function(caller: str, op: Any) -> Function:
    function = FUNCTIONS.get(op) if isinstance(op, str) else op
    if not isinstance(function, Function):
        error = ValueError if isinstance(op, str) else TypeError
        if (name := getattr(function, "__name__", "")) in COMPOUNDS and function is FUNCTIONS[name]:
            raise error(f"{caller}: {name} is made of several ops; explain a jitted call of it")
        raise error(f"{caller}: {op!r} is not a tilekern op; pass one such as tk.add, or its name")
    return function


def explain(op: Callable[..., Any] | str, /, *args: Any, **kwargs: Any) -> Any:
    """The plan of `op(*args, **kwargs)`. None of its kernels is compiled, and nothing is written.

    A jitted function is run, on copies of its arguments and of what they hold, and the record has
    its `groups` and `breaks`. Globals, files and generators are not copied, so it may change them.
    """
    if isinstance(op, types.MethodType) and hasattr(op.__func__, "_explain"):
        return op.__func__._explain((op.__self__, *args), kwargs)
    if hasattr(op, "_explain"):
        return op._explain(args, kwargs)
    run = dry_run(_function("explain", op), args, kwargs)
    declared, tiles = run.call.op, run.tiles
    if tiles is None:
        return Plan(declared.name, (1, 1, 1, 0), (), {}, ((),) * RANK, "none", (), (0, 0), 1)
    padding = max(0, RANK - len(tiles.shape))
    shape = (1,) * padding + tiles.shape
    named = {each.name: n for n, each in enumerate(declared.inputs)}
    first_out = len(tiles.strides) - declared.results - tiles.extra_operands
    named |= {f"out {n}" if n else "out": first_out + n for n in range(declared.results)}
    named = {"second out" if name == "out 1" else name: n for name, n in named.items()}
    if run.call.mask is not None:
        named[declared.named(Role.WHERE)[0].name] = first_out + declared.results
    strides = {name: ((0,) * padding + tiles.strides[n])[-RANK:] for name, n in named.items()}
    steps = [step for stage in tiles.planned.plan.stages for step in stage.each + stage.end]
    return Plan(
        op=declared.name,
        shape=shape[-RANK:],
        outer=shape[:-RANK],
        strides=strides,
        broadcast=tuple(
            tuple(name for name in strides if extent > 1 and not strides[name][axis])
            for axis, extent in enumerate(shape[-RANK:])
        ),
        variant=(tiles.planned.main or steps[-1].kernel).name,
        steps=tuple(step.kernel.name for step in steps),
        tile=tiles.tile,
        threads=tiles.threads,
    )


def specialize(op: Signature | str, /, *args: Any, **kwargs: Any) -> Signature:
    """`op`, restricted to the dtypes, extents and strides of these arguments.

    The function has the op's signature, and raises ValueError on any others. The op's kernels are
    loaded now, but nothing is computed.

    >>> x = np.ones((4, 3), "f4")
    >>> scale = tk.specialize(tk.multiply, x, x[0])
    >>> scale(x, np.float32([1, 2, 3]))[0]
    array([1., 2., 3.], dtype=float32)
    """
    function = _function("specialize", op)._variant()
    run = dry_run(function, args, kwargs)
    if run.tiles:
        for kernel in kernels_in(run.tiles.planned.plan):
            registry.address_of(kernel)
    return function._copy(geometry=geometry_of(run.call, run.graph))  # type: ignore[return-value]


def variants() -> list[Variant]:
    """Every op and dtype that this installation can run, with a selection's fused functions and methods."""
    selection = selecting.completed()
    offered = [
        Variant(name, dtype.name)
        for name, op in {**OPS, **COMPOUNDS}.items()
        for dtype in DTYPES.values()
        if (selection.has(name, dtype.name) if selection else name.isidentifier())
        and op.accepts(dtype)
    ]
    for path in selection.import_paths if selection else ():
        offered += [
            Variant(path, dtype) for dtype in DTYPES if selection and selection.has(path, dtype)
        ]
    return offered
