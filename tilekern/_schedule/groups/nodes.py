"""The nodes of a graph of whole arrays. Unlike those of a kernel's graph, they have shapes."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._ir.ops import Op
from .indices import Map, Shape

DType: TypeAlias = np.dtype[np.generic]
Options: TypeAlias = tuple[tuple[str, object], ...]


class Number(NamedTuple):
    """The type of a Python number. An integer's example fits the same dtypes as the integer."""

    kind: type
    example: int | None = None


class Application(NamedTuple):
    """One result of an op. `given` says which of the op's inputs have an argument."""

    op: str | Op
    options: Options
    given: tuple[bool, ...]
    part: int = 0


@dataclass(eq=False)
class Node:
    shape: Shape
    type: DType | Number
    args: tuple["Node", ...]
    number: int = field(default=0, init=False)  # Arguments have lower numbers than their users.
    cost: int = field(default=1, init=False)  # Of one element, with all that it is computed from.
    # It is a reduction's result, or is computed from one at that result's size.
    ends_reduction: bool = field(default=False, init=False)
    # Its operands depend only on the element's position in C order, so it can take any shape.
    is_flat: bool = field(default=False, init=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        assert isinstance(self.type, np.dtype)
        return self.type


@dataclass(eq=False)
class Leaf(Node):
    """An array or a number that exists before the launches. `slot` is its place among the operands."""

    slot: int
    offset: int = 0
    strides: Shape = ()
    is_number: bool = False
    # If it is an address or a position in a table, any of so many bytes may be read.
    table_bytes: int = 0


@dataclass(eq=False)
class Literal(Node):
    """A number that is compiled into the kernel."""

    value: int | float


@dataclass(eq=False)
class Elementwise(Node):
    application: Application


@dataclass(eq=False)
class Reduction(Node):
    """A reduction of `space` over `axes`, which stay in its shape."""

    application: Application
    axes: tuple[int, ...]
    space: Shape


@dataclass(eq=False)
class Product(Node):
    """Sums of products, whose kernels read the arguments from memory. See `_ir.products.Product`."""

    application: Application
    places: tuple[Map, ...]  # From its own index to each argument's.


@dataclass(eq=False)
class View(Node):
    place: Map  # From its own index to its argument's.


@dataclass(eq=False)
class Stored(View):
    """Its argument, unchanged, but always in memory. So it is flat even if its argument is not."""


@dataclass(eq=False)
class Pieces(Node):
    """Its arguments laid side by side. A later piece covers an earlier one."""

    starts: tuple[Shape, ...]
