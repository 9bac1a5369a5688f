"""Parses the command line and runs a subcommand.

A subcommand is a module with `run`, and perhaps `add_arguments`.
"""

import argparse
import importlib
import sys
from collections.abc import Sequence

from ... import __version__
from ..._runtime import prebuilt

_COMMANDS = "info", "ops", "bench", "record", "build", "warm", "cache"
_IN_TRIMMED_WHEELS = "info", "ops", "record"


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    offered = _IN_TRIMMED_WHEELS if prebuilt.build() else _COMMANDS
    parser = argparse.ArgumentParser(prog="tilekern", description="Tile kernels for NumPy arrays.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in offered:
        command = importlib.import_module(f"{__package__}.{name}")
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(module=command)
        if hasattr(command, "add_arguments"):
            command.add_arguments(subparser)
    try:
        if argv and argv[0] in _COMMANDS and argv[0] not in offered:
            raise ValueError("this is a trimmed build; that command needs the full package")
        options = parser.parse_args(argv)
        return int(options.module.run(options))
    except (ValueError, OSError, RuntimeError) as error:  # each names its cause
        print(f"tilekern: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
