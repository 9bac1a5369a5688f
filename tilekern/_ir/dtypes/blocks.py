"""The block-scaled formats, one row each."""

from typing import NamedTuple

from .table import DTYPES, DType, FloatFormat, run_of

ROUNDINGS = "floor", "ceil", "even", "rceil"


class BlockFormat(NamedTuple):
    """The scale's dtype decides the recipe. A power of two is that of the OCP's microscaling formats.
    Another byte is relative to one float32 for the whole array. A float32 stands alone.
    """

    name: str
    element: DType
    scale: DType
    block: int | None  # along the last axis. None if the caller chooses, over the last two

    @property
    def is_microscaled(self) -> bool:
        return not _format_of(self.scale).mantissa_bits

    @property
    def has_global_scale(self) -> bool:
        return self.scale.is_narrow and not self.is_microscaled

    @property
    def largest(self) -> float:
        return _format_of(self.element).limits[1]

    @property
    def scale_range(self) -> tuple[float, float]:
        """The least normal scale, and the largest."""
        form = _format_of(self.scale)
        return 2.0 ** (1 - form.bias), form.limits[1]

    @property
    def bytes(self) -> DType:
        """A block's packed codes."""
        return run_of(DTYPES["uint8"], (self.block or 1) * self.element.bits // 8)


def _format_of(dtype: DType) -> FloatFormat:
    assert dtype.format is not None
    return dtype.format


FORMATS = {
    name: BlockFormat(name, DTYPES[element], DTYPES[scale], block)
    for name, element, scale, block in (
        ("mxfp4", "float4_e2m1fn", "float8_e8m0fnu", 32),
        ("mxfp6_e2m3", "float6_e2m3fn", "float8_e8m0fnu", 32),
        ("mxfp6_e3m2", "float6_e3m2fn", "float8_e8m0fnu", 32),
        ("mxfp8_e4m3", "float8_e4m3fn", "float8_e8m0fnu", 32),
        ("mxfp8_e5m2", "float8_e5m2", "float8_e8m0fnu", 32),
        ("nvfp4", "float4_e2m1fn", "float8_e4m3fn", 16),
        ("fp8", "float8_e4m3fn", "float32", None),
    )
}
