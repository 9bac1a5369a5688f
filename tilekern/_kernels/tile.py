"""The one argument of every kernel, and what the registry needs to know of a kernel.

A kernel is the C function `int64 kernel(Tile *)`. It returns nonzero to refuse the data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from .._language.target import Target


@dataclass(slots=True)
class View:
    """One operand's part of a tile. Strides are in bytes."""

    address: int
    row_stride: int
    col_stride: int


@dataclass(slots=True)
class Tile:
    rows: int  # at least one, as is `cols`
    cols: int
    views: list[View]  # inputs, then outputs


class Kernel(Protocol):
    """One compilable variant of a template."""

    @property
    def name(self) -> str:
        """Unique among kernels, and valid as a symbol and as a file name."""

    def source(self, target: Target) -> Callable[..., int]:
        """The function, in the kernel language."""


@dataclass(frozen=True)
class Template:
    """A kernel that has no variants but by target."""

    name: str
    source: Callable[[Target], Callable[..., int]]
