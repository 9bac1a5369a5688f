"""One call of an op on earlier values, as plain data. Fused functions and groups are lists of these."""

import struct
from typing import Any, NamedTuple

import numpy as np

from .dtypes.table import DTYPES

OPERAND, CONSTANT, ENTRY = "operand", "constant", "entry"


class Step(NamedTuple):
    """Pickles and the digests of fused functions depend on the order of these fields."""

    op: Any  # an op's name, a fused function's op, or one of the three above
    args: tuple[Any, ...] = ()  # the numbers of earlier steps, or in a group None for a default
    options: tuple[tuple[str, Any], ...] = ()  # A dtype is given by its name.
    part: int = 0  # which of the op's results, or the position of a fused function's operand
    # Only fused functions use the rest.
    value: Any = None  # a constant's value
    guard: int | None = None  # the step of the condition under which an op may refuse its data

    @property
    def keywords(self) -> dict[str, Any]:
        """The options as the op takes them."""
        return {
            name: DTYPES[each].numpy if name == "dtype" else each for name, each in self.options
        }

    @property
    def identity(self) -> tuple[Any, ...]:
        """A key that tells 1 from 1.0, 0.0 from -0.0, and one NaN from another."""
        value, kind = self.value, type(self.value).__name__
        if isinstance(value, np.generic):
            value = np.asarray(value).tobytes()
        elif type(value) in (int, float):
            value = hex(value) if type(value) is int else struct.pack("d", value)
        return *self._replace(value=value), kind
