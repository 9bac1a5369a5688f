"""Reads and writes checkpoints with the formats' own packages."""

from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (registers its names)
import numpy as np
import safetensors
import safetensors.numpy

FOLDER = Path(__file__).parents[1] / "data" / "checkpoints"
"""What tests/data/make_checkpoints.py had each producer write."""

_DTYPES = {"U8": "u1", "I8": "i1", "I32": "i4", "I64": "i8", "F16": "f2", "F32": "f4"}
_DTYPES |= {"BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E8M0": "float8_e8m0fnu"}


def read_tensors(path):
    return {
        name: np.frombuffer(each["data"], _DTYPES[each["dtype"]]).reshape(each["shape"])
        for name, each in sorted(safetensors.deserialize(path.read_bytes()))
    }


def write_tensors(path, tensors):
    contiguous = {name: np.array(each, order="C") for name, each in tensors.items()}
    path.write_bytes(safetensors.numpy.save(contiguous))


def write_gguf(path, tensors, arrays=None, alignment=None, **options):
    """A tensor is an array, or its bytes with the name of their type."""
    file = gguf.GGUFWriter(path, "llama", **options)
    if alignment:
        file.add_custom_alignment(alignment)
    for key, items in (arrays or {}).items():
        file.add_array(key, items)
    for name, each in tensors.items():
        data, kind = each if isinstance(each, tuple) else (each, None)
        file.add_tensor(name, data, raw_dtype=kind and gguf.GGMLQuantizationType[kind])
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
    return path
