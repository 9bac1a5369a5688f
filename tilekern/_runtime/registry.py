"""From a kernel's description to the address of its code."""

from collections.abc import Callable

from .._kernels.tile import Kernel
from .._language.target import Target
from . import prebuilt
from .cpu import current_target
from .uninterruptible import run_uninterruptibly

_addresses: dict[str, int] = {}
gates: list[Callable[[Kernel], bool]] = []
"""Each is asked about a kernel of tasks. They come from the layer that records and selects."""


def address_of(kernel: Kernel) -> int:
    name = kernel.name
    if name not in _addresses and prebuilt.build():
        if not (address := prebuilt.find(_symbol(kernel))):
            raise RuntimeError(f"this trimmed tilekern lacks its kernel {name}; build it again")
        _addresses[name] = address
    return _addresses.get(name) or run_uninterruptibly(lambda: _load(kernel))


def _load(kernel: Kernel) -> int:
    from . import loader, seed

    if kernel.name not in _addresses:
        target = current_target()  # It refuses a bad TILEKERN_CPU, whatever the seed has.
        code = seed.read(kernel.name) or object_code(kernel, target)
        _addresses[kernel.name] = loader.load(code, _symbol(kernel))
    return _addresses[kernel.name]


def is_ready(kernel: Kernel) -> bool:
    """Whether it can be had without the compiler."""
    if prebuilt.build():
        return bool(prebuilt.find(_symbol(kernel)))
    return kernel.name in _addresses or _is_cached(kernel.name)


def is_warmed(name: str) -> bool:
    """Whether all that an op needs was compiled ahead, so that no call of it should wait for more."""
    return bool(prebuilt.build()) or _is_cached(f"warmed_{name}")


def note_warmed(name: str) -> None:
    from . import cache

    cache.write(f"warmed_{name}", current_target(), b"")


def _is_cached(name: str) -> bool:
    def look() -> bool:
        from . import cache

        return cache.read(name, current_target()) is not None

    return run_uninterruptibly(look)


def _symbol(kernel: Kernel) -> str:
    return f"tilekern_{kernel.name}"


def object_code(kernel: Kernel, target: Target) -> bytes:
    """From the disk cache, or else compiled and put there."""
    from . import cache

    code = cache.read(kernel.name, target)
    if code is None:
        code = compiled(kernel, target)
        cache.write(kernel.name, target, code)
    return code


def compiled(kernel: Kernel, target: Target) -> bytes:
    from .._ir.dtypes.codecs import codec
    from .._ir.dtypes.table import DTYPES
    from .loader import load
    from .numba_releases import check_numba, failures_explained

    source = kernel.source(target)
    with failures_explained():
        from .._codegen import backend

        if callable(source):  # A loop's listing needs no Numba.
            check_numba(load)
        return backend.object_code(
            source, _symbol(kernel), target, lambda name: codec(DTYPES[name], target)
        )
