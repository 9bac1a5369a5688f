"""The kernels of a trimmed wheel: a shared library for each CPU, and a description of the build."""

import ctypes
import functools
from pathlib import Path
from typing import NamedTuple

from .cpu import runnable_cpus

FOLDER = Path(__file__).parent.with_name("_prebuilt")
DESCRIPTION = "build.json"


class Build(NamedTuple):
    selection: dict[str, list[str]]  # the names of each op's dtypes
    digests: dict[str, str]  # of each fused function, by import path
    cpus: list[str]
    groups: list[str]  # the digests of jitted functions' graphs


@functools.cache
def build() -> Build | None:
    """None in a full installation."""
    if not FOLDER.is_dir():
        return None
    import json

    return Build(*json.loads((FOLDER / DESCRIPTION).read_bytes()))


def chosen_cpu() -> str:
    built, runnable = build(), runnable_cpus()
    assert built is not None
    for cpu in runnable:
        if cpu in built.cpus:
            return cpu
    raise RuntimeError(
        f"this trimmed tilekern has code for {', '.join(built.cpus)}, but this process can run only "
        f"{', '.join(runnable) or 'older code'}; build it again with another --cpu"
    )


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(str(FOLDER / f"{chosen_cpu()}.so"))


def has(symbol: str) -> bool:
    return hasattr(_library(), symbol)


def address_of(symbol: str) -> int:
    return ctypes.c_size_t.from_buffer(_library()[symbol]).value
