"""The instructions of a program.

A program is a set of *sites*, each a point in the function at which every value exists. A site has
one *block* for each way in which the function has gone on from there. A block takes the values of
the variables, and has three parts:

1. `Compute` and `Guard`, which change nothing. If a guard fails, the site's next block is tried.
2. Effects: `Allocate`, `Launch`, `Defer`, `Pipeline`, `Release`, `Build` and `Store`. Any `Confirm` comes
   before the first effect that others can see.
3. An exit: `Jump`, `Call`, `Return` or `RunLoop`.

So a branch is a pair of blocks with opposite guards, and a loop that is not compiled is an exit to an
earlier site.
"""

import enum
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from ..._ir.recipes import Recipe
from ..._language.listings import Listing
from ..._schedule.groups.nodes import DType
from ..report import Break, Group, Loop
from .sites import Site

Terms: TypeAlias = tuple[tuple[tuple[int, ...], int], ...]


@dataclass(frozen=True, slots=True)
class Register:
    number: int


@dataclass(frozen=True, slots=True)
class Polynomial:
    """An integer, as a sum of terms. Each has the registers that it multiplies, and a coefficient."""

    terms: Terms


class Constant:
    """Constants are equal if they are the same object, or equal integers or strings."""

    __slots__ = "_key", "value"

    def __init__(self, value: object) -> None:
        self.value = value
        self._key = (value,) if type(value) in (int, str) else id(value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constant) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)


Operand: TypeAlias = "Register | Polynomial | Constant | tuple[Operand, ...]"
Keywords: TypeAlias = tuple[tuple[str, Operand], ...]


class Relation(enum.Enum):
    IS = "is"
    EQUALS = "=="
    LESS = "<"
    IN = "in"
    HAS = "has"  # An array has an `ExactLayout`. Such a guard is never negated.


class Compute(NamedTuple):
    """Read a value or do scalar arithmetic. If that raises, it counts as a failed guard."""

    result: Register
    function: Callable[..., object]
    args: tuple[Operand, ...]
    keywords: Keywords = ()


class Guard(NamedTuple):
    left: Operand
    relation: Relation
    right: Operand
    holds: bool


class Allocate(NamedTuple):
    result: Register
    shape: Operand
    dtype: DType
    strides: "Operand | None"  # None stands for C order.
    is_large: bool  # Its memory is worth recycling.


class Launch(NamedTuple):
    recipe: Recipe
    args: tuple[Operand, ...]  # The operands come before the outs.
    space: tuple[Operand, ...]  # The extents, offsets and strides.
    group: Group  # It is shared by the launches of one pass.
    is_small: bool  # It has too few elements to be worth compiling a fused kernel for.
    is_visible: bool  # It writes an array that existed before the block.
    # Its index space is the shape of its pass's first result, which has axes.
    is_whole: bool = False


class Defer(NamedTuple):
    """Make an object that can run a launch later, on parts of its space. Its out is None."""

    result: Register
    launch: Launch
    dtype: DType


class Pipeline(NamedTuple):
    """Launches that write only new arrays, and may take turns on slabs of them.

    Those arrays are numbered. The first are its own buffers, for which a launch has the operand None.
    """

    launches: tuple[Launch, ...]
    numbers: tuple[tuple[int | None, ...], ...]  # For each launch's operands.
    sizes: tuple[Operand, ...]  # In bytes.
    buffers: tuple[DType, ...]


class Release(NamedTuple):
    buffer: Register


class Build(NamedTuple):
    """Make a view, a container or another object that outlives the block."""

    result: Register
    function: Callable[..., object]
    args: tuple[Operand, ...]
    keywords: Keywords = ()


class Confirm(NamedTuple):
    """Read again what a store replaces. If another thread has changed it, the block starts over."""

    read: Compute
    by_value: bool  # An array's element is a new object each time.


class Store(NamedTuple):
    """Change an object that existed before the block. It cannot fail."""

    function: Callable[..., object]
    args: tuple[Operand, ...]


class Jump(NamedTuple):
    site: Site
    values: tuple[Operand, ...]


class Call(NamedTuple):
    """Call code that may do anything, and go on at the site with its result as one more value."""

    site: Site
    values: tuple[Operand, ...]
    function: Operand
    args: tuple[Operand, ...]
    keywords: Keywords
    summary: Break | Group | None  # It is what `explain` shows.


class Return(NamedTuple):
    value: Operand


class RunLoop(NamedTuple):
    """Run a loop as compiled code, and go on at the site of whichever exit it takes."""

    runner: Callable[..., int | None]
    listing: Listing
    args: tuple[Operand, ...]
    firsts: tuple[Operand, ...]  # What was read from each location that the loop stores to.
    unshared: tuple[int, ...]  # The inputs that nothing but the state may hold.


Instruction: TypeAlias = (
    Compute | Guard | Allocate | Launch | Defer | Pipeline | Release | Build | Confirm | Store
)
Exit: TypeAlias = Jump | Call | Return | RunLoop


class Block(NamedTuple):
    """Its inputs are the registers from 0 up to the site's size."""

    site: Site
    instructions: tuple[Instruction, ...]
    exit: Exit
    overhead: Operand  # The estimate of how much longer it takes than the plain code does.
    may_warn: bool  # One of its `Compute` instructions runs NumPy's arithmetic.
    # It writes, and a handler would see its variables. So an interrupt has to wait for its end.
    is_atomic: bool
    resumes_in_cpython: bool = False  # Its exit is a call that finishes a frame in CPython.
    loops: tuple[Loop, ...] = ()  # What `explain` says of the loops that begin in it.


def launches_in(instructions: Iterable[Instruction]) -> Iterator[Launch]:
    for each in instructions:
        if isinstance(each, Pipeline):
            yield from each.launches
        elif isinstance(each, Launch | Defer):
            yield each.launch if isinstance(each, Defer) else each


def registers_in(part: object) -> list[int]:
    """List the numbers of all registers in an operand or an instruction, its result included."""
    found, parts = [], [part]
    for each in parts:
        if type(each) is Register:
            found.append(each.number)
        elif type(each) is Polynomial:
            found += (number for numbers, _ in each.terms for number in numbers)
        elif isinstance(each, tuple) and type(each) is not Recipe:
            parts += each
    return found
