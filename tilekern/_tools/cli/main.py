"""Parses the command line and runs a subcommand.

A subcommand is a module with `run`, and perhaps `add_arguments` and `NEEDS_FULL_INSTALL`.
"""

import argparse
import sys
from collections.abc import Sequence

from ... import __version__
from ..._runtime import prebuilt
from . import bench, build, cache, info, ops, record, warm


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tilekern", description="Tile kernels for NumPy arrays.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (info, ops, bench, record, build, warm, cache):
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(module=command)
        if hasattr(command, "add_arguments"):
            command.add_arguments(subparser)
    options = parser.parse_args(argv)
    try:
        if prebuilt.build() and getattr(options.module, "NEEDS_FULL_INSTALL", False):
            raise ValueError("this is a trimmed build; that command needs the full package")
        return int(options.module.run(options))
    except (ValueError, OSError, RuntimeError) as error:  # each names its cause
        print(f"tilekern: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
