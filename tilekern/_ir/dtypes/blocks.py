"""The quantized formats, one row each."""

from typing import NamedTuple

from .table import DTYPES, DType, FloatFormat, run_of

ROUNDINGS = "floor", "ceil", "even", "rceil"


class BlockFormat(NamedTuple):
    """The scale's dtype decides the recipe. A power of two is that of the OCP's microscaling formats.
    Another byte is relative to one float32 for the whole array. A float32 stands alone.

    A format of GGUF has its scales inside its blocks. Its element only says how a manifest lists it.
    """

    name: str
    element: DType
    scale: DType
    block: int | None  # along the last axis. None if the caller chooses, over the last two
    gguf_bytes: int = 0  # of a block
    can_quantize: bool = True

    @property
    def is_gguf(self) -> bool:
        return self.gguf_bytes > 0

    @property
    def is_integer(self) -> bool:
        """Whether it has integer codes, and may have a zero point beside each scale."""
        return self.element.kind == "int" and not self.is_gguf

    @property
    def listed_as(self) -> set[str]:
        """What a manifest must list for `quantize` and `dequantize`, besides the dtype of the values."""
        return set() if self.element.format else {self.element.name}

    @property
    def extra(self) -> DType:
        """The dtype of its zero points, or else of its global scale."""
        return DTYPES["int8" if self.is_integer else "float32"]

    @property
    def is_microscaled(self) -> bool:
        return not self.is_gguf and not _format_of(self.scale).mantissa_bits

    @property
    def has_global_scale(self) -> bool:
        return self.scale.is_narrow and not self.is_microscaled

    @property
    def largest(self) -> float:
        return (self.element.format or self.element).limits[1]

    @property
    def scale_range(self) -> tuple[float, float]:
        """The least normal scale, and the largest."""
        form = _format_of(self.scale)
        return 2.0 ** (1 - form.bias), form.limits[1]

    @property
    def bytes(self) -> DType:
        """A block's packed codes."""
        size = self.gguf_bytes or max(1, (self.block or 1) * self.element.bits // 8)
        return run_of(DTYPES["uint8"], size)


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
        ("int8", "int8", "float32", None),
        ("int4", "int4", "float32", None),
    )
} | {
    name: BlockFormat(name, DTYPES[element], DTYPES["uint8"], block, size, name[-1] in "01")
    for name, element, block, size in (
        ("q4_0", "int4", 32, 18),
        ("q4_1", "int4", 32, 20),
        ("q5_0", "int8", 32, 22),
        ("q5_1", "int8", 32, 24),
        ("q8_0", "int8", 32, 34),
        ("q2_k", "int4", 256, 84),
        ("q3_k", "int4", 256, 110),
        ("q4_k", "int4", 256, 144),
        ("q5_k", "int8", 256, 176),
        ("q6_k", "int8", 256, 210),
        ("iq4_nl", "int4", 32, 18),
        ("iq4_xs", "int4", 256, 136),
        ("mxfp4_gguf", "int4", 32, 17),
    )
}


def formats_for(listed: set[DType]) -> list[BlockFormat]:
    """Return those that `quantize` and `dequantize` have in a manifest that lists these dtypes."""
    return [each for each in FORMATS.values() if not each.listed_as or each.element in listed]


def scale_dtypes(form: BlockFormat) -> list[DType]:
    """Return the dtypes that scales may have. Checkpoints often keep them in the model's own dtype."""
    if form.block:
        return [form.scale]
    names = "bfloat16", "float16", *["float8_e8m0fnu"] * (not form.is_integer)
    return [form.scale, *(DTYPES[each] for each in names)]
