"""Every supported dtype, one row each, and the groups that ops are declared on."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from .._language.elements import Element, boolean, float32


class FloatFormat(NamedTuple):
    """A binary float. Its codec and its order are derived from these parameters."""

    exponent_bits: int
    mantissa_bits: int
    bias: int

    @property
    def sign_bit(self) -> int:
        return 1 << (self.exponent_bits + self.mantissa_bits)

    @property
    def infinity(self) -> int:
        return self.sign_bit - (1 << self.mantissa_bits)


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    kind: Literal["bool", "int", "uint", "float"]
    bits: int
    format: FloatFormat | None = None

    def __repr__(self) -> str:
        return self.name

    @property
    def itemsize(self) -> int:
        return -(-self.bits // 8)

    @property
    def storage(self) -> Element:
        """The lanes that memory is read as."""
        return Element("uint", 8 * self.itemsize)

    @property
    def compute(self) -> Element:
        """The lanes that rules see."""
        if self.kind == "bool":
            return boolean
        return float32 if self.is_narrow_float else Element(self.kind, 8 * self.itemsize)

    @property
    def compute_dtype(self) -> "DType":
        return DTYPES["float32"] if self.is_narrow_float else self

    @property
    def is_narrow_float(self) -> bool:
        return self.kind == "float" and self.bits < 32

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer or a bool."""
        if self.kind == "int":
            return -(1 << (self.bits - 1)), (1 << (self.bits - 1)) - 1
        return 0, (1 << self.bits) - 1

    @property
    def numpy(self) -> np.dtype[Any]:
        if self.name not in np.sctypeDict:
            import ml_dtypes  # noqa: F401  (registers its names; too slow to import unasked)
        return np.dtype(self.name)


def _float(name: str, *parameters: Any) -> DType:
    form = FloatFormat(*parameters)
    return DType(name, "float", 1 + form.exponent_bits + form.mantissa_bits, form)


DTYPES = {
    row.name: row
    for row in (
        DType("bool", "bool", 1),
        DType("int8", "int", 8),
        DType("int16", "int", 16),
        DType("int32", "int", 32),
        DType("int64", "int", 64),
        DType("uint8", "uint", 8),
        DType("uint16", "uint", 16),
        DType("uint32", "uint", 32),
        DType("uint64", "uint", 64),
        _float("bfloat16", 8, 7, 127),
        _float("float16", 5, 10, 15),
        _float("float32", 8, 23, 127),
        _float("float64", 11, 52, 1023),
    )
}


def _of_kind(*kinds: str) -> frozenset[DType]:
    return frozenset(dtype for dtype in DTYPES.values() if dtype.kind in kinds)


BOOLS = _of_kind("bool")
INTEGERS = _of_kind("int", "uint")
FLOATS = _of_kind("float")
REALS = BOOLS | INTEGERS | FLOATS
EVERY = frozenset(DTYPES.values())


def row_for(op: str, dtype: np.dtype[Any]) -> DType:
    if dtype.name not in DTYPES:
        raise TypeError(
            f"{op}: dtype {dtype} is not supported; convert the operand to one of {', '.join(DTYPES)}"
        )
    return DTYPES[dtype.name]
