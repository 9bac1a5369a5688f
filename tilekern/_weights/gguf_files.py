"""Reads GGUF, versions 2 and 3.

The gguf package's reader cannot serve: it makes arrays for each token of the vocabulary, which takes
seconds, and a damaged count makes it allocate without end.
"""

import itertools
import mmap
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

from .._blocks.quantized import Quantized
from .stored import Array, about, array_at, mapped

MAGIC = b"GGUF"
PART = re.compile(r"-(\d+)-of-(\d+)(?=\.\w+$)")
"""In the name of a file that is one of several."""

# These are by GGUF's numbers for them.
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_DTYPES = {0: "float32", 1: "float16", 28: "float64", 30: "bfloat16"}
_DTYPES |= {24: "int8", 25: "int16", 26: "int32", 27: "int64"}
_FORMATS = {  # with the elements and the bytes of a block
    2: ("q4_0", 32, 18),
    3: ("q4_1", 32, 20),
    6: ("q5_0", 32, 22),
    7: ("q5_1", 32, 24),
    8: ("q8_0", 32, 34),
    10: ("q2_k", 256, 84),
    11: ("q3_k", 256, 110),
    12: ("q4_k", 256, 144),
    13: ("q5_k", 256, 176),
    14: ("q6_k", 256, 210),
    20: ("iq4_nl", 32, 18),
    23: ("iq4_xs", 256, 136),
    39: ("mxfp4_gguf", 32, 17),
}
_UNREAD = {9: "Q8_1", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S"}
_UNREAD |= {
    21: "IQ3_S",
    22: "IQ2_S",
    29: "IQ1_M",
    34: "TQ1_0",
    35: "TQ2_0",
    40: "NVFP4",
    41: "Q1_0",
}
_LONGEST_NAME, _MOST_AXES, _DEEPEST_ARRAY = 65535, 8, 8


class _Entry(NamedTuple):
    shape: tuple[int, ...]
    type: int
    offset: int


class _Header:
    """Each count is checked against the bytes that are left, and only the settings' integers are kept."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._memory, self._at = memory, len(MAGIC)
        self.order = ">" if memory[4:6] == b"\0\0" else "<"
        if memory[:4] != MAGIC:
            raise ValueError("it is not a GGUF file")
        if (version := self._number("I")) not in (2, 3):
            raise ValueError(f"it has version {version} of GGUF, and only 2 and 3 are read")
        tensors, settings = self._number("Q"), self._number("Q")
        self.settings: dict[str, int | None] = {}
        self.entries: dict[str, _Entry] = {}
        for _ in range(settings):
            key = self._new_name(self.settings)
            self.settings[key] = self._setting(self._number("I"))
        for _ in range(tensors):
            name = self._new_name(self.entries)
            with about(name):
                self.entries[name] = self._entry()
        self.alignment = self.settings.get("general.alignment", 32) or 0
        if self.alignment < 1 or self.alignment.bit_count() != 1:
            raise ValueError("general.alignment must be a power of two")
        self.start = self._at + -self._at % self.alignment

    def _skip(self, size: int) -> int:
        start, self._at = self._at, self._at + size
        if self._at > len(self._memory):
            raise ValueError("the header passes the file's end; is the file truncated?")
        return start

    def _number(self, code: str) -> Any:
        code = self.order + code
        return struct.unpack_from(code, self._memory, self._skip(struct.calcsize(code)))[0]

    def _new_name(self, earlier: dict[str, Any]) -> str:
        if (length := self._number("Q")) > _LONGEST_NAME:
            raise ValueError(f"the header is damaged: it has a name of {length} bytes")
        name = self._memory[self._skip(length) : self._at].decode()
        if name in earlier:
            raise ValueError(f"the header has {name!r} twice")
        return name

    def _setting(self, kind: int) -> int | None:
        if kind in _NUMBERS:
            return value if type(value := self._number(_NUMBERS[kind])) is int else None
        self._skip_values(kind, 1, 0)
        return None

    def _skip_values(self, kind: int, count: int, depth: int) -> None:
        if kind in _NUMBERS:
            self._skip(count * struct.calcsize(self.order + _NUMBERS[kind]))
        elif kind not in (_STRING, _ARRAY) or depth > _DEEPEST_ARRAY:
            raise ValueError(f"the header is damaged: it has a value of type {kind}")
        else:
            self._at = self._skip(8 * count)  # Each has at least its length.
            for _ in range(count):
                if kind == _STRING:
                    self._skip(self._number("Q"))
                else:
                    self._skip_values(self._number("I"), self._number("Q"), depth + 1)

    def _entry(self) -> _Entry:
        if (axes := self._number("I")) > _MOST_AXES:
            raise ValueError(f"the header is damaged: it gives the tensor {axes} axes")
        innermost_first = [self._number("Q") for _ in range(axes)]
        return _Entry(tuple(innermost_first[::-1]), self._number("I"), self._number("Q"))


def read_gguf(path: Path) -> dict[str, Array | Quantized]:
    """Any part of a split file stands for all of it."""
    header, tensors = _read_part(path)
    if (count := header.settings.get("split.count") or 1) == 1:
        return tensors
    if not (found := PART.search(path.name)) or int(found[2]) != count:
        raise ValueError(
            f"it is one of {count} parts, whose names must end as -00001-of-{count:05}.gguf does"
        )
    tensors = {}
    for number in range(count):
        part = path.with_name(PART.sub(f"-{number + 1:05}-of-{count:05}", path.name))
        with about(part.name):
            if not part.is_file():
                raise ValueError("this part is missing")
            its_header, its_tensors = _read_part(part)
            if its_header.settings.get("split.no") != number or tensors.keys() & its_tensors:
                raise ValueError(f"it is not part {number + 1} of this model")
        tensors |= its_tensors
    if (wanted := header.settings.get("split.tensors.count", len(tensors))) != len(tensors):
        raise ValueError(f"its parts have {len(tensors)} tensors, and should have {wanted}")
    return tensors


def _read_part(path: Path) -> tuple[_Header, dict[str, Array | Quantized]]:
    header, tensors = _Header(memory := mapped(path)), {}
    for name, entry in header.entries.items():
        with about(name):
            tensors[name] = _tensor(memory, header, entry)
    spans = sorted(
        (header.entries[name].offset, each.nbytes, name) for name, each in tensors.items()
    )
    for (start, size, name), (following, _, other) in itertools.pairwise(spans):
        if start + size > following:
            raise ValueError(f"{name}: its bytes overlap those of {other}")
    return header, tensors


def _tensor(memory: mmap.mmap, header: _Header, entry: _Entry) -> Array | Quantized:
    (shape, kind, offset), start = entry, header.start + entry.offset
    if offset % header.alignment:
        raise ValueError(f"its offset {offset} is no multiple of {header.alignment}")
    if kind not in _DTYPES and kind not in _FORMATS:
        raise ValueError(f"tilekern does not read the GGUF type {_UNREAD.get(kind, kind)}")
    name, length, size = _FORMATS.get(kind) or (_DTYPES[kind], 0, 0)
    if header.order == ">" and (length or name == "bfloat16"):
        # Writers disagree on whether these bytes are swapped, and the file does not say.
        raise ValueError(f"tilekern does not read {name} from a big-endian file")
    if not length:
        array = array_at(memory, start, name, shape)
        return array.view(array.dtype.newbyteorder()) if header.order == ">" else array
    if not shape or shape[-1] % length:
        raise ValueError(f"its shape {shape} is not in whole blocks of {length}, as {name} needs")
    return Quantized(
        name, array_at(memory, start, "uint8", (*shape[:-1], shape[-1] // length * size))
    )
