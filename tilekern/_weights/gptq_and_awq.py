"""GPTQ's and AWQ's layers. Both store the transposed weight, with unsigned codes and zero points."""

import numpy as np

from .._blocks.layout import blocks_in
from .._blocks.quantized import Quantized
from . import repacking
from .configs import Config, setting
from .layers import WIDE_FLOATS, Layer
from .stored import Array


def gptq(layer: Layer, config: Config) -> Quantized:
    layout = setting(
        config, "checkpoint_format", str, setting(config, "format", str, "gptq")
    ).lower()
    if config.get("is_marlin_format") or layout not in ("gptq", "gptq_v2"):
        layout = "marlin" if config.get("is_marlin_format") else layout
        raise ValueError(f"tilekern does not read the checkpoint_format {layout}")
    words = _words(layer, "qweight")
    outputs, zero_words = words.shape[1], _words(layer, "qzeros")
    bits, group = setting(config, "bits", int, 4), _group(config)
    if config.get("dynamic") and "g_idx" in layer:  # Layers then have settings of their own.
        bits = 32 * zero_words.shape[1] // outputs
        group = int(np.count_nonzero(layer.tensors["g_idx"] == 0))
    if bits not in (4, 8):
        raise ValueError(f"it has {bits} bits, and tilekern reads 4 and 8")
    inputs = len(words) * 32 // bits
    layer.check_grouping("g_idx", inputs, group)
    # The first version stores each zero point less one, modulo its range. GPTQModel subtracts from
    # whole words, so that a zero borrows from the next.
    less = layout == "gptq"
    if less and "gptqmodel" in str(setting(config, "meta", dict, {}).get("quantizer")):
        zero_words, less = zero_words + np.int32(0xFFFFFFFF // (2**bits - 1)), False
    zeros = (repacking.fields(zero_words, bits) + np.uint8(less)) & (2**bits - 1)
    scales = _scales(layer, zeros, outputs, inputs, group)
    return _quantized(repacking.gptq_rows(words, bits), scales, zeros, bits, inputs, group)


def awq(layer: Layer, config: Config) -> Quantized:
    layout = setting(config, "version", str, setting(config, "format", str, "gemm")).lower()
    if layout != "gemm" or config.get("backend") == "llm-awq":
        layout = "llm-awq" if layout == "gemm" else layout
        raise ValueError(f"tilekern reads the version gemm, not {layout}")
    if (bits := setting(config, "bits", int, setting(config, "w_bit", int, 4))) != 4:
        raise ValueError(f"it has {bits} bits, and tilekern reads 4")
    words, group = _words(layer, "qweight"), _group(config)
    zeros = repacking.awq_fields(_words(layer, "qzeros"))
    scales = _scales(layer, zeros, 8 * words.shape[1], len(words), group)
    return _quantized(repacking.awq_rows(words), scales, zeros, bits, len(words), group)


def _words(layer: Layer, leaf: str) -> Array:
    if (words := layer.take_matrix(leaf, "int32")).ndim != 2:
        raise ValueError(f"{leaf} must have two axes, but has the shape {words.shape}")
    return words


def _group(config: Config) -> int | None:
    group = setting(config, "group_size", int, setting(config, "q_group_size", int, -1))
    return group if group > 0 else None


def _scales(layer: Layer, zeros: Array, outputs: int, inputs: int, group: int | None) -> Array:
    shape = blocks_in(inputs, group), outputs
    if zeros.shape != shape:
        raise ValueError(f"qzeros must hold zero points of shape {shape}, not {zeros.shape}")
    return layer.take("scales", *WIDE_FLOATS, shape=shape)


def _quantized(
    data: Array, scales: Array, zeros: Array, bits: int, inputs: int, group: int | None
) -> Quantized:
    zero_points = repacking.signed(zeros.T, bits)
    return Quantized(
        f"int{bits}",
        data,
        repacking.frozen(scales.T.copy()),
        shape=(len(data), inputs),
        block=(1, group if len(scales) > 1 else None),
        zero_points=zero_points if zero_points.any() else None,
    )
