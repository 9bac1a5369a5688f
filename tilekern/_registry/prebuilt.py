"""The kernels of a trimmed wheel: a shared library for each CPU, and a description of the build."""

import ctypes
import functools
from pathlib import Path
from typing import NamedTuple

from .cpu import runnable_cpus
from .selection import Selection

FOLDER = Path(__file__).parent.with_name("_prebuilt")
DESCRIPTION = "build.json"


class Build(NamedTuple):
    selection: Selection
    digests: dict[str, str]  # of each fused function, by import path
    cpus: list[str]


@functools.cache
def build() -> Build | None:
    """None in a full installation."""
    if not FOLDER.is_dir():
        return None
    import json

    selection, digests, cpus = json.loads((FOLDER / DESCRIPTION).read_bytes())
    return Build(
        Selection({op: frozenset(names) for op, names in selection.items()}), digests, cpus
    )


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


def address_of(symbol: str) -> int:
    return ctypes.c_size_t.from_buffer(_library()[symbol]).value
