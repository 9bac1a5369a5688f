"""Primitives on memory, threads and foreign code. Addresses are integers, of any alignment."""

from typing import Any, NamedTuple

from .elements import Element, Lanes, Vector


def load(vector: Vector, address: int, count: int | None = None) -> Lanes:
    """Read lanes. Given a positive `count`, read no more than that and leave the others zero."""


def load_each(element: Element, addresses: Lanes, mask: Lanes) -> Lanes:
    """Read a lane from each address. Those that the mask leaves out get any value."""


def prefetch(address: int) -> None:
    """Start to bring a line into the second-level cache. Any address is allowed."""


def prefetch_near(address: int) -> None:
    """Like `prefetch`, into the first-level cache."""


def store(address: int, value: Lanes, count: int | None = None) -> None:
    """Write lanes. Given a positive `count`, write no more than that."""


def store_where(address: int, value: Lanes, mask: Lanes) -> None:
    """Write only the lanes that are set in `mask`."""


def store_all(address: int, values: tuple[Lanes, ...]) -> None:
    """Write lanes one after another, into `size_of(values)` bytes."""


def load_all(examples: tuple[Lanes, ...], address: int) -> Any:
    """Read what `store_all` wrote, given values of the same types."""


def size_of(values: tuple[Lanes, ...]) -> Any:
    """Their bytes."""


def constant_address(data: bytes) -> Any:
    """The address of some constant bytes, aligned to a cache line."""


def on_stack(item: type, count: int) -> Any:
    """An uninitialized span of a constant number of records or words, aligned to a cache line."""


def span_at(item: type, address: int, count: int) -> Any:
    """The span of `count` records or words at an address."""


def record_at(record: type, address: int) -> Any:
    """The record at an address."""


def read_only(record: type, address: int) -> Any:
    """The record at an address, given that neither it nor its lists change during this kernel."""


def assume(condition: bool) -> None:
    """Let the optimizer rely on a condition."""


def address_of(value: object, field: str | None = None) -> Any:
    """The address of a span, of a record, or of one of its fields."""


def atomic_load(address: int) -> Any:
    """Read a word. Like the other atomics, it is sequentially consistent."""


def atomic_add(address: int, amount: int) -> Any:
    """Add to a word and return its old value."""


def atomic_swap(address: int, new: int) -> Any:
    """Write a word and return its old value."""


def atomic_replace(address: int, old: int, new: int) -> Any:
    """Write a word only if it holds `old`, and return whether it did."""


def pause() -> None:
    """Tell the core that this loop is waiting for another."""


def float_mode() -> Any:
    """This thread's rounding, flushing and trapping of floats. IEEE 754's default is 0."""


def set_float_mode(mode: int) -> None:
    """Arithmetic that it is meant for must be behind a `call`."""


def call(address: int, *words: int) -> Any:
    """Call the C function at an address, with 64-bit arguments and result."""


class External(NamedTuple):
    """A C function of this process, found by name when the kernel is loaded."""

    name: str

    def __call__(self, *words: int) -> Any:
        """Call it with 64-bit arguments. Of a C `int` result only the low 32 bits are defined."""
