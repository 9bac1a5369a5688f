"""Compile the kernels of some manifests, or all, into the cache."""

import argparse
import sys

from ..._call import selecting
from ..._ir.catalog import COMPOUNDS, OPS, by_any_name
from ..._ir.dtypes.table import DTYPES
from ..._runtime import cache, cpu, registry
from ..._ship.manifests.reading import read_manifests
from ..._ship.selection import Selection
from .selected import op_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "manifests", nargs="*", metavar="MANIFEST", help="default: all that can run"
    )


def run(options: argparse.Namespace) -> int:
    from ..._ship import compiling

    skipped: list[str] = []
    if options.manifests:
        selection, skipped = read_manifests(options.manifests, by_any_name())
    else:
        selection = selecting.current() or Selection(
            dict.fromkeys([*OPS, *COMPOUNDS], frozenset(DTYPES))
        )
    jitted = f"{len(selection.groups)} jitted groups and {len(selection.loops)} loops"
    print(f"warming {len(selection)} ops, {jitted}", file=sys.stderr)
    if not (options.manifests or selecting.current()):
        print("every op on every dtype takes hours; a manifest would narrow that", file=sys.stderr)
    target, contents = cpu.current_target(), compiling.contents_of(selection, op_named)
    objects = compiling.compile_all(contents, [target], options.manifests)[target]
    if any(cache.read(name, target) is None for name in objects):
        raise ValueError(
            f"the cache, {cache.directory()}, cannot be written or is open to other users; "
            "set TILEKERN_CACHE_DIR to a directory of your own"
        )
    for name in [*selection, *filter(str.isalnum, contents.groups)]:  # These are the digests.
        registry.note_warmed(contents.digests.get(name, name))
    for each in skipped + contents.skipped:
        print(f"skipped {each}")
    print(f"{len(objects)} kernels for {target.cpu} are in {cache.directory()}")
    return 0
