"""compressed-tensors' layers. The tensors' dtypes and shapes tell which of the config's groups is theirs."""

import numpy as np

from .._blocks.layout import Block
from .._blocks.quantized import Quantized
from . import repacking
from .configs import Config, setting
from .layers import WIDE_FLOATS, Layer, as_block, fitting_block, scaled_bytes
from .stored import Array

_FORMATS = """
    dense mixed-precision int-quantized float-quantized naive-quantized pack-quantized mxfp8-quantized
    nvfp4-pack-quantized mxfp4-pack-quantized mxfp6-pack-quantized
"""


def check_config(config: Config) -> None:
    """Refuse what changes a layer's meaning without a trace in its tensors."""
    for each in config, *_groups(config):
        if (format := setting(each, "format", str, "dense")) not in _FORMATS.split():
            raise ValueError(f"tilekern does not read the format {format}")
    sparsity: Config = setting(config, "sparsity_config", dict, {})
    if (format := setting(sparsity, "format", str, "dense")) != "dense":
        raise ValueError(f"tilekern does not read the format {format}")
    for transform in _groups(setting(config, "transform_config", dict, {})):
        for use in setting(transform, "apply", list, []):
            if not (place := setting(use, "location", str, "")).startswith("weight_"):
                raise ValueError(f"its transform_config rotates the {place} when the model runs")


def weight(layer: Layer, config: Config) -> Quantized:
    if "weight_packed" in layer:
        codes = layer.take_matrix("weight_packed", "int32", "uint8")
    else:
        codes = layer.take_matrix("weight", "int8", "float8_e4m3fn")
    groups: list[Config] = [setting(each, "weights", dict, {}) for each in _groups(config)]
    q = (_integers if codes.dtype.kind == "i" else _floats)(layer, codes, [*filter(None, groups)])
    # Older releases store -1 throughout where the inputs are in order.
    if "weight_g_idx" in layer and (layer.tensors["weight_g_idx"] == -1).all():
        layer.take("weight_g_idx")
    layer.check_grouping("weight_g_idx", q.shape[-1], q.block and q.block[1])
    if "weight_shape" in layer and (shape := layer.take("weight_shape").tolist()) != [*q.shape]:
        raise ValueError(f"weight_shape is {shape!r:.60}, but the codes have the shape {q.shape}")
    return q


def _groups(config: Config) -> list[Config]:
    return [*setting(config, "config_groups", dict, {}).values()]


def _blocks(groups: list[Config]) -> list[Block]:
    sizes = [setting(each, "group_size", int, -1) for each in groups]
    tiles = [as_block(each["block_structure"]) for each in groups if each.get("block_structure")]
    return [*((1, size) for size in sizes if size > 0), *tiles]


def _floats(layer: Layer, codes: Array, groups: list[Config]) -> Quantized:
    if "weight_zero_point" in layer and layer.take("weight_zero_point").astype(bool).any():
        raise ValueError("tilekern has no zero points for float codes")
    if codes.dtype != np.uint8:
        scales = layer.take("weight_scale", *WIDE_FLOATS, "uint8", "float8_e8m0fnu")
        if scales.itemsize == 1:
            return Quantized("mxfp8_e4m3", codes, scales)
        return scaled_bytes(codes, scales, _blocks(groups))
    if "weight_global_scale" in layer:
        with np.errstate(all="ignore"):
            overall = 1 / layer.take_number("weight_global_scale")
        return Quantized(
            "nvfp4", codes, layer.take_matrix("weight_scale", "float8_e4m3fn"), overall
        )
    scales = layer.take_matrix("weight_scale", "uint8", "float8_e8m0fnu")
    bits = codes.shape[-1] // scales.shape[-1] // 4
    if not any(each.get("num_bits") == bits and each.get("group_size") == 32 for each in groups):
        raise ValueError(
            f"codes of shape {codes.shape} and scales of shape {scales.shape} fit no group of the config"
        )
    return Quantized("mxfp6_e2m3" if bits == 6 else "mxfp4", codes, scales)


def _integers(layer: Layer, codes: Array, groups: list[Config]) -> Quantized:
    scales = layer.take("weight_scale", *WIDE_FLOATS)
    groups = [each for each in groups if each.get("type", "int") == "int"]
    if codes.dtype == np.int8:
        return scaled_bytes(codes, scales, _blocks(groups), _zero_points(layer, scales, 8, groups))
    stored = layer.take("weight_shape", "int32", "int64", shape=(codes.ndim,))
    shape = tuple(stored.tolist())
    widths = {setting(each, "num_bits", int, 8) for each in groups}
    widths = {each for each in widths if (*shape[:-1], -(-shape[-1] * each // 32)) == codes.shape}
    if widths not in ({4}, {8}):
        raise ValueError(
            f"tilekern reads 4 and 8 bits, but by the config, words of shape {codes.shape} for a weight "
            f"of shape {shape} have {' or '.join(map(str, widths)) or 'no width of'} bits"
        )
    bits = widths.pop()
    block = fitting_block(shape, scales, _blocks(groups))
    zero_points = _zero_points(layer, scales, bits, groups)
    data = codes.view(np.uint8)[..., : -(-shape[-1] * bits // 8)]
    data = data if bits == 4 else repacking.signed(data, bits)
    return Quantized(f"int{bits}", data, scales, shape=shape, block=block, zero_points=zero_points)


def _zero_points(layer: Layer, scales: Array, bits: int, groups: list[Config]) -> Array | None:
    if "weight_zero_point" not in layer and any(each.get("symmetric", True) for each in groups):
        return None
    if scales.ndim < 2 or layer.tensors.get("weight_zero_point", scales).dtype != np.int32:
        return layer.take("weight_zero_point", "int8", shape=scales.shape)
    # These are packed along the outputs.
    *stack, outputs, blocks = scales.shape
    words = layer.take("weight_zero_point", shape=(*stack, -(-outputs * bits // 32), blocks))
    unsigned = repacking.fields(words.swapaxes(-1, -2), bits)[..., :outputs]
    return repacking.signed(unsigned.swapaxes(-1, -2), bits)
