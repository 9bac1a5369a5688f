"""Primitives on lanes. The builtins `abs`, `min` and `max` work on them too."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .elements import Element, Lanes, Vector


def like(example: Lanes | Vector, value: Lanes) -> Lanes:
    """`value` converted to the type of `example`. A scalar fills every lane."""


def bitcast(value: Lanes, to: Element | Lanes) -> Lanes:
    """The same bits, read as another element type or as the type of other lanes."""


def select(mask: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Choose lane by lane."""


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """`a*b + c`, rounded once."""


def byte_dots(sums: Lanes, a: Lanes, b: Lanes) -> Lanes:
    """Each int32 plus four products of bytes, for a target that `has_byte_dots`.

    Those of `b` are signed. Those of `a` are signed on ARM, and unsigned on x86.
    """


def polynomial(x: Lanes, coefficients: tuple[Lanes, ...]) -> Lanes:
    """Horner's rule with `fma`, for coefficients that start with the constant term."""


def polynomial_at(x: Lanes, tables: tuple[tuple[float, ...], ...], numbers: Lanes) -> Lanes:
    """`polynomial`, with each coefficient from `table_at`. Reading each one late spares registers."""


def table_at(table: tuple[float, ...], numbers: Lanes) -> Lanes:
    """Constant floats, as wide as the integers whose low bits number them.

    Eight fit a register, and with AVX-512 sixteen float32 do.
    """


def permuted(table: Lanes, numbers: Lanes) -> Lanes:
    """Like `table_at`, for sixteen float32 that are not constants. The target must have `has_permutes`."""


def by_width(example: Lanes, *choices: Any) -> Any:
    """The last choice for lanes of 64 bits, the one before for 32, and so on down to the first."""


def signed(value: Lanes) -> Lanes:
    """The same bits as signed integers."""


def unsigned(value: Lanes) -> Lanes:
    """The same bits as unsigned integers."""


def sqrt(value: Lanes) -> Lanes:
    """Correctly rounded."""


def floor(value: Lanes) -> Lanes:
    """Rounded down, still as floats."""


def rint(value: Lanes) -> Lanes:
    """Rounded to nearest even, still as floats."""


def trunc(value: Lanes) -> Lanes:
    """Rounded towards zero, still as floats."""


def with_sign(value: Lanes, sign: Lanes) -> Lanes:
    """C's `copysign`."""


def saturating_add(a: Lanes, b: Lanes) -> Lanes:
    """The integer sum, clamped to the lanes' range."""


def saturating_subtract(a: Lanes, b: Lanes) -> Lanes:
    """The integer difference, clamped to the lanes' range."""


def opaque(value: Lanes) -> Lanes:
    """The same floats, of whose origin the optimizer knows nothing. For where it would do harm."""


def leading_zeros(value: Lanes) -> Lanes:
    """How many high bits are zero."""


def count_ones(value: Lanes) -> Lanes:
    """How many bits are set."""


def trailing_zeros(value: Lanes) -> Lanes:
    """How many low bits are zero. For 0 it is undefined."""


def swap_bytes(value: Lanes) -> Lanes:
    """Each lane with its bytes reversed."""


def any_lane(mask: Lanes) -> Any:
    """Whether any lane is set."""


def first_lane(mask: Lanes) -> Any:
    """The number of the first lane that is set, or the number of lanes if none is."""


def lane_bits(mask: Lanes) -> Any:
    """A word with one bit for each of up to 64 lanes, the first lane lowest."""


def largest_lane(value: Lanes) -> Any:
    """The largest of some signed integer lanes, as a scalar."""


def first_lanes(vector: Vector, count: int) -> Lanes:
    """A mask of the first `count` lanes, for 0 < `count` <= their number."""


def lane_numbers(vector: Vector) -> Lanes:
    """0, 1, 2 and so on."""


def shuffle(value: Lanes, picks: tuple[int, ...]) -> Lanes:
    """The lanes numbered in the constant `picks`."""


class Pattern(NamedTuple):
    size: int
    picks: tuple[int, ...]


def regrouped(value: Lanes, pattern: Pattern) -> Lanes:
    """The same picks from each group of `pattern.size` lanes."""


def lane_at(value: Lanes, number: int) -> Any:
    """One of some 64-bit integer lanes, as a scalar."""


def look_up(table: Lanes | tuple[int, ...], picks: Lanes | tuple[int, ...]) -> Lanes:
    """The bytes of a table of 16 that a register of bytes numbers. For vectors of 32 bytes or more.

    A pick's low four bits count, but one of 128 or more gives 0.
    """


def deinterleave(value: Lanes) -> Any:
    """The even lanes and the odd ones."""


def interleave(even: Lanes, odd: Lanes) -> Lanes:
    """The reverse of `deinterleave`."""


def halves(value: Lanes) -> Any:
    """The first half of the lanes and the second."""


def joined(first: Lanes, second: Lanes) -> Lanes:
    """The reverse of `halves`."""


def transpose(rows: tuple[Lanes, ...]) -> Any:
    """The columns of a square block whose side is a power of two."""


def each(functions: tuple[Callable[..., Any], ...], *args: Any) -> Any:
    """Call every function, giving a tuple. Tuples among `args` are dealt out; the rest is shared."""


def mapped(function: Callable[..., Any], *args: Any) -> Any:
    """Like `each`, with one function for as many items as the tuples have."""


def bundle(*values: Any) -> Any:
    """A tuple of them."""


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that must be inlined however large it is, as its lanes belong in registers."""
    vars(function)["is_inlined"] = True
    return function


class PerLength(NamedTuple):
    """The function that `make(detail, n)` gives, for a first argument of n lanes. `make` is cached."""

    make: Callable[[Any, int], Callable[..., Any]]
    detail: Any


class Composition:
    """A function made of calls. Its values are its arguments, then each call's result in turn.

    An integer among a call's arguments is the number of a value, and a `Literal` is a constant.
    """

    class Literal(NamedTuple):
        value: Any

    def __init__(self, calls: Sequence[tuple[Any, ...]]) -> None:
        self.calls = calls

    def __call__(self, *args: Lanes) -> Any:
        """The last call's result."""
