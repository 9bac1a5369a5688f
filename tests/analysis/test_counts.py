"""Histograms, counts and scattered sums under `jit`."""

import numpy as np
import pytest
from analysis_calls import against_guard_pages, checked

import tilekern as tk


def near_edges(rng, edges, count, dtype):
    """Return samples on the edges, next to them, outside them and between them."""
    on = rng.choice(edges, count).astype(dtype)
    beside = np.nextafter(on, rng.choice([-np.inf, np.inf], count).astype(dtype))
    others = rng.uniform(edges[0] - 1, edges[-1] + 1, 20 * count).astype(dtype)
    return rng.permutation(np.concatenate([on, beside, others, np.array([np.nan, np.inf], dtype)]))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    ("bins", "limits"),
    [(1, (0, 1)), (7, (-0.3, 0.4)), (1000, (0.1, 1e4)), (50, (25552.2345, 25600))],
)
def test_counts_are_exact_at_the_edges(bins, limits, dtype, rng):
    x, y = (near_edges(rng, np.linspace(*limits, bins + 1), 3001, dtype) for _ in "xy")
    checked(f"np.histogram(x, {bins}, {limits})", x=x, prepare=against_guard_pages(True))
    checked(f"np.histogram2d(x, y, ({bins}, 7), [{limits}] * 2)", x=x, y=y)


@pytest.mark.parametrize(
    "call",
    [
        "np.histogram(x)",
        "np.histogram(x.reshape(-1, 4).T, 30, density=True)",
        "np.histogram(k, 9), np.histogram(k.astype('u1'), 256, (0, 256))",
        "np.histogram(k, [0, 1, 1, 5, 40]), np.histogram(x, np.geomspace(0.01, 9, 20))",
        "np.histogram(x * 0 + 1, 1)",
        "np.histogram2d(x, k), np.histogram2d(x.astype('f4'), x, [0, 1, 3])",
        "np.histogramdd(x.reshape(-1, 4), 3), np.histogramdd([x, k], (2, 5), [None, (1, 9)])",
        "np.bincount(k), np.bincount(k.astype('u1'), minlength=99), np.bincount(k > 5)",
        "np.unique(k - 7), np.unique(k.reshape(-1, 4) + 10**9, return_inverse=True, return_counts=True)",
        "np.unique(k.astype('i1') * 9, return_counts=True)",
    ],
)
def test_exact_forms(call, rng):
    checked(
        call,
        x=rng.normal(size=140_004),
        k=rng.integers(0, 50, 140_004),
        prepare=against_guard_pages(True),
    )


@pytest.mark.parametrize(
    "call",
    [
        "np.histogram(x, 20, weights=w), np.histogram(x, [0, 1, 3], weights=w, density=True)",
        "np.histogram2d(x, k, 9, density=True, weights=w)",
        "np.bincount(k, w), np.bincount(k[::2], w[::-2]), np.bincount(k, k)",
    ],
)
def test_weighted_sums(call, rng):
    checked(
        call,
        tolerance=1e-12,
        x=rng.normal(size=140_004),
        k=rng.integers(0, 50, 140_004),
        w=rng.random(140_004),
    )


def test_the_bits_do_not_depend_on_the_threads(rng):
    k, w, before, found = (
        rng.integers(0, 9, 10**6),
        rng.normal(size=10**6),
        tk.get_num_threads(),
        set(),
    )
    try:
        for count in 1, 2, 5:
            tk.set_num_threads(count)
            found.add(tk.jit(lambda k, w: np.bincount(k, w))(k, w).tobytes())
    finally:
        tk.set_num_threads(before)
    assert len(found) == 1


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
def test_rows_are_added_in_numpys_order(dtype, rng):
    table, rows = ((rng.normal(size=(n, 3)) * 99).astype(dtype) for n in (50, 3000))
    source = "np.add.at(table, k, rows), np.subtract.at(table, k[::-1], rows[0])"
    checked(
        source,
        table=table,
        k=rng.integers(-50, 50, 3000),
        rows=rows,
        prepare=against_guard_pages(True),
    )


@pytest.mark.parametrize(
    "call",
    [
        "np.bincount(k - 1)",
        "np.bincount(k, x[1:])",
        "np.bincount(x)",
        "np.histogram(x, 0)",
        "np.histogram(x, [2, 1])",
        "np.histogram(x * np.nan)",
        "np.histogram(x, 'auto')",
        "np.histogram(k + 2**53)",
        "np.histogram2d(x, x[1:])",
        "np.add.at(x.reshape(-1, 100)[:49], k, x[:100] + 1)",
        "np.add.at(x.reshape(-1, 100), k, x[:100])",
        "np.multiply.at(x, k, 0.5)",
        "np.unique(k, True)",
    ],
)
def test_errors_and_rare_forms_are_numpys(call, rng):
    checked(call, False, x=rng.normal(size=5000), k=rng.integers(0, 50, 5000))
