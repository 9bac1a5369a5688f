"""Reads safetensors files. Their package checks the header, but would copy the data and lacks float8."""

from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from .configs import read_json, setting
from .stored import Array, about, array_at, mapped

_DTYPES = {
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}


def read_safetensors(path: Path) -> dict[str, Array]:
    try:
        import safetensors
    except ImportError as error:
        error.add_note("load_weights needs it for this file: pip install safetensors")
        raise
    try:
        with safetensors.safe_open(path, "numpy") as file:
            slices = {name: file.get_slice(name) for name in file.offset_keys()}
            entries = {name: (each.get_dtype(), each.get_shape()) for name, each in slices.items()}
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"it is truncated, damaged, or not GGUF or safetensors ({error})"
        ) from None
    memory, tensors = mapped(path), {}
    # The package has checked that the tensors follow the header and each other without a gap.
    offset = 8 + int.from_bytes(memory[:8], "little")
    for name, (dtype, shape) in entries.items():
        with about(name):
            if dtype not in _DTYPES:
                raise ValueError(f"tilekern does not read the safetensors dtype {dtype}")
            tensors[name] = array_at(memory, offset, _DTYPES[dtype], shape)
        offset += tensors[name].nbytes
    return tensors


def read_shards(paths: Iterable[Path], homes: dict[str, Path]) -> dict[str, Array]:
    """`homes` has the shard of each tensor that an index lists. A copy in another is stale."""
    tensors: dict[str, Array] = {}
    for path in paths:
        with about(path.name):
            if not path.is_file():
                raise ValueError("this shard is missing")
            for name, tensor in read_safetensors(path).items():
                if homes.get(name, path) == path and tensors.setdefault(name, tensor) is not tensor:
                    raise ValueError(f"{name}: an earlier shard has it too")
    for name, path in homes.items():
        if name not in tensors:
            raise ValueError(f"{name}: the index puts it in {path.name}, which lacks it")
    return tensors


def homes_in(index: Path) -> dict[str, Path]:
    listed, homes = setting(read_json(index), "weight_map", dict, {}), {}
    for name in listed:
        # Only the text is checked, since in Hugging Face's cache each shard is a link to elsewhere.
        shard = PureWindowsPath(setting(listed, name, str, ""))
        if shard.anchor or ".." in shard.parts:
            raise ValueError(f"{name}: the index puts it outside the folder, in {listed[name]}")
        homes[name] = index.parent.joinpath(*shard.parts)
    if not homes:
        raise ValueError(f"{index.name} lists no tensors in a weight_map")
    return homes
