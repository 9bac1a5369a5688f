"""Which ops exist on which dtypes, in an installation that does not have them all."""

from collections.abc import Callable, Iterable
from typing import Any

from .._ir.recipes import Recipe
from .._language.listings import Listing


class VariantNotBuiltError(NotImplementedError):
    """The op is not built for this dtype. The message has the manifest line that would add it."""

    __module__ = "tilekern"


class Selection(dict[str, frozenset[str]]):
    """The names of each op's dtypes. A fused function goes by its import path, which has a colon."""

    def __init__(self, *ops: Any) -> None:
        super().__init__(*ops)
        self.groups: set[Recipe] = set()  # of jitted functions
        self.loops: set[Listing] = set()
        self.kernels: set[str] = set()  # The names of those that run between groups.
        self.needs_jit = False  # Even if it has no group and no loop.

    def __bool__(self) -> bool:
        return bool(len(self) or self.has_jitted)

    @property
    def has_jitted(self) -> bool:
        return bool(self.groups or self.loops or self.kernels or self.needs_jit)

    def has(self, op: str, dtype: str) -> bool:
        return dtype in self.get(op, ())

    def add(self, op: str, dtypes: Iterable[str]) -> None:
        if merged := self.get(op, frozenset()).union(dtypes):
            self[op] = merged

    @property
    def import_paths(self) -> list[str]:
        return [op for op in sorted(self) if is_import_path(op)]


def is_import_path(op: str) -> bool:
    return ":" in op


def with_ops(recipe: Recipe, op_named: Callable[[str], Any]) -> Recipe:
    """With each fused function in place of its import path."""
    steps = (
        each._replace(op=op_named(each.op)) if is_import_path(each.op) else each
        for each in recipe.steps
    )
    return recipe._replace(steps=tuple(steps))
