"""Build a trimmed wheel, which needs no Numba, from manifests."""

import argparse
import importlib.util
import platform
import sys
from pathlib import Path

from ..._ir.catalog import by_any_name
from ..._runtime import cpu, prebuilt
from ..._ship.manifests.reading import read_manifests
from .selected import op_named

_DOCKERS_NAMES = {"amd64": "x86_64", "arm64": "aarch64"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("manifests", nargs="+", metavar="MANIFEST")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--arch",
        type=lambda name: _DOCKERS_NAMES.get(name, name),
        choices=[*_DOCKERS_NAMES.values()],
        help="the architecture that will run the wheel, if it is not this machine's",
    )
    parser.add_argument(
        "--cpu",
        action="extend",
        type=lambda text: text.split(","),
        help=f"on x86_64, build only for some of {','.join(cpu.portable_cpus('x86_64'))}",
    )


def run(options: argparse.Namespace) -> int:
    if not importlib.util.find_spec("wheel"):
        raise ValueError("building needs the extra: pip install 'tilekern[build]'")
    from ..._ship import compiling, linking, packing, trimming

    selection, skipped = read_manifests(options.manifests, by_any_name())
    machine = options.arch or platform.machine()
    cpus = sorted(set(options.cpu or cpu.portable_cpus(machine)))
    targets = [cpu.portable_target(machine, name) for name in cpus]
    linker = linking.find_linker(machine)
    contents = compiling.contents_of(selection, op_named)
    options.output.mkdir(parents=True, exist_ok=True)
    objects = compiling.compile_all(contents, targets, options.manifests)
    libraries = {target.cpu: linking.link(linker, objects[target]) for target in targets}
    sources, absent = trimming.trimmed_sources(selection, vars(sys.modules["tilekern"])["_HOMES"])
    by_op = {op: sorted(selection[op]) for op in sorted(selection)}
    build = prebuilt.Build(
        by_op,
        contents.digests,
        list(libraries),
        contents.groups,
        absent,
    )
    needs_ml_dtypes = any(each.numpy.type.__module__ != "numpy" for each in contents.dtypes)
    wheel = packing.write_wheel(
        build, sources, libraries, machine, options.output, needs_ml_dtypes=needs_ml_dtypes
    )

    print(f"{'op':24}{'variants':>9}{'object bytes':>14}  dtypes")
    for op, kernels in contents.kernels.items():
        size = sum(len(objects[target].get(name, b"")) for target in targets for name in kernels)
        dtypes = sorted(selection.get(op, ()))
        listed = " ".join(dtypes) if len(dtypes) < 9 else f"{len(dtypes)} of them"
        print(f"{op:24}{len(kernels):9}{size:14,}  {listed}".rstrip())
    for each in skipped + contents.skipped:
        print(f"skipped {each}")
    print(f"{wheel}: {wheel.stat().st_size / 1000:,.0f} KB, for {', '.join(libraries)}")
    return 0
