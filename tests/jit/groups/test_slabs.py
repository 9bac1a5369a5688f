"""Passes take turns on slabs, so that the arrays between them are never held whole."""

from unittest import mock

import numpy as np
import pytest
from jit_harness import tiny_slabs
from numpy.lib.stride_tricks import sliding_window_view
from support import assert_same, peak_bytes

import tilekern as tk
from tilekern._jit import policy


def attention(q, k, v):
    scores = q @ k.swapaxes(-1, -2)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True) @ v


def convolution(x, w):
    rows = sliding_window_view(x, (5, 5), (0, 1)).transpose(0, 1, 3, 4, 2).reshape(-1, w[0].size)
    return np.maximum(rows @ w.reshape(len(w), -1).T + 1, 0)


def in_slabs(slab_bytes):
    return mock.patch.multiple(policy, LEAST_PIPED_BYTES=slab_bytes, SLAB_BYTES=slab_bytes)


@pytest.mark.parametrize(
    ("function", "shapes", "held"),
    [
        (attention, [(2, 1500, 32)] * 3, 2 * 1500 * 1500),
        (convolution, [(120, 120, 16), (8, 5, 5, 16)], 116 * 116 * 400),
        (lambda x, w, scale: x @ (w * scale).T, [(3, 1024), (4000, 1024), (4000, 1)], 4000 * 1024),
        (lambda x, centres: (x @ centres.T).argmax(1), [(20_000, 32), (200, 32)], 20_000 * 200),
    ],
    ids=["attention", "convolution", "scaled weight", "argmax"],
)
def test_a_large_array_between_passes_is_not_held(function, shapes, held, rng, threads_restored):
    tk.set_num_threads(2)
    args = [rng.integers(-3, 4, each).astype("f4") / 4 for each in shapes]
    got = (jitted := tk.jit(function))(*args)
    np.testing.assert_allclose(got, function(*args), atol=1e-5)
    assert peak_bytes(jitted, *args) < 4 * held / 3
    with in_slabs(2**60):
        assert_same(tk.jit(function)(*args), got)


@pytest.mark.parametrize(
    "source",
    [
        "y = a @ b; return np.tanh(y) @ b.T, y.sum(1), y[::-1] + 1",
        "y = np.exp(a @ b); return (y / y.sum(0)) @ b.T",
        "y = np.exp(a @ b); return (y[1:] - y[:-1]) @ b.T",
        "y = a @ b; return y.T @ y.sum(1, keepdims=True), (y * y).sum(0)",
        "y = (a @ b).reshape(6, 100, 30); return (y.transpose(1, 0, 2) + 1) @ b.T",
        "y = (a @ b) ** 2; a[:] = y @ b.T; return a.sum(1)",
        "y = np.concatenate([a @ b, a], 1); return y @ np.concatenate([b.T, b[:, :20]])",
    ],
)
def test_slabs_change_no_bit(source, rng):
    a, b = rng.standard_normal((600, 20), "f4") / 4, rng.standard_normal((20, 30), "f4")
    names, results = {"np": np}, []
    exec(f"def f(a, b):\n    {source}", names)
    for slab_bytes in 2**60, 256:
        with in_slabs(slab_bytes):
            got = tk.jit(names["f"])(a.copy(), b)
        results.append(got if type(got) is tuple else (got,))
    for whole, cut in zip(*results, strict=True):
        assert_same(cut, whole)


def test_a_sum_that_its_first_operand_does_not_move_along_keeps_its_order(rng):
    """The runtime would add such rows in another order if a slab had fewer than eight."""

    def f(a, w):
        return np.exp((a @ w @ w.T)[:, ::8]).sum(-1)

    a, w = rng.standard_normal((300, 3, 11), "f4"), rng.standard_normal((11, 3), "f4") / 3
    with tiny_slabs(100):
        got = tk.jit(f)(a, w)
    assert_same(got, tk.jit(f)(a, w))


def test_a_long_chain_holds_only_the_slabs_that_it_still_needs(rng, threads_restored):
    def layers(x, w):
        for each in [w] * 24:
            x = x @ each
        return x

    tk.set_num_threads(1)
    x, w = rng.standard_normal((256, 512), "f4"), np.eye(512, dtype="f4")
    with in_slabs(2**16):
        assert_same((jitted := tk.jit(layers))(x, w), x)
        assert peak_bytes(jitted, x, w) <= 2 * peak_bytes(layers, x, w)


def test_a_weight_is_widened_as_it_is_read(rng):
    x, w = rng.standard_normal((3, 64), "f4"), rng.standard_normal((50, 64)).astype("f2")
    jitted = tk.jit(lambda x, w: x @ w.astype(np.float32).T)
    assert_same(jitted(x, w), tk.matmul(x, w.T))
    assert [each.ops for each in tk.explain(jitted, x, w).groups] == [("product",)]


def named_scores(q, v, k):
    scores = q @ v.T
    return tk.top_k(scores, k)


@pytest.mark.parametrize(
    "search",
    [
        named_scores,
        lambda q, v, k: tk.top_k(q @ q[:32].T @ (v @ q[:32].T).T, k),
        lambda q, v, k: tk.top_k(q @ v.T, k),
        lambda q, v, k: tk.top_k(1 - q @ v.T * 2, k, 1, largest=False),
        lambda q, v, k: tk.top_k((v @ q.T).T + 1, k, axis=-1),
    ],
)
def test_top_k_does_not_hold_the_scores_of_a_product(search, rng):
    """Whole numbers make many ties, which must go to the lower index."""
    q, v = (rng.integers(-2, 3, (n, 20)).astype("f4") for n in (300, 5 * 4096 + 2))
    jitted = tk.jit(search)
    for k in 5, 0, 1, 50:
        for got, want in zip(jitted(q, v, k), search(q, v, k), strict=True):
            assert_same(got, want)
    assert peak_bytes(jitted, q, v, 5) < 4 * len(q) * len(v) / 2
    with pytest.raises(ValueError, match="k must be from 0 to the axis's 20482"):
        jitted(q, v, len(v) + 1)


def test_scores_that_are_used_again_or_ranked_down_columns(rng):
    def search(q, v):
        return *tk.top_k(scores := q @ v.T, 3), scores, *tk.top_k(q @ v.T + 1, 3, 0)

    q, v = (rng.integers(-2, 3, (n, 20)).astype("f4") for n in (300, 9000))
    for got, want in zip(tk.jit(search)(q, v), search(q, v), strict=True):
        assert_same(got, want)
