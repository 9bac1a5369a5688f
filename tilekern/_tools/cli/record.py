"""Run a Python script or module, and write the manifest of what it and its children use."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from ..._call.recording import LOG_VARIABLE, save_manifest, selection_of
from ..._ship.manifests.files import check_replaceable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "tilekern record -o FILE -- SCRIPT [ARG ...] | -m MODULE [ARG ...]"
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what `python` is given")


def run(options: argparse.Namespace) -> int:
    command = options.command[options.command[:1] == ["--"] :]
    output = options.output
    if not command:
        raise ValueError("record: name a script, or -m and a module, after --")
    check_replaceable(output)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        log = Path(folder, "notes")
        log.touch()
        before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the script
        try:
            status = subprocess.call(
                [sys.executable, *command], env=os.environ | {LOG_VARIABLE: str(log)}
            )
        finally:
            signal.signal(signal.SIGINT, before)
        notes = set(log.read_bytes().decode().splitlines())
    selection, left_out = selection_of(notes)
    for problem in left_out if notes else ["no call was recorded"]:
        print(f"tilekern: {problem}", file=sys.stderr)
    for message in save_manifest(selection, output, has_failed=status != 0):
        print(f"tilekern: {message}", file=sys.stderr)
    return 128 - status if status < 0 else status or 2 * bool(left_out)
