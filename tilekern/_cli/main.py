"""Parses the command line and runs a subcommand."""

import argparse
import sys
from collections.abc import Sequence

from .. import __version__
from . import bench, info, ops


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tilekern", description="Tile kernels for NumPy arrays.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in {"info": info, "ops": ops, "bench": bench}.items():
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(run=command.run)
    options = parser.parse_args(argv)
    try:
        return int(options.run(options))
    except ValueError as error:  # a bad setting, which the message names
        print(f"tilekern: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
