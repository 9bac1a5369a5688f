"""The worst error of each inexact function of one float32, over all its inputs, beside NumPy's.

`python tests/scripts every_float32 [STEP [FUNCTION ...]]` takes every STEPth input, and prints the table in
docs/accuracy.md. The reference is tilekern's float64, which `test_math.py` checks against mpmath.
"""

import functools
import sys

import numpy as np
from functions import BOUNDS

import tilekern as tk

CHUNK = 2**17
NUMPYS_STEP = 17  # without AVX-512 it would take most of the time


@tk.fuse
def ulp_error(got, want):
    """Infinity stands for the next power of two. A wrong NaN or sign of zero is infinitely wrong."""
    if got != got or want != want:
        return 0.0 if got != got and want != want else np.inf
    if np.signbit(got) != np.signbit(want):
        return np.inf
    value, want = min(abs(np.float64(got)), 2.0**128), min(abs(want), 2.0**128)
    exponent = min(max(np.frexp(max(want, 2.0**-200))[1], -125), 128)
    return np.ldexp(abs(value - want), 24 - exponent)


def worst_errors(name, step):
    """For the default precision, for "fast" and for NumPy: the error and the input that has it."""
    function, offsets = getattr(tk, name), np.arange(CHUNK, dtype="u4") * step
    x, got, want, errors = (np.empty(CHUNK, dtype) for dtype in ("f4", "f4", "f8", "f8"))
    contenders = {"high": (function, 1)}
    if tk.explain(function, x, precision="fast").variant != tk.explain(function, x).variant:
        contenders["fast"] = functools.partial(function, precision="fast"), 1
    if hasattr(np, name):
        contenders["numpy"] = getattr(np, name), NUMPYS_STEP
    worst = dict.fromkeys(contenders, (0.0, 0.0))
    for first in range(0, 2**32, CHUNK * step):
        tk.add(offsets, first, x.view("u4"))
        function(x, want, dtype="f8")
        for label, (contender, every) in contenders.items():
            some = np.ascontiguousarray(x[::every])
            results = contender(some, got[: len(some)])
            error, at = tk.max_with_index(ulp_error(results, want[::every], errors[: len(some)]))
            worst[label] = max(worst[label], (error, some[at]))
    return worst


def main(step=1, *names):
    print("| function | default | at | `fast` | NumPy |\n| --- | ---: | ---: | ---: | ---: |")
    is_within_bounds = True
    for name in names or BOUNDS:
        worst = worst_errors(name, int(step))
        high, at = worst["high"]
        others = (f"{worst[each][0]:.2f}" if each in worst else "" for each in ("fast", "numpy"))
        print(f"| `{name}` | {high:.3f} | {at!s} | {' | '.join(others)} |", flush=True)
        is_within_bounds &= high < BOUNDS[name] and worst.get("fast", (0,))[0] < 4
    return int(not is_within_bounds)


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        sys.exit(main(*sys.argv[1:]))
