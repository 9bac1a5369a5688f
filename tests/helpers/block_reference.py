"""The block-scaled formats, an element at a time and in exact arithmetic."""

import bisect
import functools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np

# The element's dtype, its bits and mantissa bits, and the largest exponent.
ELEMENTS = {
    "mxfp4": ("float4_e2m1fn", 4, 1, 2),
    "mxfp6_e2m3": ("float6_e2m3fn", 6, 3, 2),
    "mxfp6_e3m2": ("float6_e3m2fn", 6, 2, 4),
    "mxfp8_e4m3": ("float8_e4m3fn", 8, 3, 8),
    "mxfp8_e5m2": ("float8_e5m2", 8, 2, 15),
    "nvfp4": ("float4_e2m1fn", 4, 1, 2),
    "fp8": ("float8_e4m3fn", 8, 3, 8),
}
MX = [name for name in ELEMENTS if name.startswith("mx")]


@functools.cache
def sizes(name):
    """The finite magnitudes, by code."""
    dtype, bits, *_ = ELEMENTS[name]
    every = np.arange(2 ** (bits - 1), dtype="u1").view(getattr(ml_dtypes, dtype)).astype(float)
    return [Fraction(each) for each in every if math.isfinite(each)]


def code_of(name, value, divisor=1):
    """Nearest, with ties to the even code, and saturated."""
    table, size = sizes(name), abs(Fraction(float(value))) / divisor
    above = min(bisect.bisect_left(table, size), len(table) - 1)
    code = min({max(above - 1, 0), above}, key=lambda n: (abs(table[n] - size), n % 2))
    return code | int(np.signbit(value)) << ELEMENTS[name][1] - 1


def packed(codes, bits):
    number = sum(int(code) << bits * n for n, code in enumerate(codes))
    return list(number.to_bytes(-(-len(codes) * bits // 8), "little"))


def mx_block(name, values, rounding):
    """The scale's byte and the codes."""
    *_, mantissa_bits, emax = ELEMENTS[name]
    if not all(map(math.isfinite, values)):
        return 0xFF, [0] * len(values)
    half, exponent = math.frexp(max(map(abs, values)))
    m = 2 * Fraction(half)
    rises = {
        "floor": False,
        "ceil": m > 1,
        "even": m >= 2 - Fraction(1, 2 ** (mantissa_bits + 1)),
        "rceil": m > sizes(name)[-1] / 2**emax,
    }[rounding]
    e = min(max(exponent - 1 - emax + rises, -127), 127) if m else -127
    return e + 127, [code_of(name, each, Fraction(2) ** e) for each in values]


def nvfp4_block(values, g):
    values = np.float32(values)
    scale = code_of("fp8", np.clip(abs(values).max() / np.float32(6) / g, 2**-6, 448))
    factor = np.float32(1) / g / np.float32(sizes("fp8")[scale])
    return scale, [code_of("nvfp4", each) for each in values * factor]


def quantized(x, name, rounding="floor"):
    """The data, the scales' bytes and the global scale."""
    length, bits = 16 if name == "nvfp4" else 32, ELEMENTS[name][1]
    wide = np.pad(x.astype(float), [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % length)])
    g = max(np.float32(abs(wide).max(initial=0)) / np.float32(2688), np.float32(2**-120))
    blocks = [
        nvfp4_block(each, g) if name == "nvfp4" else mx_block(name, each.tolist(), rounding)
        for each in wide.reshape(-1, length)
    ]
    data, scales = [packed(codes, bits) for _, codes in blocks], [scale for scale, _ in blocks]
    return *(np.uint8(each).reshape(*x.shape[:-1], -1) for each in (data, scales)), g


def fp8_quantized(x, block):
    """The data, the scales, and each element's scale."""
    x = x.astype("f4")
    extents = [*[1] * (x.ndim - 2), *block] if block else [None] * x.ndim
    extents = [extent or length for extent, length in zip(extents, x.shape, strict=True)]
    scales, spread = np.empty(-(-np.array(x.shape) // extents), "f4"), np.empty(x.shape, "f4")
    for index in np.ndindex(scales.shape):
        part = tuple(
            slice(n * each, (n + 1) * each) for n, each in zip(index, extents, strict=True)
        )
        scales[index] = spread[part] = max(abs(x[part]).max() / np.float32(448), 2.0**-126)
    return np.clip(x / spread, -448, 448).astype(ml_dtypes.float8_e4m3fn).view("u1"), scales, spread


def dequantized(q):
    dtype, bits, *_ = ELEMENTS[q.format]
    digits = np.unpackbits(q.data, -1, bitorder="little").reshape(*q.scales.shape, -1, bits)
    codes = np.packbits(digits, -1, "little")[..., 0].view(getattr(ml_dtypes, dtype))
    scales = np.float32(1 if q.global_scale is None else q.global_scale) * q.scales.astype("f4")
    values = codes.astype("f4") * scales[..., None]
    return values.reshape(*q.shape[:-1], -1)[..., : q.shape[-1]]
