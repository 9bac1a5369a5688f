"""Show the CPU, the threads, the versions and the kernel cache."""

import argparse
import importlib.metadata
import platform

from .. import __version__, get_num_threads
from .._registry import cache
from .._registry.cpu import current_target


def run(options: argparse.Namespace) -> int:
    target = current_target()
    files = list(cache.directory().glob("*/*.kernel"))
    usable = sum(file.parent.name == cache.fingerprint(target) for file in files)
    kilobytes = sum(file.stat().st_size for file in files) / 1000
    lines = {
        "tilekern": __version__,
        "python": f"{platform.python_version()} on {target.triple}",
        **{
            name: importlib.metadata.version(name)
            for name in ("numpy", "ml_dtypes", "numba", "llvmlite")
        },
        "cpu": f"{target.cpu}, {8 * target.vector_bytes}-bit vectors",
        "threads": get_num_threads(),
        "cache": f"{cache.directory()}: {len(files)} kernels in {kilobytes:.0f} KB, "
        f"{usable} of them for this version and CPU",
    }
    for label, text in lines.items():
        print(f"{label:10} {text}")
    return 0
