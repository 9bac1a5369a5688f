"""From a kernel's description to the address of its code."""

import os
import threading

from .._kernels.tile import Kernel
from . import cache, loader
from .cpu import current_target

_addresses: dict[Kernel, int] = {}
_lock = threading.RLock()

# A fork waits for a compilation in progress, whose locks and half-made state the child would inherit.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def address_of(kernel: Kernel) -> int:
    if kernel not in _addresses:
        with _lock:
            if kernel not in _addresses:
                _addresses[kernel] = loader.load(_object_code(kernel), _symbol(kernel))
    return _addresses[kernel]


def _symbol(kernel: Kernel) -> str:
    return f"tilekern_{kernel.name}"


def _object_code(kernel: Kernel) -> bytes:
    target = current_target()
    code = cache.read(kernel.name, target)
    if code is None:
        from .._compiler.backend import object_code

        code = object_code(kernel.source(target), _symbol(kernel), target)
        cache.write(kernel.name, target, code)
    return code
