"""The one argument of every kernel, and what the registry needs to know of a kernel.

A kernel is the C function `int64 kernel(Tile *)`. It returns 0, or one of the two verdicts below.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from .._language.listings import Listing
from .._language.records import Record
from .._language.target import Target

REFUSED = 1
FINAL = 2
"""No later element can change any of the tile's results."""


class View(Record):
    """One operand's part of a tile. Strides are in bytes."""

    address: int
    row_stride: int
    col_stride: int


class Tile(Record):
    rows: int  # at least one, as is `cols`
    cols: int
    is_first: int  # of the tiles that go into a reducer's state, which is yet to be set
    views: list[View]  # inputs, then outputs


class Kernel(Protocol):
    """One compilable variant of a template."""

    @property
    def name(self) -> str:
        """Unique among kernels, and valid as a symbol and as a file name."""

    def source(self, target: Target) -> "Callable[..., int] | Listing":
        """The function, in the kernel language."""


class Template(NamedTuple):
    """A kernel that has no variants but by target."""

    name: str
    make: Callable[[Target], Callable[..., int]]

    def source(self, target: Target) -> Callable[..., int]:
        return self.make(target)
