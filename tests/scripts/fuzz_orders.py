"""A fuzzer for choices of `jit` that depend on earlier calls.

    python tests/scripts fuzz_orders FIRST_SEED PROGRAMS [--slabs]

Each program has sums, products or math, whose last bits show which route it took. One jitted copy is
called with several shapes in a random order. Each call must have the bits of a copy's first call.

With `--slabs`, the programs have several passes, and the copy that is called again cuts them into tiny slabs.
"""

import argparse
import contextlib
import random
import re
import sys
import warnings

import numpy as np
from jit_harness import tiny_slabs
from jit_outcomes import assert_alike
from poison import poisoned

import tilekern as tk

CALLS = 6
# They lie on both sides of the sizes at which `jit` unrolls a loop or a sum, or calls BLAS.
BATCHES = [1, 2, 3, 7, 40, 70, 300, 1500, 5000]
EXTENTS = [1, 2, 3, 3, 4, 4, 5, 8, 9, 11, 13, 17, 33]
# `a` and `b` have the shape (n, i, j), `w` has (j, k), and `c` is a count. `$A` has the shape of `a`.
ARRAYS = "a; a; b; b; (a * b); np.exp(-a * a); (a - b[:1]); a[:, ::-1]; (a / 3 + 1)"
STEPS = """
    np.einsum("nij,nij->n", $A, $A); np.einsum("nij,nij->", $A, $A); np.einsum("nij,nkj->nik", $A, $A)
    np.einsum("nij,ij->n", $A, b[0]); np.einsum("nij,jk,nil->nkl", $A, w, b); $A @ w; $A[:, 0] @ w
    ($A @ w).sum(0); np.tanh($A @ w).mean(); $A @ $A.swapaxes(1, 2); np.vecdot($A, $A); $A[0] @ w
    np.tensordot($A, b[0], 2); np.dot($A[:, 0], w[:, 0]); $A.reshape(len(a), -1).T @ b[:, 0]
    $A.sum(); $A.sum(0); $A.sum(1); $A.mean(-1); $A.sum((1, 2)); $A.var(1); $A.std((0, 2)); $A[:c].sum(0)
    $A - $A.mean(-1, keepdims=True); np.linalg.norm($A, axis=-1); $A[$A > 0].sum(); np.sin($A[0, 0])
    sum(np.sin(a[:, m]) for m in range(a.shape[1])); sum(np.exp(row).sum() for row in $A[:c])
    [np.exp(b[m % len(b)]).sum() for m in range(c)]; relaxed($A, c); relaxed($A[0], a.shape[1])
    $A[:, :, np.arange(c) % len(w)].sum(1); np.exp($A[:, ::c]).sum(-1); (abs($A) ** c).sum(0)
"""
# These have the shape of `a` too, and need a pass of their own.
PASSES = """
    ($A @ w @ w.T); ($A @ w @ w.T); ($A @ b.swapaxes(1, 2) @ b); (a - $A.sum(1, keepdims=True))
    (b * $A.max(-1, keepdims=True)); np.cumsum($A, -1); ($A @ w @ w.T)[::-1]; np.roll($A @ w @ w.T, 1, 1)
    (w @ (w.T @ $A.reshape(-1, len(w)).T)).T.reshape(a.shape); np.concatenate([$A[:1], $A[1:]])
"""
# With `--slabs`, half the programs end with one of these.
LAST_PASSES = """
    tk.top_k($A * 2, 1); tk.top_k($A[:, 0] @ w, 1); tk.top_k($A + 1, 1, 0)
    tk.top_k(b[:3, 0] @ $A[:, 0].T, min(c, len(a))); $A.argmax(-1); ($A[..., :1] * w[0]).sum(-1)
    ($A[..., None] * w).sum(-2); ($A[:, :1] * b[0]).sum(1); (w[:, 0] * $A.max(-1)[..., None]).var(-1)
    $A.reshape(len(a), -1).sum(1); $A[..., ::2].sum(-1); $A[..., ::-1].sum(-1); $A.reshape(-1, len(w)).std(1)
    ((y := $A).sum(-1), y @ w); np.add(b, $A, out=b).sum(-1); np.cumsum($A, 1); np.prod($A, -1)
"""
PRELUDE = """
import numpy as np, tilekern as tk
def relaxed(x, count):
    for _ in range(count):
        x = np.tanh(x) + x.mean()
    return x
"""


def _pick(rng, table, *inner):
    """Each `$A` comes from the next of the inner tables, and then from `ARRAYS`."""
    items = [each.strip() for line in table.strip().splitlines() for each in line.split(";")]
    return re.sub(r"\$A", lambda _: _pick(rng, *inner or [ARRAYS]), rng.choice(items))


def _calls(rng):
    """Yield the extents of each call. Each differs from the one before in some of them."""
    choices = {"n": BATCHES, "i": EXTENTS, "j": EXTENTS, "k": EXTENTS, "c": EXTENTS}
    now = {}
    for call in range(CALLS):
        changed = (name for name in choices if not call or rng.random() < 0.6)
        now = now | {name: rng.choice(choices[name]) for name in changed}
        yield now


def _arguments(now, dtype):
    rng = np.random.default_rng(0)
    a, b = (rng.standard_normal((now["n"], now["i"], now["j"]), dtype) for _ in "ab")
    return a, b, rng.standard_normal((now["j"], now["k"]), dtype), now["c"]


def run(seed, *, in_slabs=False):
    """Raise an AssertionError if a call's bits depend on the calls before it."""
    rng, names = random.Random(seed), {}
    tables = (
        [rng.choice([STEPS, LAST_PASSES]), *[PASSES] * rng.randint(1, 2)] if in_slabs else [STEPS]
    )
    steps = _pick(rng, *tables)
    source = f"def f(a, b, w, c):\n    return {steps}\n"
    exec(PRELUDE + source, names)
    calls, dtype = [*_calls(rng)], rng.choice(["f8", "f8", "f4"])
    wanted = [tk.jit(names["f"])(*_arguments(now, dtype)) for now in calls]
    for order in range(CALLS), rng.sample(range(CALLS), CALLS):
        jitted, history = tk.jit(names["f"]), []
        for n in [*order, *order]:
            history.append(calls[n])
            try:
                with contextlib.ExitStack() as stack:
                    if in_slabs:
                        stack.enter_context(poisoned())
                        stack.enter_context(
                            tiny_slabs(max(16, calls[n]["n"] * rng.choice([1, 8, 40])))
                        )
                    assert_alike(jitted(*_arguments(calls[n], dtype)), wanted[n], is_bitwise=True)
            except AssertionError as error:
                raise AssertionError(f"{error}\n{source}{dtype}, after {history}") from None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("programs", type=int)
    parser.add_argument("--slabs", action="store_true", help="cut passes into tiny slabs")
    options, faults = parser.parse_args(), 0
    warnings.simplefilter("ignore")
    for seed in range(options.first, options.first + options.programs):
        try:
            run(seed, in_slabs=options.slabs)
        except AssertionError as error:
            print(f"seed {seed}: {error}\n", flush=True)
            faults += 1
    print(f"{options.programs:,} programs; {faults:,} failed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
