"""What the scheduler knows of a call: a graph, how its operands are stored, and a class of layout."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from .._ir.dtypes.table import DType
from .._ir.graph import Graph
from .._runtime.compiled.records import (
    ALONG,
    HAS_COLS,
    HAS_ROWS,
    KEEPS_ROWS,
    TRAIT_BITS,
    TRAITS_PER_WORD,
)

Axes: TypeAlias = tuple[bool, bool]
"""Whether something varies down a tile's rows, and along them."""


class Stored(NamedTuple):
    dtype: DType
    is_swapped: bool = False


class Task(NamedTuple):
    graph: Graph
    operands: tuple[Stored | None, ...]  # by position
    first_out: int  # the graph's outputs go to this operand and those after it
    mask: int | None = None  # the operand that says where they are written
    counter: int | None = None  # the one that counts along the reduced axes
    rehearses: bool = False  # an error in the data must come before the first write
    length: int | None = None  # the operand that is the graph's LENGTH


class Layout(NamedTuple):
    """The flags and traits that `records` names."""

    flags: int
    traits: tuple[int, ...]

    @classmethod
    def from_words(cls, words: Sequence[int], operands: int) -> "Layout":
        places = (divmod(n, TRAITS_PER_WORD) for n in range(operands))
        traits = (words[1 + word] >> TRAIT_BITS * at & (1 << TRAIT_BITS) - 1 for word, at in places)
        return cls(words[0], tuple(traits))

    @property
    def axes(self) -> Axes:
        return axes_in(self.flags)

    @property
    def kept_axes(self) -> Axes:
        """Those of a reduction's results."""
        return (
            (bool(self.flags & KEEPS_ROWS), False) if self.flags & ALONG else (False, self.axes[1])
        )


def axes_in(bits: int) -> Axes:
    return bool(bits & HAS_ROWS), bool(bits & HAS_COLS)
