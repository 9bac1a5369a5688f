"""Print which op runs on which dtype."""

import argparse
import fnmatch

from ... import variants
from ..._ir.catalog import FUNCTIONS
from ..._ir.dtypes.table import COMPLEX, DTYPES, FLOATS, INTEGERS

_GROUPS = {"integers": INTEGERS, "floats": FLOATS, "complex": COMPLEX}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="OP", help="only these; 'nan*' is a pattern")
    parser.add_argument(
        "--dtype", choices=DTYPES, metavar="DTYPE", help="only the ops that take it"
    )


def run(options: argparse.Namespace) -> int:
    offered: dict[str, list[str]] = {}
    for variant in variants():
        offered.setdefault(variant.op, []).append(variant.dtype)
    patterns = [getattr(FUNCTIONS.get(each), "__name__", each) for each in options.names]
    for pattern in patterns:
        if not fnmatch.filter(offered, pattern):
            raise ValueError(f"ops: none is named {pattern!r}; `tilekern ops` lists them")
    shown = [
        op
        for op in sorted(offered)
        if any(fnmatch.fnmatch(op, each) for each in patterns or "*")
        and options.dtype in (None, *offered[op])
    ]
    width = max(map(len, shown), default=0)
    for op in shown:
        print(f"{op:{width}}  {' '.join(offered[op] if patterns else _grouped(offered[op]))}")
    if not patterns:
        print("\n`tilekern ops OP` spells out an op's dtypes")
    return 0


def _grouped(names: list[str]) -> list[str]:
    whole = {
        each.name: label
        for label, group in _GROUPS.items()
        if {each.name for each in group} <= {*names}
        for each in group
    }
    return [*dict.fromkeys(whole.get(name, name) for name in names)]
