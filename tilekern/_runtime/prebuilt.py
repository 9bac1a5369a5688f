"""The kernels of a trimmed wheel: a shared library for each CPU, and a description of the build."""

import ctypes
import functools
import importlib
import os
from typing import Any

from .._language.records import Fields
from .cpu import runnable_cpus

PACKAGE = "_prebuilt"
_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), PACKAGE)


class Build(Fields):
    selection: dict[str, list[str]]  # the names of each op's dtypes
    digests: dict[str, str]  # of each fused function, by import path
    cpus: list[str]  # the first one's library also has the kernels that all share
    # the digests and parts of jitted functions' graphs, and the other kernels' names
    groups: list[str]
    absent: list[str]  # the public names whose Python is left out


@functools.cache
def build() -> Build | None:
    """None in a full installation."""
    if not os.path.isdir(_FOLDER):
        return None
    return Build(**importlib.import_module(f"tilekern.{PACKAGE}").BUILD)


@functools.cache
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
def _library(cpu: str) -> ctypes.CDLL:
    return ctypes.CDLL(os.path.join(_FOLDER, f"{cpu}.so"))


def find(symbol: str) -> int:
    """Its address, or 0."""
    built: Any = build()
    for library in map(_library, (chosen_cpu(), built.cpus[0])):
        if hasattr(library, symbol):
            return ctypes.c_size_t.from_buffer(library[symbol]).value
    return 0
