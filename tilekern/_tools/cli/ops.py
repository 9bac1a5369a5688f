"""Print which op runs on which dtype."""

import argparse

from ... import variants
from ..._ir.dtypes.table import DTYPES


def run(options: argparse.Namespace) -> int:
    offered = [(variant.op, variant.dtype) for variant in variants()]
    ops = dict.fromkeys(op for op, _ in offered)
    dtypes = dict.fromkeys(
        dtype for _, dtype in sorted(offered, key=lambda pair: list(DTYPES).index(pair[1]))
    )
    margin = " " * (max(map(len, ops), default=0) + 1)
    for n, dtype in enumerate(dtypes):
        print(f"{margin}{'| ' * n}{dtype}")
    for op in ops:
        marks = ("x" if (op, dtype) in offered else "." for dtype in dtypes)
        print(f"{op:{len(margin)}}{' '.join(marks)}")
    return 0
