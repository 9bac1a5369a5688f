"""Time tilekern beside NumPy and the other peers that are installed, and check its results."""

import argparse
import importlib.util
import itertools
import sys
import warnings
from collections.abc import Collection
from pathlib import Path

from ... import __version__, get_num_threads
from ..._ir.catalog import FUNCTIONS
from ..._ir.dtypes.table import DTYPES
from ..._runtime.cpu import current_target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name, text in {
        "--op": "ops or sample programs, or all",
        "--dtype": "dtypes, or all",
        "--threads": "thread counts for tilekern and PyTorch",
        "--peers": "of numpy torch jax bottleneck numbagg fast_histogram cv2; default: those installed",
    }.items():
        parser.add_argument(
            name, action="extend", type=lambda text: text.split(","), default=[], help=text
        )
    parser.add_argument(
        "--shape",
        action="append",
        default=[],
        help="operands, such as 512x512x3,3 or 999x999.T,=2.5 or 1024x64,axis=0; may be repeated",
    )
    parser.add_argument("--seconds", type=float, default=0.1, help="for each library and case")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="needs matplotlib")


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    from ..bench import analyses, cases, contenders, measuring, reports

    installed = [name for name in contenders.PEERS if importlib.util.find_spec(name)]
    peers = _among("--peers", options.peers, installed)
    ops = _among(
        "--op",
        [getattr(FUNCTIONS.get(op), "__name__", op) for op in options.op],
        contenders.comparable_ops(),
    )
    chosen = cases.select(ops, _among("--dtype", options.dtype, DTYPES), options.shape)
    has_analyses = any(each.op in analyses.WAYS for each in chosen)
    peers = peers or [
        name for name in installed if has_analyses or name not in analyses.SPECIALISTS
    ]
    _check_the_rest(options)
    for doubt in dict.fromkeys(each.doubt for each in chosen if options.shape and each.doubt):
        print(f"tilekern: note that {doubt}", file=sys.stderr)
    counts = [int(each) for each in options.threads] or [get_num_threads()]
    setting = {"cpu": current_target().cpu, "tilekern": __version__}
    setting |= {peer: importlib.import_module(peer).__version__ for peer in peers}

    print(", ".join(f"{name} {text}" for name, text in setting.items()), end="; ")
    print("a ratio is the peer's best time over tilekern's", reports.heading(peers), sep="\n")
    rows, work = [], list(itertools.product(chosen, counts))
    for case, threads in tqdm(work, "compiling and timing", leave=False, disable=None):
        try:
            with warnings.catch_warnings(action="ignore"):
                rows.append(measuring.measure(case, peers, threads, options.seconds))
        except (TypeError, OverflowError, MemoryError) as error:
            tqdm.write(f"skipped {case.label}: {error}", sys.stderr)
        else:
            tqdm.write(reports.line(rows[-1], peers))
    if not rows:
        raise ValueError("bench: no case could be run")
    if len({*counts}) > 1:
        print("", *reports.scaling(rows), sep="\n")
    if options.json:
        reports.write_json(rows, setting, options.json)
    if options.plot:
        title = f"tilekern on {setting['cpu']}, {' and '.join(map(str, counts))} threads"
        reports.write_plot(rows, peers, title, options.plot)
    if wrong := sum(not row.agrees for row in rows):
        print(f"tilekern: {wrong} results differ from NumPy's", file=sys.stderr)
    return int(wrong > 0)


def _among(flag: str, given: list[str], known: Collection[str]) -> list[str]:
    for name in given:
        if name not in (*known, "all"):
            raise ValueError(f"bench: {flag} {name!r} is not one of {', '.join(known)}")
    return list(known if "all" in given else dict.fromkeys(given))


def _check_the_rest(options: argparse.Namespace) -> None:
    """Now, so that no measurement is lost to it."""
    if not all(each.isdecimal() and int(each) for each in options.threads):
        raise ValueError("bench: --threads takes positive integers, such as 1,4")
    if not 0 <= options.seconds < float("inf"):
        raise ValueError("bench: --seconds must be a finite time")
    if options.plot and not importlib.util.find_spec("matplotlib"):
        raise ValueError("bench: --plot needs matplotlib; install it")
    if options.plot and options.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"bench: {options.plot} must end in .png, .svg or .pdf")
    for path in filter(None, (options.json, options.plot)):
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(
                f"bench: {path} cannot be written; name a file in a folder that exists"
            )
