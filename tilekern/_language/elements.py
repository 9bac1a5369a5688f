"""The types of lanes."""

from typing import Any, NamedTuple, TypeAlias

Lanes: TypeAlias = Any
"""A vector in compiled code, which has no counterpart at run time. Complex values are pairs."""


class Element(NamedTuple):
    """The type of one lane."""

    kind: (
        str  # It is "bool", "int", "uint" or "float". In a listing it may be a narrow float's name.
    )
    bits: int

    def __call__(self, value: Lanes) -> Lanes:
        """Convert as C does. A float beyond an integer's range gives an arbitrary value."""


class Vector(NamedTuple):
    """The type of `length` lanes."""

    element: Element
    length: int


boolean = Element("bool", 1)
int8, int16, int32, int64 = (Element("int", bits) for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (Element("uint", bits) for bits in (8, 16, 32, 64))
float16, float32, float64 = (Element("float", bits) for bits in (16, 32, 64))
