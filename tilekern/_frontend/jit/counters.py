"""Integers that a tape follows from round to round of a loop."""

from collections.abc import Callable
from typing import Any


class Counter(int):
    """A stand-in with an identity of its own, which a small integer lacks. No other code sees one.

    Arithmetic and an array's index keep it free to change. Any other use pins its value.
    """


def replaced(value: Any, change: Callable[[Counter], int] = int) -> Any:
    """With plain integers, also inside tuples and slices. The same object if it had no counter."""
    kind = type(value)
    if kind is Counter:
        return change(value)
    if kind is not tuple and kind is not slice:
        return value
    old = value if kind is tuple else (value.start, value.stop, value.step)
    new = [replaced(each, change) for each in old]
    if all(a is b for a, b in zip(old, new, strict=True)):
        return value
    return tuple(new) if kind is tuple else slice(*new)
