"""Every supported dtype, one row each, and the groups that ops are declared on."""

import functools
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from ..._language.elements import Element
from ..._language.records import Fields
from ..caching import cached_property


class FloatFormat(NamedTuple):
    """A binary float. Its codec and its order are derived from these parameters."""

    exponent_bits: int
    mantissa_bits: int
    bias: int
    # "ieee": the top exponent has the infinities and NaNs. The others have no infinity, and NaN is
    # the "top" code, or has the place of "minus_zero", or there is "none".
    nan: Literal["ieee", "top", "minus_zero", "none"] = "ieee"
    is_signed: bool = True

    @property
    def sign_bit(self) -> int:
        """Just above the magnitude's code, also where no sign is stored."""
        return 1 << (self.exponent_bits + self.mantissa_bits)

    @property
    def largest_code(self) -> int:
        """Of a finite magnitude."""
        return self.sign_bit - 1 - {"ieee": 1 << self.mantissa_bits, "top": 1}.get(self.nan, 0)

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the greatest finite value. Without mantissa bits there is no zero."""
        exponent, fraction = divmod(self.largest_code, 1 << self.mantissa_bits)
        largest = (1 + fraction / (1 << self.mantissa_bits)) * 2.0 ** (exponent - self.bias)
        return (
            -largest if self.is_signed else 0.0 if self.mantissa_bits else 2.0**-self.bias,
            largest,
        )


class DType(Fields):
    name: str
    kind: Literal["bool", "int", "uint", "float", "complex", "run"]
    bits: int
    format: FloatFormat | None = None
    # Of a complex dtype's real and imaginary parts, or of a run's items.
    part_name: str | None = None

    def __repr__(self) -> str:
        return self.name

    @cached_property
    def itemsize(self) -> int:
        return -(-self.bits // 8)

    @cached_property
    def part(self) -> "DType":
        return DTYPES[self.part_name] if self.part_name else self

    @cached_property
    def parts(self) -> int:
        return self.itemsize // self.part.itemsize

    @property
    def storage(self) -> Element:
        """The lanes that memory is read as, one for each part."""
        return Element("uint", 8 * self.part.itemsize)

    @property
    def compute(self) -> Element:
        """The lanes that rules see."""
        wide = self.compute_dtype.part
        return Element(wide.kind, wide.bits)

    @cached_property
    def compute_dtype(self) -> "DType":
        least_bits = {"int": 8, "uint": 8, "float": 32, "complex": 64}.get(self.kind, 1)
        return DTYPES[f"{self.kind}{least_bits}"] if self.bits < least_bits else self

    @property
    def is_narrow(self) -> bool:
        """Whether it is computed on in a wider dtype."""
        return self.compute_dtype is not self

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer or a bool."""
        if self.kind == "int":
            return -(1 << (self.bits - 1)), (1 << (self.bits - 1)) - 1
        return 0, (1 << self.bits) - 1

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self.name not in np.sctypeDict:
            import ml_dtypes  # noqa: F401  (registers its names; too slow to import unasked)
        return np.dtype(self.name)


def _float(name: str, *parameters: Any, is_signed: bool = True) -> DType:
    form = FloatFormat(*parameters)._replace(is_signed=is_signed)
    return DType(name, "float", is_signed + form.exponent_bits + form.mantissa_bits, form)


DTYPES = {
    row.name: row
    for row in (
        DType("bool", "bool", 1),
        *(DType(f"int{bits}", "int", bits) for bits in (1, 2, 4, 8, 16, 32, 64)),
        *(DType(f"uint{bits}", "uint", bits) for bits in (1, 2, 4, 8, 16, 32, 64)),
        _float("float4_e2m1fn", 2, 1, 1, "none"),
        _float("float6_e2m3fn", 2, 3, 1, "none"),
        _float("float6_e3m2fn", 3, 2, 3, "none"),
        _float("float8_e3m4", 3, 4, 3),
        _float("float8_e4m3", 4, 3, 7),
        _float("float8_e4m3b11fnuz", 4, 3, 11, "minus_zero"),
        _float("float8_e4m3fn", 4, 3, 7, "top"),
        _float("float8_e4m3fnuz", 4, 3, 8, "minus_zero"),
        _float("float8_e5m2", 5, 2, 15),
        _float("float8_e5m2fnuz", 5, 2, 16, "minus_zero"),
        _float("float8_e5m3fnu", 5, 3, 15, "top", is_signed=False),
        _float("float8_e8m0fnu", 8, 0, 127, "top", is_signed=False),
        _float("bfloat16", 8, 7, 127),
        _float("float16", 5, 10, 15),
        _float("float32", 8, 23, 127),
        _float("float64", 11, 52, 1023),
        DType("bcomplex32", "complex", 32, part_name="bfloat16"),
        DType("complex32", "complex", 32, part_name="float16"),
        DType("complex64", "complex", 64, part_name="float32"),
        DType("complex128", "complex", 128, part_name="float64"),
    )
}


@functools.cache
def run_of(item: DType, count: int) -> DType:
    """Adjacent items as one element, for rules on whole blocks. NumPy knows no such dtype."""
    return DType(f"{item}x{count}", "run", 8 * item.itemsize * count, part_name=item.name)


Group: TypeAlias = frozenset[DType]


def _of_kind(*kinds: str) -> Group:
    return frozenset(dtype for dtype in DTYPES.values() if dtype.kind in kinds)


BOOLS = _of_kind("bool")
SIGNED = _of_kind("int")
INTEGERS = _of_kind("int", "uint")
FLOATS = _of_kind("float")
COMPLEX = _of_kind("complex")
REALS = BOOLS | INTEGERS | FLOATS
EVERY = REALS | COMPLEX
LONG_INTEGERS = frozenset(dtype for dtype in INTEGERS if dtype.bits == 64)
NARROW_FLOATS = frozenset(dtype for dtype in FLOATS if dtype.is_narrow)
ML_FLOATS = NARROW_FLOATS - {DTYPES["float16"]}
SINGLE_FLOATS = FLOATS - {DTYPES["float64"]}
"""Those that rules see as float32."""


_ROWS_BY_TYPE: dict[type, DType] = {}  # `dtype.name` takes microseconds


def row_for(op: str, dtype: np.dtype[Any]) -> DType:
    row = _ROWS_BY_TYPE.get(dtype.type) or DTYPES.get(dtype.name)
    if row is None:
        raise TypeError(
            f"{op}: dtype {dtype} is not supported; convert it to a bool, integer, float or "
            "complex dtype (`tilekern ops` lists them)"
        )
    _ROWS_BY_TYPE[dtype.type] = row
    return row
