"""Show the CPU, the threads, the versions and the kernel cache."""

import argparse
import importlib.metadata
import platform

from ... import __version__, get_num_threads
from ..._call import selecting
from ..._runtime import prebuilt
from ..._runtime.cpu import current_target


def run(options: argparse.Namespace) -> int:
    lines: dict[str, object] = {
        "tilekern": __version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "numpy": importlib.metadata.version("numpy"),
    }
    if built := prebuilt.build():
        lines["cpu"] = f"{prebuilt.chosen_cpu()}, of {', '.join(built.cpus)}"
    else:
        lines |= _about_the_compiler()
    lines["threads"] = get_num_threads()
    if selection := selecting.completed():
        lines["selection"] = " ".join(sorted(selection))
    for label, text in lines.items():
        print(f"{label:10} {text}")
    return 0


def _about_the_compiler() -> dict[str, str]:
    from ..._runtime import cache  # which a trimmed wheel lacks

    target, files = current_target(), cache.files()
    usable = sum(file.parent.name == cache.fingerprint(target) for file in files)
    kilobytes = sum(file.stat().st_size for file in files) / 1000
    return {
        **{name: importlib.metadata.version(name) for name in ("ml_dtypes", "numba", "llvmlite")},
        "cpu": f"{target.cpu}, {8 * target.vector_bytes}-bit vectors",
        "cache": f"{cache.directory()}: {len(files)} kernels in {kilobytes:.0f} KB, "
        f"{usable} of them for this version and CPU"
        if cache.directory()
        else "none, since there is no home directory; set TILEKERN_CACHE_DIR",
    }
