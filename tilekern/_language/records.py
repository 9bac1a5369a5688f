"""Records: what Python writes and compiled code reads, with one layout for both.

Every field is a 64-bit word, and one annotated with another record holds its address. A list takes
two words, its items' distance from the field and their number, so packed records can be moved.
Compiled code sees a list as a span, which has `len`, indexing and iteration.
"""

import functools
import typing
from array import array
from collections.abc import Callable
from typing import Any, NamedTuple, Self

WORD = 8


@typing.dataclass_transform(eq_default=False)
class Fields:
    """Its annotations are its fields. A dataclass would take a millisecond of each import."""

    def __init__(self, *values: Any, **named: Any) -> None:
        vars(self).update(zip(type(self).__annotations__, values, strict=False), **named)

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        """`kw_only` is for type checkers."""

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{name: getattr(self, name) for name in _names_in(type(self))} | changes)  # type: ignore[arg-type]


@functools.cache
def _names_in(kind: type) -> list[str]:
    return [name for base in kind.__mro__[:-1] for name in base.__annotations__]


class Record(Fields):
    """Those that `pack` lays out."""


class Field(NamedTuple):
    offset: int  # in words
    item: type  # a record class, or `int` for a plain word
    is_list: bool


@functools.cache
def fields_of(record: type) -> dict[str, Field]:
    fields, offset = {}, 0
    for name, annotation in record.__annotations__.items():
        is_list = getattr(annotation, "__origin__", None) is list
        item: Any = typing.get_args(annotation)[0] if is_list else annotation
        fields[name] = Field(offset, item if issubclass(item, Record) else int, is_list)
        offset += 1 + is_list
    return fields


@functools.cache
def words_in(item: type) -> int:
    return 1 if item is int else sum(1 + field.is_list for field in fields_of(item).values())


def pack(record: Record, resolve: Callable[[Any], int]) -> bytes:
    """Lay out a record and its lists. `resolve` gives the word for a field that is no integer."""
    words: list[int] = []

    def append(items: list[Any], item: type) -> None:
        if item is int:
            words.extend(items)
            return
        at, fields = len(words), fields_of(item).items()
        words.extend([0] * (len(items) * words_in(item)))
        for each in items:
            for name, field in fields:
                value = getattr(each, name)
                if field.is_list:
                    words[at : at + 2] = (len(words) - at) * WORD, len(value)
                    append(value, field.item)
                    at += 2
                else:
                    words[at] = value if isinstance(value, int) else resolve(value)
                    at += 1

    append([record], type(record))
    return array("q", words).tobytes()
