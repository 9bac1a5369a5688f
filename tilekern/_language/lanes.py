"""Primitives on lanes. The builtins `abs`, `min` and `max` work on them too."""

from collections.abc import Callable
from typing import Any

from .elements import Element, Lanes, Vector


def like(example: Lanes | Vector, value: Lanes) -> Lanes:
    """`value` converted to the type of `example`. A scalar fills every lane."""


def bitcast(value: Lanes, to: Element | Lanes) -> Lanes:
    """The same bits, read as another element type or as the type of other lanes."""


def select(mask: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Choose lane by lane."""


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """`a*b + c`, rounded once."""


def swap_bytes(value: Lanes) -> Lanes:
    """Each lane with its bytes reversed."""


def any_lane(mask: Lanes) -> Any:
    """Whether any lane is set."""


def first_lane(mask: Lanes) -> Any:
    """The number of the first lane that is set, or the number of lanes if none is."""


def largest_lane(value: Lanes) -> Any:
    """The largest of some signed integer lanes, as a scalar."""


def first_lanes(vector: Vector, count: int) -> Lanes:
    """A mask of the first `count` lanes, for 0 < `count` <= their number."""


def shuffle(value: Lanes, picks: tuple[int, ...]) -> Lanes:
    """The lanes numbered in the constant `picks`."""


def transpose(rows: tuple[Lanes, ...]) -> Any:
    """The columns of a square block whose side is a power of two."""


def each(functions: tuple[Callable[..., Any], ...], *args: Any) -> Any:
    """Call every function, giving a tuple. Tuples among `args` are dealt out; the rest is shared."""
