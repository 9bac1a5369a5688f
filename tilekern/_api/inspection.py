"""`explain`, `specialize` and `variants`."""

import dataclasses
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .._calls import selecting
from .._calls.bound import AnyCall, ElementwiseCall, bind
from .._calls.catalog import ALIASES, OPS, Entry, entry_of
from .._calls.dispatch import program_for
from .._calls.geometry import geometry_of
from .._dtypes.table import DTYPES
from .._interop.routing import on_numpy
from .._planning.layout import RANK
from .._runtime import programs
from .declare import public_function

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Plan:
    """How a call is run. Axes are those of the normalized layout, outermost first."""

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

    op: str
    dtype: str


def _entry(caller: str, op: Any) -> Entry:
    entry = OPS.get(ALIASES.get(op, op)) if isinstance(op, str) else entry_of(op)
    if entry is None:
        error = ValueError if isinstance(op, str) else TypeError
        raise error(f"{caller}: {op!r} is not a tilekern op; pass one such as tk.add, or its name")
    return entry


def _bound(entry: Entry, args: tuple[Any, ...], kwargs: dict[str, Any]) -> AnyCall:
    """Copies of the ops have no programs, so a function made from them computes nothing."""
    inspect.signature(entry.function).bind(*args, **kwargs)
    ops = map(dataclasses.replace, entry.ops)
    call: AnyCall = entry.make(lambda op, *arguments: bind(op, *on_numpy(op, arguments)), *ops)(
        *args, **kwargs
    )
    return call


def explain(op: Callable[..., Any] | str, /, *args: Any, **kwargs: Any) -> Plan:
    """The plan of `op(*args, **kwargs)`. Nothing is compiled, computed or written."""
    call = _bound(_entry("explain", op), args, kwargs)
    main = call.plan().main
    selecting.admit(call)
    if main is None:
        return Plan(call.op.name, (1, 1, 1, 0), (), {}, ((),) * RANK, "none", (), (0, 0), 1)
    shape, operands = main.layout
    if isinstance(call, ElementwiseCall):
        names = [*call.op.parameters, "out", "where" if call.op.results == 1 else "second out"]
    else:
        names, operands = ["x", "out", "second out"], [operands[0], *operands[2:]]
    strides = {name: each.strides[-RANK:] for name, each in zip(names, operands, strict=False)}
    return Plan(
        op=call.op.name,
        shape=shape[-RANK:],
        outer=shape[:-RANK],
        strides=strides,
        broadcast=tuple(
            tuple(name for name in strides if extent > 1 and not strides[name][axis])
            for axis, extent in enumerate(shape[-RANK:])
        ),
        variant=main.kernel.name,
        steps=tuple(step.kernel.name for step in main.sweep.steps),
        tile=(main.sweep.rows, main.sweep.cols),
        threads=main.sweep.threads,
    )


def specialize(op: Function | str, /, *args: Any, **kwargs: Any) -> Function:
    """`op`, compiled for just the dtypes, extents and strides of these arguments.

    The function has the op's signature, and raises ValueError on any others. Nothing is computed now.

    >>> x = np.ones((4, 3), "f4")
    >>> scale = tk.specialize(tk.multiply, x, x[0])
    >>> scale(x, np.float32([1, 2, 3]))[0]
    array([1., 2., 3.], dtype=float32)
    """
    entry = _entry("specialize", op)
    geometry = geometry_of(_bound(entry, args, kwargs))
    ops = tuple(dataclasses.replace(each, geometry=geometry) for each in entry.ops)
    programs.link(program_for(_bound(entry._replace(ops=ops), args, kwargs)))
    function: Function = public_function(entry.make, ops, entry.function.__doc__)
    return function


def variants() -> list[Variant]:
    """Every op and dtype that this installation can run, with a selection's fused functions."""
    selection = selecting.current()
    offered = [
        Variant(name, dtype.name)
        for name, entry in OPS.items()
        for dtype in DTYPES.values()
        if (selection is None or selection.has(name, dtype.name)) and entry.ops[0].accepts(dtype)
    ]
    for path in selection.import_paths if selection else ():
        offered += [
            Variant(path, dtype) for dtype in DTYPES if selection and selection.has(path, dtype)
        ]
    return offered
