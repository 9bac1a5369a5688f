"""Between a fused function and its name in a manifest, `module:attribute`."""

import functools
import importlib
import sys
from collections.abc import Callable

from .._ir.ops import FusedOp, Op
from .._runtime.platform import CallableBase

NO_PATH = (
    "the fused function {name!r} has no import path, so a manifest cannot name it; assign it to a "
    "name at the top level of a module that can be imported (not the script itself, or a notebook)"
)


def imported(path: str) -> object:
    module, _, attribute = path.partition(":")
    return functools.reduce(getattr, attribute.split("."), importlib.import_module(module))


def op_of(value: object) -> Op | None:
    """Of a public op or a fused function."""
    # The value may be anything in any module, and asking a proxy for an attribute runs its code.
    return value._op if issubclass(type(value), CallableBase) else None  # type: ignore[attr-defined]


def stands_for(value: object, op: FusedOp) -> bool:
    """A path may name the fused function, or the plain one that it was made from."""
    if isinstance(own := op_of(value), FusedOp):
        return own.digest == op.digest
    return value is op.source is not None


def path_of(op: FusedOp) -> str | None:
    return (
        op.import_path if op.source is None else find(op.source, lambda each: stands_for(each, op))
    )


def find(source: object, is_wanted: Callable[[object], bool]) -> str | None:
    """The function's own module is searched first, and then the rest."""
    modules = sys.modules.copy()
    home = modules.get(getattr(source, "__module__", ""))
    for module in (home, *modules.values()):
        namespace = (
            object.__getattribute__(module, "__dict__") if isinstance(module, type(sys)) else {}
        )
        spec = namespace.get("__spec__")  # a script has none, and `-m` gives the real name
        if spec is None or spec.name == "__main__":
            continue
        for name, value in namespace.copy().items():
            if is_wanted(value):
                return f"{spec.name}:{name}"
    return None
