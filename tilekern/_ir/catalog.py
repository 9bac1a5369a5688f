"""The public ops, by name. The declarations in `ops/` fill it, and a family is imported when it is missed."""

import functools
import importlib
import pkgutil
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from .building import HELD_AS, Builder, Value
from .dtypes.table import row_for
from .ops import CompoundOp, Op

Entry = TypeVar("Entry")

_FAMILIES = "tilekern.ops"
_FIRST = "arithmetic"  # which most programs start with


class Declared(Mapping[str, Entry]):
    def __init__(self) -> None:
        self.so_far: dict[str, Entry] = {}

    def __getitem__(self, name: str) -> Entry:
        for family in () if name in self.so_far else _families():
            _load(family)
            if name in self.so_far:
                break
        return self.so_far[name]

    def __iter__(self) -> Iterator[str]:
        for family in _families():
            _load(family)
        return iter(sorted(self.so_far))

    def __len__(self) -> int:
        return len([*iter(self)])


OPS: Declared[Op] = Declared()
COMPOUNDS: Declared[CompoundOp] = Declared()
FUNCTIONS: Declared[Any] = Declared()
"""The functions of both, under their aliases too."""


@functools.cache
def _families() -> list[str]:
    modules = pkgutil.iter_modules(importlib.import_module(_FAMILIES).__path__)
    names = (each.name for each in modules if not each.name.startswith("_"))
    return sorted(names, key=lambda name: name != _FIRST)


@functools.cache
def _load(family: str) -> None:
    for name, value in vars(importlib.import_module(f"{_FAMILIES}.{family}")).items():
        own = getattr(value, "__name__", None)
        if own and not name.startswith("_") and FUNCTIONS.so_far.get(own) is value:
            FUNCTIONS.so_far[name] = value


def by_any_name() -> dict[str, Op]:
    ops: dict[str, Op] = {**OPS, **COMPOUNDS}
    return {name: ops[function.__name__] for name, function in FUNCTIONS.items()}


def call(graph: Builder, name: str, *args: Value, **options: Any) -> Value:
    """An op's first result, for an op that is made of others. Python's numbers give another."""
    result = OPS[name](graph, *args, **options)[0]
    dtype = row_for(name, result.type)
    if all(each.is_weak for each in args) and dtype is HELD_AS[float]:
        return Value(float, graph.convert(result, dtype))
    return result
