"""What the nodes of a graph compute: rules for elements, and reducers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from .._language.elements import Lanes
from .._language.lanes import select, swap_bytes
from .._language.records import Fields
from .._language.target import Target
from .dtypes.casts import conversion
from .dtypes.table import BOOLS, EVERY, INTEGERS, DType, Group


class Loop(NamedTuple):
    """The dtypes that a rule takes and gives."""

    inputs: tuple[DType, ...]
    outputs: tuple[DType, ...]


class PerLoop(NamedTuple):
    """A rule that depends on its dtypes or on the CPU."""

    make: Callable[[Loop, Target], Callable[..., Lanes]]


class OnBits(PerLoop):
    """One that takes and gives stored bits."""


Rule: TypeAlias = Callable[..., Lanes] | PerLoop
"""A function in the kernel language from decoded lanes to a result, or to a tuple of results."""


class Rules(Fields):
    name: str
    by_group: Mapping[Group, Rule]  # the first group with the first input's dtype wins
    cost: int = 0  # an element's arithmetic takes as long as moving this many bytes in cache
    # Each set of inputs that a variant may hold constant along a row. Others are spread in a buffer.
    constant_sets: tuple[tuple[int, ...], ...] = ((),)
    picks: bool = False  # the result is an input, but for its sign, and so needs no rounding
    needs_format: bool = False  # its result in float32 is not its result in a narrower float
    is_product: bool = False  # it is a `products.Product`, and has loops of its own
    is_decoding: bool = False  # it is a `products.Decoding`, likewise

    def find(self, dtype: DType) -> Rule | None:
        return next((rule for group, rule in self.by_group.items() if dtype in group), None)


class Fold(NamedTuple):
    """A reducer's functions, on lanes. A *partial* is a tuple that stands for some elements while
    they are in registers. A *state* is a tuple of stored bits that stands for any number of them.
    """

    lanes: int
    start: Callable[..., Any]  # from an element's stored bits to a partial
    step: Callable[..., Any]  # from two partials to one
    keep: Callable[..., Any]  # from a partial to a state
    merge: Callable[..., Any]  # from two states to one
    depth: int = 256  # a lane of a partial may stand for this many elements
    is_final: Callable[..., Any] | None = None  # whether no element could change a state
    # For a search: an element's rank, and perhaps a rank's bits with whether no others have it.
    rank: Callable[..., Any] | None = None
    unrank: Callable[..., Any] | None = None


class Reducer(Fields):
    """Folds elements into a state for each result. The rest of the graph finishes that.

    In a *search* the fold's state is the highest rank. The loops add the first index that has it and,
    if there is a third state, that element.
    """

    name: str
    dtype: DType
    states: tuple[DType, ...]
    fold: Callable[[Target], Fold]
    # The bits of an element, or of its real part, that changes nothing. None if a repeat does not.
    neutral: int | None = None
    searches: bool = False
    can_finish_early: bool = False  # its fold has `is_final`
    rounds: bool = False  # the result depends on the order, which must then follow from the shape
    cost: int = 0
    # Loops of its own, from (reducer, form, target). They get a group's tiles in order, on one thread.
    template: Callable[..., Callable[[int], int]] | None = None
    runs: bool = False  # its value is the state after each element, not only after the last
    is_along: bool = False  # its template has only that form


def _casts(name: str, saturate: bool) -> Rules:
    rule = PerLoop(lambda loop, target: conversion(loop.inputs[0], loop.outputs[0], saturate))
    return Rules(name, {EVERY: rule}, needs_format=True)


def _selection(loop: Loop, target: Target) -> Callable[..., Lanes]:
    if loop.outputs[0].kind == "complex":
        return lambda mask, a, b: (select(mask, a[0], b[0]), select(mask, a[1], b[1]))
    return select


CAST, SATURATING_CAST = _casts("cast", False), _casts("saturating_cast", True)
SWAP_BYTES = Rules("swap_bytes", {EVERY: OnBits(lambda loop, target: swap_bytes)})
SELECT = Rules("select", {BOOLS: PerLoop(_selection)}, 0, ((), (1,), (2,), (1, 2)), picks=True)
SELECT_BYTES = Rules(
    "select_bytes",
    {BOOLS: OnBits(lambda loop, target: lambda mask, a, b: select(mask != 0, a, b))},
    0,
    SELECT.constant_sets,
)
BOTH = Rules("both", {BOOLS: lambda a, b: a & b})
DIFFER = Rules("differ", {INTEGERS: lambda a, b: a != b})
IS_NEGATIVE = Rules("is_negative", {INTEGERS: lambda a: a < 0})
