"""Time the four kernel families beside NumPy, and check that the results agree."""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import get_num_threads
from .._calls.catalog import OPS
from .._dtypes.table import DTYPES
from .._registry.cpu import current_target

NEEDS_FULL_INSTALL = True

_MEGA = 2**20
_ALPHA = 0.5  # its products are exact, so NumPy's two steps round as the fused one does
_ROUNDS, _SECONDS_PER_ROUND = 4, 0.04


class Case(NamedTuple):
    family: str
    op: str
    dtype: str
    operands: tuple[tuple[int, ...] | float, ...]  # an array's shape, or a Python number
    axis: int | None = None

    @property
    def label(self) -> str:
        parts = [
            "x".join(map(str, each)) if isinstance(each, tuple) else str(each)
            for each in self.operands
        ]
        return ", ".join(parts + [f"axis={self.axis}"] * (self.family == "arg-reduce"))


CASES = (
    Case("binary", "add", "float32", ((_MEGA,), (_MEGA,))),
    Case("binary", "add", "float16", ((_MEGA,), (_MEGA,))),
    Case("binary", "add", "bfloat16", ((_MEGA,), (_MEGA,))),
    Case("binary", "maximum", "int16", ((_MEGA,), (_MEGA,))),
    Case("binary", "multiply", "float32", ((512, 512, 3), (3,))),
    Case("binary", "subtract", "float32", ((1024, 1024), (1024, 1))),
    Case("binary", "add", "float32", ((16,), (16,))),
    Case("scalar", "multiply", "float32", ((_MEGA,), 2.5)),
    Case("scalar", "divide", "bfloat16", ((_MEGA,), 3.0)),
    Case("axpy", "axpy", "float32", ((_MEGA,), (_MEGA,))),
    Case("axpy", "axpy", "float16", ((_MEGA,), (_MEGA,))),
    Case("arg-reduce", "argmax", "float32", ((1024, 1024),), 0),
    Case("arg-reduce", "argmax", "float32", ((1024, 1024),), 1),
    Case("arg-reduce", "argmin", "float16", ((_MEGA,),)),
)


def run(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    print(
        f"{current_target().cpu}, {get_num_threads()} threads, NumPy {np.__version__}; best times, into out"
    )
    row = "{:11}{:9}{:9}{:22}{:>12}{:>7}{:>11}{:>8}  {}".format
    print(
        row(
            "family",
            "op",
            "dtype",
            "operands",
            "tilekern us",
            "GB/s",
            "NumPy us",
            "ratio",
            "results",
        )
    )
    disagreements = 0
    for case in tqdm(CASES, "compiling and timing", leave=False, disable=None):
        ours, numpys, size = _contenders(case)
        agree = np.array_equal(ours().copy(), numpys())
        disagreements += not agree
        fast, slow = _best_seconds(ours, numpys)
        times = (
            f"{fast * 1e6:.1f}",
            f"{size / fast / 1e9:.1f}",
            f"{slow * 1e6:.1f}",
            f"{slow / fast:.1f}x",
        )
        tqdm.write(row(*case[:3], case.label, *times, "agree" if agree else "DIFFER"))
    if disagreements:
        print(f"tilekern: {disagreements} results differ from NumPy's", file=sys.stderr)
    return int(disagreements > 0)


def _contenders(case: Case) -> tuple[Callable[[], Any], Callable[[], Any], int]:
    """tilekern's call and NumPy's, on the same arrays, and the bytes that those hold."""
    rng, function = np.random.default_rng(0), OPS[case.op].function
    args: list[Any] = [
        rng.uniform(1, 100, each).astype(DTYPES[case.dtype].numpy)
        if isinstance(each, tuple)
        else each
        for each in case.operands
    ]
    size = sum(getattr(each, "nbytes", 0) for each in args)
    reference: Any = _numpy_axpy if case.op == "axpy" else getattr(np, case.op)
    args = [_ALPHA] * (case.op == "axpy") + args + [case.axis] * (case.family == "arg-reduce")
    out = np.zeros_like(reference(*args))
    return lambda: function(*args, out=out), lambda: reference(*args, out=out), size + out.nbytes


def _numpy_axpy(alpha: float, x: Any, y: Any, out: Any = None) -> Any:
    return np.add(np.multiply(alpha, x, out=out), y, out=out)


def _best_seconds(*calls: Callable[[], Any]) -> list[float]:
    """Each call's time in its best batch. They take turns, so that a slow spell hits them alike."""
    best = [float("inf")] * len(calls)
    for _ in range(_ROUNDS):
        for n, call in enumerate(calls):
            batch, deadline = 1, time.perf_counter() + _SECONDS_PER_ROUND
            while (start := time.perf_counter()) < deadline:
                for _ in range(batch):
                    call()
                elapsed = time.perf_counter() - start
                best[n] = min(best[n], elapsed / batch)
                batch *= 2 if elapsed < 0.002 else 1
    return best
