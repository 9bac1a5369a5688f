"""The public ops, by name. The declarations in `ops/` fill it, and a family is imported when it is missed."""

import functools
import importlib
import operator
import pkgutil
from collections.abc import Callable, Iterator, Mapping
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
        if name not in self.so_far:
            _load_until(lambda: name in self.so_far)
        return self.so_far[name]

    def __iter__(self) -> Iterator[str]:
        _load_until(bool)
        return iter(sorted(self.so_far))

    def __len__(self) -> int:
        return len([*iter(self)])


OPS: Declared[Op] = Declared()
COMPOUNDS: Declared[CompoundOp] = Declared()
FUNCTIONS: Declared[Any] = Declared()
"""The functions of both, under their aliases too."""


run_whole: Callable[[Callable[[], None]], None] = operator.call
"""Runs the imports. The package sets it to a runner that an interrupt or a fork cannot cut short."""
_loaded: set[str] = set()


def _load_until(is_done: Callable[[], bool]) -> None:
    def load() -> None:
        for family in _families():
            if family not in _loaded and not is_done():
                _load(family)
                _loaded.add(family)

    if not _loaded or len(_loaded) < len(_families()):
        run_whole(load)


@functools.cache
def _families() -> list[str]:
    modules = pkgutil.iter_modules(importlib.import_module(_FAMILIES).__path__)
    names = (each.name for each in modules if not each.name.startswith("_"))
    return sorted(names, key=lambda name: name != _FIRST)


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
