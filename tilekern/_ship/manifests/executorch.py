"""ExecuTorch's `selected_operators.yaml`."""

import re
import reprlib
from collections.abc import Mapping
from typing import Any

import yaml

from ..._ir.dtypes.table import DTYPES
from ..._ir.ops import Op
from ..selection import Selection

# c10::ScalarType. The rest are quantized, packed, or of a width that NumPy lacks.
_SCALAR_TYPES = {
    **dict(
        enumerate(["uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"])
    ),
    **{8: "complex32", 9: "complex64", 10: "complex128", 11: "bool", 15: "bfloat16"},
    **{23: "float8_e5m2", 24: "float8_e4m3fn", 25: "float8_e5m2fnuz", 26: "float8_e4m3fnuz"},
    **{27: "uint16", 28: "uint32", 29: "uint64", 30: "uint1", 31: "uint2", 33: "uint4"},
    **{37: "int1", 38: "int2", 40: "int4", 44: "float8_e8m0fnu"},
}
# For tilekern's ops, the ATen names that select them in every overload not listed below.
_ATEN_NAMES = {
    "add axpy": "add",
    "subtract axpy": "sub subtract rsub",
    "multiply": "mul multiply",
    "divide": "div divide true_divide",
    "power": "pow",
    "maximum": "maximum clamp_min relu",
    "minimum": "minimum clamp_max",
    "arctan2": "atan2 arctan2",
    "bitwise_and": "bitwise_and __and__ __iand__",
    "bitwise_or": "bitwise_or __or__ __ior__",
    "bitwise_xor": "bitwise_xor __xor__ __ixor__",
    "left_shift": "bitwise_left_shift __lshift__ __ilshift__",
    "right_shift": "bitwise_right_shift __rshift__ __irshift__",
    "equal": "eq",
    "not_equal": "ne not_equal",
    "less": "lt less",
    "less_equal": "le less_equal",
    "greater": "gt greater",
    "greater_equal": "ge greater_equal",
    "max": "max amax",
    "min": "min amin",
    "max min": "aminmax",
    "astype": "to _to_copy type_as dim_order_ops::_to_dim_order_copy",
    "absolute": "abs absolute",
    "negative": "neg negative",
    "invert": "bitwise_not",
    "conjugate": "conj _conj conj_physical",
    "sign": "sign sgn",
    "round rint": "round",
    "trunc": "trunc fix",
    "clip": "clamp clip hardtanh",
    "softmax": "softmax _softmax",
    "log_softmax": "log_softmax _log_softmax",
    "top_k": "topk",
    "var mean": "var_mean",
    "std mean": "std_mean",
    **{
        f"arc{name}": f"a{name} arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
}
_NAMESAKES = """
    floor_divide remainder fmod gcd lcm fmax fmin copysign nextafter heaviside hypot logaddexp
    logaddexp2 logical_and logical_or logical_xor logical_not leaky_relu argmax argmin positive signbit
    square reciprocal sqrt rsqrt floor ceil isnan isinf isfinite isclose nan_to_num where deg2rad
    rad2deg frexp ldexp float_power angle exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh
    erf erfc sigmoid sum prod mean var std any all count_nonzero nansum nanmean cumsum cumprod logsumexp
"""
_ATEN_NAMES |= {name: name for name in _NAMESAKES.split()}
_COUNTERPARTS = {name: ops for ops, names in _ATEN_NAMES.items() for name in names.split()}
_OVERLOADS = {
    **{
        (name, overload): "divide floor_divide"
        for name in ("div", "divide")
        for overload in ("out_mode", "Tensor_mode", "Scalar_mode", "Scalar_mode_out")
    },
    **{
        (name, overload): f"{name}_with_index"
        for name in ("max", "min")
        for overload in ("dim", f"dim_{name}", "names_dim", f"names_dim_{name}")
    },
    **{(name, overload): f"{name}imum" for name in ("max", "min") for overload in ("other", "out")},
}
_TENSOR = re.compile(r"(\d{1,3});[\d,]*", re.ASCII)
_MOST_NODES, _MOST_DEPTH = 200_000, 32
_NODE_CHARACTERS = 64  # a longer text counts as several nodes


class _Loader(yaml.CSafeLoader):
    """Leaves numbers as text. None is needed, and one in base 60 can take any time to convert."""


for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


def read(text: str, catalog: Mapping[str, Op], into: Selection) -> list[str]:
    """Select what has a counterpart, and return the rest."""
    document = _parsed(text)
    everything = document.get("include_all_operators", False)
    if not isinstance(everything, bool):
        raise ValueError("include_all_operators must be true or false")
    if everything:
        for op in catalog.values():
            into.add(op.name, DTYPES)
    operators, metadata = _mapping(document, "operators"), _mapping(document, "et_kernel_metadata")
    skipped = []
    for name in operators | metadata:
        settings = operators.get(name)
        every_overload = (
            isinstance(settings, dict) and settings.get("include_all_overloads") is True
        )
        numbers, ops = _dtype_numbers(name, metadata.get(name)), _counterparts(name, every_overload)
        if not ops:
            skipped.append(f"{name}: no such op")
            continue
        unknown = sorted((numbers or set()) - _SCALAR_TYPES.keys())
        skipped += [f"{name}: dtype number {number}" for number in unknown]
        wanted = (
            list(DTYPES)
            if numbers is None
            else [_SCALAR_TYPES[n] for n in numbers.difference(unknown)]
        )
        for each in ops:
            taken = [dtype for dtype in wanted if catalog[each].accepts(DTYPES[dtype])]
            into.add(each, taken)
            skipped += [
                f"{name}: {each} on {dtype}" for dtype in wanted if numbers and dtype not in taken
            ]
    return skipped


def _counterparts(name: str, every_overload: bool) -> set[str]:
    base, _, overload = name.removeprefix("aten::").partition(".")
    base = base if base.endswith("__") else base.removesuffix("_")  # the in-place form
    found = [_OVERLOADS.get((base, overload), _COUNTERPARTS.get(base, ""))]
    if every_overload:
        found += [ops for (other, _), ops in _OVERLOADS.items() if other == base]
    return set(" ".join(found).split())


def _dtype_numbers(name: str, keys: Any) -> set[int] | None:
    """None stands for all."""
    if not isinstance(keys, list | None):
        raise ValueError(f"the kernel keys of {name} must be a list")
    numbers = set()
    for key in keys or ():
        if key in ("default", "v1"):  # the second is of a kernel without tensors
            continue
        is_version_1 = isinstance(key, str) and key.startswith("v1/")
        tensors = (
            [_TENSOR.fullmatch(each) for each in key[3:].split("|")] if is_version_1 else [None]
        )
        if not all(tensors):
            raise ValueError(
                f"{name} has the kernel key {reprlib.repr(key)}, not one such as v1/6;0,1|6;0,1"
            )
        numbers |= {int(tensor[1]) for tensor in tensors if tensor}
    return numbers if numbers and "default" not in (keys or ()) else None


def _mapping(document: dict[Any, Any], key: str) -> dict[str, Any]:
    mapping = {} if document.get(key) is None else document[key]
    if not isinstance(mapping, dict) or not all(
        isinstance(n, str) and n.isprintable() for n in mapping
    ):
        raise ValueError(f"{key} must be a mapping from operator names")
    return mapping


def _parsed(text: str) -> dict[Any, Any]:
    try:
        _check_size(text)
        document = yaml.load(text, _Loader)
    except (yaml.YAMLError, LookupError, AttributeError, TypeError) as error:  # a bad tag gives any
        raise ValueError(f"malformed YAML: {error}") from None
    known = {"operators", "et_kernel_metadata", "include_all_operators"}
    if not isinstance(document, dict) or not document.keys() & known:
        raise ValueError("it has no `operators`, so it is not ExecuTorch's selected_operators.yaml")
    return document


def _check_size(text: str) -> None:
    """Count the nodes as if aliases were written out, without building any."""
    total, sizes, opened = 0, {}, []
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // _NODE_CHARACTERS
        is_leaf = isinstance(event, yaml.AliasEvent | yaml.ScalarEvent)
        total += sizes.get(event.anchor, 1) if is_leaf else 1  # type: ignore[attr-defined]
        if len(opened) > _MOST_DEPTH:
            raise ValueError("it is nested too deeply for a manifest")
        if total > _MOST_NODES:
            raise ValueError(
                f"with its aliases expanded it has over {_MOST_NODES} entries, which is too many"
            )
