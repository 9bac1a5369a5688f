"""Objects that offer only DLPack. NumPy's own import refuses the dtypes of ml_dtypes."""

import ctypes
from typing import Any

import numpy as np

from .._ir.dtypes.table import DTYPES
from .._runtime.platform import python_api

_UNSIGNED = 1
# DLDataTypeCode
_FLOAT8 = "e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"
_NAMES = {(4, 16): "bfloat16", (5, 32): "complex32"}
_NAMES |= {(code, 8): f"float8_{name}" for code, name in enumerate(_FLOAT8, 7)}
# Where a capsule's struct has its DLTensor, and where that has its dtype's code and bits.
_TENSOR_OFFSETS, _DTYPE_OFFSET = {b"dltensor": 0, b"dltensor_versioned": 32}, 20

_name_of = python_api("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
_opened = python_api("PyCapsule_GetPointer", ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)


class _AsIntegers:
    """Relabels the exported tensor, which is the consumer's, as unsigned integers of its size."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self.name: str | None = None

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._source.__dlpack__(**options)
        kind = _name_of(capsule)
        if kind in _TENSOR_OFFSETS:
            address = _opened(capsule, kind) + _TENSOR_OFFSETS[kind] + _DTYPE_OFFSET
            dtype = (ctypes.c_uint8 * 2).from_address(address)
            self.name = _NAMES.get((dtype[0], dtype[1]))
            dtype[0] = _UNSIGNED if self.name else dtype[0]
        return capsule


def from_dlpack(op: str, value: Any) -> Any:
    exporter: Any = _AsIntegers(value)
    try:
        array = np.from_dlpack(exporter)
    except (BufferError, RuntimeError) as error:
        raise TypeError(
            f"{op}: this {type(value).__name__} cannot be read ({error}); pass a NumPy array"
        ) from None
    return array.view(DTYPES[exporter.name].numpy) if exporter.name else array
