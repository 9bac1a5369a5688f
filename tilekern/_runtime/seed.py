"""The seed: the runtime's object code, compiled when the package was built.

It saves most of a first call's time. It serves any CPU of its architecture and any Numba, so its key has
only the source and what `platform` compiles in. One that does not fit is ignored.
"""

import functools
import hashlib
import shutil
from collections.abc import Mapping
from pathlib import Path

from . import sources
from .cache import sealed, unsealed
from .platform import abi

_FOLDER = Path(__file__).with_name("seeded")


@functools.cache
def _fingerprint() -> str:
    return hashlib.sha256(repr((abi(), sources.digest())).encode()).hexdigest()[:16]


def _path(name: str) -> Path:
    return _FOLDER / _fingerprint() / f"{name}.kernel"


def read(name: str) -> bytes | None:
    """The files are part of the package, and so are trusted like its source."""
    try:
        return unsealed(_path(name), _path(name).read_bytes())
    except OSError:
        return None


def write(objects: Mapping[str, bytes]) -> None:
    """Replace the seed, since a build directory may hold an earlier one."""
    if not sources.digest():
        raise RuntimeError("the source changed while it was compiled")
    shutil.rmtree(_FOLDER, ignore_errors=True)
    (_FOLDER / _fingerprint()).mkdir(parents=True)
    for name, code in objects.items():
        _path(name).write_bytes(sealed(_path(name), code))
