"""Makes one weight of each quantized layer's tensors, by the conventions of the config's producer."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from .._blocks.quantized import Quantized
from .._ir.dtypes.table import DTYPES
from . import compressed_tensors
from .configs import Config, setting
from .gptq_and_awq import awq, gptq
from .layers import WIDE_FLOATS, Layer, as_block, scaled_bytes
from .stored import Array, about

# These say how to round activations and the attention's cache, which tilekern never does.
_OF_ACTIVATIONS = re.compile(
    r"(input|output|activation|[qkv]|kv)(_global)?_(scale|scale_ub|zero_point)|[kv]_bias"
)
# No unquantized model has such a name.
_OF_SCHEMES = re.compile(
    r"qweight|qzeros|weight_packed|(.*_)?weight_(global_)?scale(_2|_inv)?|pre_quant_scale|svdquant_.*"
)
_MODELOPT = {
    **dict.fromkeys(
        ("FP8", "FP8_PER_CHANNEL_PER_TOKEN", "FP8_PB_WO", "FP8_PB_REAL"), "float8_e4m3fn"
    ),
    **dict.fromkeys(("W8A16", "W8A8_SQ_PER_CHANNEL"), "int8"),
    **dict.fromkeys(("NVFP4", "W4A16_NVFP4", "NVFP4_AWQ", "NVFP4_SVD"), "nvfp4"),
    **dict.fromkeys(("MXFP4", "W4A16_MXFP4", "W4A8_MXFP4_FP8"), "mxfp4"),
    "MXFP8": "mxfp8_e4m3",
}


def _modelopt(layer: Layer, config: Config) -> Quantized:
    mixed: Config = setting(config, "quantized_layers", dict, {})
    owners = [each for each in mixed if layer.prefix.startswith(f"{each}.")]
    config = mixed[max(owners, key=len)] if owners else config
    algorithm = setting(config, "quant_algo", str, "none").upper()
    if (format := _MODELOPT.get(algorithm)) is None:
        raise ValueError(f"tilekern does not read the quant_algo {algorithm}")
    if format in DTYPES:
        codes, scales = (
            layer.take_matrix("weight", format),
            layer.take("weight_scale", *WIDE_FLOATS),
        )
        if scales.ndim == 4 and scales.shape[1::2] == (1, 1):
            scales = scales[:, 0, :, 0]
        return scaled_bytes(
            codes, scales, [as_block([setting(config, "group_size", int, 0) or 128] * 2)]
        )
    codes = layer.take_matrix("weight", "float8_e4m3fn" if format == "mxfp8_e4m3" else "uint8")
    if format == "nvfp4":
        scales = layer.take("weight_scale", "float8_e4m3fn")
        return Quantized(format, codes, scales, layer.take_number("weight_scale_2"))
    scales = layer.take("weight_scale", "uint8", "float8_e8m0fnu")
    is_flat = scales.shape[1:] == (1,)
    return Quantized(format, codes, scales.reshape(*codes.shape[:-1], -1) if is_flat else scales)


def _fp8(layer: Layer, config: Config, leaf: str = "weight") -> Quantized:
    """DeepSeek's and vLLM's. Despite its name, `weight_scale_inv` multiplies the codes."""
    names = [each for each in (f"{leaf}_scale_inv", f"{leaf}_scale", "scale") if each in layer]
    codes = layer.take_matrix(leaf, "float8_e4m3fn", "int8")
    scales = layer.take([*names, f"{leaf}_scale_inv"][0], *WIDE_FLOATS, "float8_e8m0fnu", "uint8")
    if scales.itemsize == 1:
        scales = scales.view(DTYPES["float8_e8m0fnu"].numpy)
    if codes.dtype.kind == "i":  # Each byte is then two float4 codes.
        return Quantized("mxfp4", codes.view("uint8"), scales)
    return scaled_bytes(codes, scales, [as_block(config.get("weight_block_size") or [128, 128])])


def _unknown(layer: Layer, config: Config) -> Quantized:
    raise ValueError("it is quantized, but no config beside the file says how")


_SCHEMES: dict[str, Callable[[Layer, Config], Quantized]] = {
    "awq": awq,
    "compressed-tensors": compressed_tensors.weight,
    "fp8": _fp8,
    "gptq": gptq,
    "modelopt": _modelopt,
    "mxfp4": _unknown,  # gpt-oss, whose tensors need no config
}


def is_coded(tensor: Array) -> bool:
    """Return whether its dtype is one that codes are stored in."""
    if tensor.itemsize == 1:
        return tensor.dtype.kind != "b"
    return tensor.dtype.kind in "iu" and tensor.itemsize < 8


def weights_of(tensors: dict[str, Array], config: Config) -> dict[str, Array | Quantized]:
    scheme, title = _scheme_of(tensors, config)
    layers: dict[str, dict[str, Array]] = defaultdict(dict)
    for name in sorted(tensors):
        leaf = name.rpartition(".")[2]
        layers[name.removesuffix(leaf)][leaf] = tensors[name]
    weights: dict[str, Array | Quantized] = {}
    for prefix, own in layers.items():
        layer = Layer(prefix, own)  # Each reader takes its tensors out of it.
        found: list[tuple[str, Array | Quantized]] = [
            *_experts(layer, scheme, config),
            *_linear(layer, scheme, title, config),
            *_plain(layer, scheme, title),
        ]
        for name, weight in found:
            # bitsandbytes names a weight's scales under the weight.
            if (under := layers.get(f"{name}.")) and name in tensors and is_coded(tensors[name]):
                raise ValueError(f"{name} ({title}): tilekern cannot represent its {min(under)}")
            if weights.setdefault(name, weight) is not weight:
                raise ValueError(f"{name} ({title}): it is stored both plain and quantized")
    return weights


def _scheme_of(tensors: dict[str, Array], config: Config) -> tuple[str, str]:
    """Also return its name for messages. A scheme that is refused whole is named with one of its tensors."""
    default = "modelopt" if "quant_algo" in config else ""
    scheme = setting(config, "quant_method", str, default).lower()
    title = scheme or ("an unnamed scheme" if config else "no quantization_config")
    example = min(tensors, key=lambda name: (not is_coded(tensors[name]), name), default="")
    with about(f"{example} ({title})"):
        if config and scheme not in _SCHEMES:
            raise ValueError(f"tilekern reads only the schemes {', '.join(_SCHEMES)}")
        if scheme == "compressed-tensors":
            compressed_tensors.check_config(config)
    return scheme, title


def _experts(layer: Layer, scheme: str, config: Config) -> Iterator[tuple[str, Quantized]]:
    """Yield the stacked weights, which have names of their own in place of `weight`."""
    for leaf, tensor in [*layer.tensors.items()]:
        # gpt-oss has `name_blocks` for transformers, and `name.blocks` for its own code.
        stem = leaf.removesuffix("blocks")
        if (
            stem != leaf
            and stem[-1:] in ("", "_")
            and f"{stem}scales" in layer
            and is_coded(tensor)
        ):
            name = (layer.prefix + stem)[:-1]
            with about(f"{name} (mxfp4)"):
                scales = layer.take(f"{stem}scales", "uint8", "float8_e8m0fnu")
                yield name, Quantized("mxfp4", layer.take_matrix(leaf, "uint8"), scales)
        elif scheme == "fp8" and leaf != "weight" and f"{leaf}_scale_inv" in layer:
            with about(f"{layer.prefix}{leaf} (fp8)"):
                yield layer.prefix + leaf, _fp8(layer, config, leaf)


def _linear(
    layer: Layer, scheme: str, title: str, config: Config
) -> Iterator[tuple[str, Quantized]]:
    """Yield the layer's weight if it is quantized. Only its bias may then be left over."""
    leaves = layer.tensors.keys()
    # Without a scheme, a weight may be plain float8 or integers, if nothing beside it could scale it.
    may_be_scaled = scheme or leaves - {"weight", "bias"}
    has_codes = may_be_scaled and "weight" in layer and is_coded(layer.tensors["weight"])
    if not (has_codes or leaves & {"qweight", "weight_packed", "weight_scale", "weight_scale_inv"}):
        return
    with about(f"{layer.prefix}weight ({title})"):
        if "pre_quant_scale" in layer:
            raise ValueError("tilekern cannot represent its pre_quant_scale")
        weight = _SCHEMES.get(scheme, _unknown)(layer, config)
        for leaf in sorted(leaves - {"bias"}):
            if not _OF_ACTIVATIONS.fullmatch(leaf):
                raise ValueError(f"tilekern cannot represent its {leaf}")
            layer.take(leaf)
    yield f"{layer.prefix}weight", weight


def _plain(layer: Layer, scheme: str, title: str) -> Iterator[tuple[str, Array]]:
    for leaf, tensor in layer.tensors.items():
        # Older models have their attention's mask as a `bias` of bytes.
        has_codes = tensor.ndim > 1 and tensor.itemsize == 1 and is_coded(tensor) and leaf != "bias"
        # AWQ divides some activations by `scales` that belong to no weight.
        if _OF_SCHEMES.fullmatch(leaf) or (scheme and (has_codes or leaf == "scales")):
            raise ValueError(
                f"{layer.prefix}{leaf} ({title}): tilekern cannot represent it in a weight"
            )
        yield layer.prefix + leaf, tensor
