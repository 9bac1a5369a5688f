"""From a kernel's description to the address of its code."""

import os
import threading

from .._kernels.tile import Kernel
from .._language.target import Target
from . import prebuilt
from .cpu import current_target

_addresses: dict[str, int] = {}
_lock = threading.RLock()

# A fork waits for a compilation in progress, whose locks and half-made state the child would inherit.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def address_of(kernel: Kernel) -> int:
    name = kernel.name
    if name not in _addresses:
        with _lock:
            if name not in _addresses:
                _addresses[name] = _load(kernel)
    return _addresses[name]


def _load(kernel: Kernel) -> int:
    if prebuilt.build():
        return prebuilt.address_of(_symbol(kernel))
    from . import loader

    return loader.load(object_code(kernel, current_target()), _symbol(kernel))


def _symbol(kernel: Kernel) -> str:
    return f"tilekern_{kernel.name}"


def object_code(kernel: Kernel, target: Target) -> bytes:
    """From the disk cache, or else compiled and put there."""
    from . import cache

    code = cache.read(kernel.name, target)
    if code is None:
        from .._compiler import backend

        code = backend.object_code(kernel.source(target), _symbol(kernel), target)
        cache.write(kernel.name, target, code)
    return code
