"""Compares an array with a layout, without the tuples that its `shape` and `strides` would make."""

from typing import Any

from ..._language.memory import record_at, span_at
from ..._language.records import Record
from ..platform import C_INT, CALLEE_OFFSET, array_at, word_at
from . import python


class Expected(Record):
    """The first three are addresses of objects."""

    no: int
    yes: int
    dtype: int
    shape: list[int]
    strides: list[int]


def has_layout(function: int, arguments: int, count: int, names: int) -> Any:
    """Python calls this directly, with one argument, which must be an array."""
    expected = record_at(Expected, word_at(function + CALLEE_OFFSET))
    array, rank = array_at(word_at(arguments)), len(expected.shape)
    difference = array.dtype ^ expected.dtype | array.ndim & C_INT ^ rank
    shape, strides = span_at(int, array.shape, rank), span_at(int, array.strides, rank)
    for axis in range(0 if difference else rank):
        difference |= shape[axis] ^ expected.shape[axis] | strides[axis] ^ expected.strides[axis]
    answer = expected.no if difference else expected.yes
    python.hold(answer)
    return answer
