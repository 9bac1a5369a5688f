"""Checks the releases of Numba that are newer than the tested ones.

The compiler drives Numba's internals, which any release may change. A probe shows whether they still
give the right code, and any failure is put down to the release, so that no upper pin is needed.
"""

import contextlib
import ctypes
import functools
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

from .._language.elements import Vector, int8, int64
from .._language.lanes import lane_at, like

NEWEST_TESTED = 0, 68

_BYTES = Vector(int8, 4)
_PROBE_ARGUMENTS, _PROBE_RESULT = (7, 100), 3_004_068


def _is_untested(version: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", version)[:2])) > NEWEST_TESTED


@contextlib.contextmanager
def failures_explained() -> Iterator[None]:
    try:
        yield
    except (OSError, MemoryError):  # These are the system's doing.
        raise
    except Exception as error:
        import importlib.metadata

        version = getattr(sys.modules.get("numba"), "__version__", None)
        if not _is_untested(version := version or importlib.metadata.version("numba")):
            raise
        major, minor = NEWEST_TESTED
        raise RuntimeError(
            f"tilekern does not work with Numba {version}, which has changed internals that it relies "
            f"on ({type(error).__name__}: {error}); upgrade tilekern, or run "
            f"`pip install 'numba<{major}.{minor + 1}'`"
        ) from error


def _steps(number: int) -> Any:
    return number // 2, -number


def _probe(count: int, start: int) -> int:
    """Exercise a loop, branches, a call, tuples and a sum that must wrap in its own type."""
    total, wrapping = 0, like(_BYTES, start)
    for number in range(count):
        half, negated = _steps(number)
        total += half if number & 1 else negated
        wrapping = wrapping + 32
    while total < 0 and count:
        total, count = total + 4, count - 1
    return (total * 1000 + count) * 1000 + lane_at(int64(wrapping), 0)  # type: ignore[no-any-return]


@functools.cache
def check_numba(load: Callable[[bytes, str], int]) -> None:
    """Compile the probe, load it and run it, unless this release was tested."""
    from .._codegen import backend
    from .cpu import current_target

    if _is_untested(backend.numba_version()):
        code = backend.object_code(_probe, "tilekern_probe", current_target())
        word = ctypes.c_int64
        run = ctypes.CFUNCTYPE(word, word, word)(load(code, "tilekern_probe"))
        if (result := run(*_PROBE_ARGUMENTS)) != _PROBE_RESULT:
            raise ArithmeticError(f"a probe gave {result}, not {_PROBE_RESULT}")
