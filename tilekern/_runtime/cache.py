"""The disk cache of object code. It is disposable: whatever is wrong with it, a kernel is recompiled.

A file is a SHA-256 digest and then the object. The digest also covers the file's name and its
folder's, which is a fingerprint of all that the code depends on.
"""

import contextlib
import functools
import hashlib
import os
import sys
from pathlib import Path

from .._language.target import Target
from . import sources
from .platform import is_writable_by_others

_ANY_FOLDER = "*-" + "[0-9a-f]" * 16
_DIGEST_BYTES = hashlib.sha256().digest_size


def directory() -> Path | None:
    """None for a user who has no home directory, and has not chosen another."""
    import platformdirs

    try:
        chosen = os.environ.get("TILEKERN_CACHE_DIR") or platformdirs.user_cache_dir("tilekern")
        return Path(chosen).expanduser()
    except RuntimeError:
        return None


@functools.cache
def fingerprint(target: Target) -> str:
    import llvmlite

    python = sys.implementation.cache_tag, object.__basicsize__
    compiler = llvmlite.__version__, sources.numba_version_file()
    digest = hashlib.sha256(repr((target, python, compiler, sources.digest())).encode())
    return f"{target.cpu}-{digest.hexdigest()[:16]}"


def _path(name: str, target: Target) -> Path | None:
    folder = directory()
    is_known = sources.digest() and sources.numba_version_file()
    return folder / fingerprint(target) / f"{name}.kernel" if folder and is_known else None


def sealed(path: Path, code: bytes) -> bytes:
    """Return what the file of an object holds."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + code).digest() + code


def unsealed(path: Path, contents: bytes) -> bytes | None:
    """Return the object, if the file is whole and in its own place."""
    code = contents[_DIGEST_BYTES:]
    return code if contents == sealed(path, code) else None


@functools.cache
def _report(folder: Path) -> None:
    import logging

    logging.getLogger("tilekern").warning(
        "tilekern: the kernel cache %s is not used, because other users own it or can write to it; "
        "run `chmod go-w` on it, or set TILEKERN_CACHE_DIR to a directory of your own",
        folder,
    )


def _are_folders_trusted(path: Path) -> bool:
    """Those that exist."""
    for folder in (path.parent.parent, path.parent):
        if folder.is_dir() and is_writable_by_others(folder.stat()):
            _report(folder)
            return False
    return True


def read(name: str, target: Target) -> bytes | None:
    """The object, if it is whole and nobody but this user or root could have put it there."""
    path = _path(name, target)
    try:
        if path is None or not _are_folders_trusted(path):
            return None
        with path.open("rb") as file:
            if is_writable_by_others(os.fstat(file.fileno())):
                return None
            return unsealed(path, file.read())
    except OSError:
        return None


def write(name: str, target: Target, code: bytes) -> None:
    """Store an object atomically. Without a writable cache, it serves this process alone."""
    path = _path(name, target)
    if path is None or not sources.are_unchanged():
        return
    draft = path.with_suffix(f".{os.urandom(8).hex()}.draft")
    try:
        if not _are_folders_trusted(path):
            return
        for folder in (path.parent.parent, path.parent):
            folder.mkdir(0o755, parents=True, exist_ok=True)
        with open(draft, "xb", opener=lambda file, flags: os.open(file, flags, 0o644)) as file:
            file.write(sealed(path, code))
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def _found(pattern: str) -> list[Path]:
    folder = directory()
    return list(folder.glob(pattern)) if folder else []


def files() -> list[Path]:
    """The kernels of every version and CPU."""
    return _found(f"{_ANY_FOLDER}/*.kernel")


def clear() -> int:
    """Delete the kernels and count them. The directory may hold the user's files too."""
    kernels = files()
    for file in [*kernels, *_found(f"{_ANY_FOLDER}/*.draft")]:
        file.unlink(missing_ok=True)
    for folder in _found(_ANY_FOLDER):
        with contextlib.suppress(OSError):
            folder.rmdir()
    return len(kernels)
