"""The source that this process runs, which an upgrade may replace on disk at any time."""

import functools
import importlib.util
import os
import sys
from pathlib import Path

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_WITHOUT_KERNELS = "__pycache__", "_ship", "_tools", "fitting", "_interop", "_jit", "groups"


def _files() -> list[str]:
    if archive := getattr(__spec__.loader, "archive", None):  # imported from a zip
        return [archive]
    found = []
    for folder, folders, names in os.walk(_PACKAGE):
        folders[:] = [name for name in folders if name not in _WITHOUT_KERNELS]
        found += [os.path.join(folder, name) for name in names if name.endswith((".py", ".pyc"))]
    return sorted(found)


def _stamps() -> list[tuple[object, ...]]:
    try:
        return [(s.st_ino, s.st_size, s.st_ctime_ns, s.st_mtime_ns) for s in map(os.stat, _files())]
    except OSError:
        return []


_AT_IMPORT = _stamps()  # reading the files would take longer than importing them


@functools.cache
def numba_version_file() -> bytes:
    """Its version, without the cost of importing it."""
    numba = importlib.util.find_spec("numba")
    try:
        return (
            Path(numba.origin).with_name("_version.py").read_bytes()
            if numba and numba.origin
            else b""
        )
    except OSError:
        return b""


def are_unchanged() -> bool:
    """Whether the files on disk are those of every module that has been imported from them."""
    version = getattr(sys.modules.get("numba"), "__version__", "")
    return bool(_AT_IMPORT) and _stamps() == _AT_IMPORT and version.encode() in numba_version_file()


@functools.cache
def digest() -> str | None:
    """None if the source cannot be told any more."""
    import hashlib

    try:
        hashed = hashlib.sha256()
        for file in _files():
            hashed.update(Path(file).read_bytes())
    except OSError:
        return None
    return hashed.hexdigest() if are_unchanged() else None
