"""Manage the kernel cache."""

import argparse

from ..._runtime import cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["clear"], help="delete every kernel, and nothing else")


def run(options: argparse.Namespace) -> int:
    print(f"removed {cache.clear()} kernels from {cache.directory()}")
    return 0
