"""Compile the kernels of some manifests, or all, into the cache."""

import argparse

from .._calls import selecting
from .._calls.catalog import OPS, by_any_name
from .._dtypes.table import DTYPES
from .._manifests.reading import read_manifests
from .._registry import cache, cpu
from .._registry.selection import Selection

NEEDS_FULL_INSTALL = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "manifests", nargs="*", metavar="MANIFEST", help="default: all that can run"
    )


def run(options: argparse.Namespace) -> int:
    from .._build import compiling

    skipped: list[str] = []
    if options.manifests:
        selection, skipped = read_manifests(options.manifests, by_any_name())
    else:
        selection = selecting.current() or Selection(dict.fromkeys(OPS, frozenset(DTYPES)))
    target, contents = cpu.current_target(), compiling.contents_of(selection)
    objects = compiling.compile_all(contents, [target])[target]
    if any(cache.read(name, target) is None for name in objects):
        raise ValueError(
            f"the cache, {cache.directory()}, cannot be written or is open to other users; "
            "set TILEKERN_CACHE_DIR to a directory of your own"
        )
    for each in skipped + contents.skipped:
        print(f"skipped {each}")
    print(f"{len(objects)} kernels for {target.cpu} are in {cache.directory()}")
    return 0
