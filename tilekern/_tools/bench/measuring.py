"""Checks a case's result against NumPy's, and times each library on it."""

import contextlib
import functools
import sys
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._call.settings import set_num_threads
from ..._ir.catalog import FUNCTIONS, OPS
from ..._ir.dtypes.table import DTYPES
from .cases import FUSED, PRODUCTS, Case
from .contenders import PEERS, Call, with_numpy, with_tilekern
from .programs import PROGRAMS

_ROUNDS = 4
_SETTLE_SECONDS = 0.01  # for the last contender's threads to stop spinning
_LEAST_BATCH_SECONDS = 0.002
_LEAST_STREAMED_BYTES = 1 << 19  # below this, a copy's time is that of the call
# NumPy's results for these are rounded otherwise, or more often.
_INEXACT = {
    *("arctan2", "hypot", "logaddexp", "logaddexp2", "exp_diff", "axpy", "fma", "angle", *FUSED),
    *PRODUCTS,
    *("convolve", "correlate"),
    *(name for name, op in OPS.items() if "precision" in op.defaults),
    *(name for name in OPS if name.endswith(("sum", "prod", "mean", "var", "std", "softmax"))),
} - {"divide", "remainder", "fmod"}


class Row(NamedTuple):
    case: Case
    threads: int
    agrees: bool
    size: int  # the bytes of the operands and the result
    seconds: dict[str, float]  # tilekern's, and those of the peers that can do the case
    copy_seconds: float | None  # to read half as many bytes and write them

    def ratio(self, peer: str) -> float | None:
        return self.seconds[peer] / self.seconds["tilekern"] if peer in self.seconds else None


def measure(case: Case, peers: Iterable[str], threads: int, seconds: float) -> Row:
    """`seconds` is the time that each contender gets."""
    args = case.make_operands()
    set_num_threads(threads)
    results = _as_arrays(with_tilekern(case, args, None)())
    out = None if case.is_reduction or len(results) > 1 else np.empty_like(results[0])
    # An expression would round, wrap or overflow between its steps in a narrow dtype.
    widens = case.op in _INEXACT and DTYPES[results[0].dtype.name].kind == "float"
    wide = [np.asarray(each, float) for each in args] if widens else args
    wanted = _as_arrays(with_numpy(case, wide, None)())
    agrees = all(_agree(case, *pair) for pair in zip(results, wanted, strict=True))

    calls = {"tilekern": with_tilekern(case, args, out)}
    for name in [each for each in peers if each == "numpy" or case.op not in PROGRAMS]:
        with contextlib.suppress(Exception):  # a peer that lacks the op or the dtype sits it out
            call = PEERS[name](case, args, out)
            call()
            calls[name] = call
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    if "cv2" in calls:
        sys.modules["cv2"].setNumThreads(threads)
    if "numbagg" in calls:
        numba = sys.modules["numba"]
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    size = sum(np.asarray(each).nbytes for each in (*args, *results))
    if size >= _LEAST_STREAMED_BYTES and case.op not in PROGRAMS:
        source, to = np.ones((2, size // 2), np.uint8)
        calls["copy"] = functools.partial(FUNCTIONS["astype"], source, np.uint8, to)
    best = _best_seconds(calls, seconds)
    copy_seconds = best.pop("copy", None)
    return Row(case, threads, agrees, size, best, copy_seconds)


def _as_arrays(result: Any) -> list[Any]:
    return [np.asarray(each) for each in (result if type(result) is tuple else [result])]


def _agree(case: Case, got: Any, want: Any) -> bool:
    """It keeps a wrong answer from being timed. The tests are what measures accuracy."""
    part = DTYPES[got.dtype.name].part
    is_rounded = case.op in (*_INEXACT, *PROGRAMS) or DTYPES[got.dtype.name].kind == "complex"
    if got.shape != want.shape or part.format is None:
        return bool(np.array_equal(got, want))
    got, want = got.astype(complex), want.astype(got.dtype).astype(complex)
    steps = 1024 if case.op in PROGRAMS else 16  # a program's roundings add up
    tolerance = steps * 2.0**-part.format.mantissa_bits * is_rounded
    return bool(np.allclose(got, want, tolerance, tolerance, equal_nan=True))


def _best_seconds(calls: dict[str, Call], seconds: float) -> dict[str, float]:
    """Each call's time in its best batch. They take turns, so that a slow spell hits them alike."""
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            time.sleep(_SETTLE_SECONDS)
            call()
            batch, deadline, is_over = 1, time.perf_counter() + seconds / _ROUNDS, False
            while not is_over:
                start = time.perf_counter()
                for _ in range(batch):
                    call()
                end = time.perf_counter()
                best[name], is_over = min(best[name], (end - start) / batch), end > deadline
                batch *= 2 if end - start < _LEAST_BATCH_SECONDS else 1
    return best
