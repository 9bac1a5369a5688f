"""The cumulative ops, the softmax family, `top_k` and the methods."""

import numpy as np
import pytest
from support import ALL_REALS, assert_same, is_float, random_shape, relaid, values

import tilekern as tk

WITH_METHODS = ["add", "multiply", "maximum", "minimum", "fmax", "fmin", "logaddexp", "gcd"]
WITH_METHODS += [
    f"{family}_{name}" for family in ("bitwise", "logical") for name in ("and", "or", "xor")
]


def arrays(rng, make, count=40):
    """Each with an axis."""
    for shape in [
        (3, 70_001),
        (70_001, 3),
        (300, 301),
        *(random_shape(rng, 4000) or (1,) for _ in range(count)),
    ]:
        yield relaid(rng, make(shape)), int(rng.integers(len(shape)))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("cumsum", "f4"),
        ("cumsum", "i1"),
        ("cumsum", "c16"),
        ("nancumsum", "f8"),
        ("cumprod", "f8"),
        ("cumprod", "u8"),
    ],
)
def test_running_results_have_numpys_bits(name, dtype, threads, rng):
    def make(shape):
        x = (1 + rng.normal(size=shape) / 9 * (1 if np.dtype(dtype).kind in "fc" else 99)).astype(
            dtype
        )
        return np.where(rng.random(shape) < 0.1, np.nan, x) if name == "nancumsum" else x

    for x, axis in arrays(rng, make):
        for each in (axis, None):
            want = getattr(np, name)(x, each)
            assert_same(getattr(tk, name)(x, each), want, (x.shape, x.strides, each))
            assert_same(
                getattr(tk, name)(x, each, out=relaid(rng, 0 * want)).astype(want.dtype), want
            )


def test_narrow_floats_run_in_float32_and_a_scan_may_be_in_place():
    x = np.ones((2, 1000), "bfloat16")
    assert_same(tk.cumsum(x, 1), np.cumsum(x, 1, "f4").astype(x.dtype))
    y = np.arange(6.0).reshape(2, 3)
    assert_same(
        tk.cumulative_prod(y, axis=0, include_initial=True),
        np.cumulative_prod(y, axis=0, include_initial=True),
    )
    assert tk.cumsum(y, 1, out=y).tolist() == [[0, 1, 3], [3, 7, 12]]


@pytest.mark.parametrize(("dtype", "slack"), [("f4", 4e-6), ("f8", 1e-14), ("bfloat16", 2**-8)])
def test_the_softmax_family(dtype, slack, threads, rng):
    for x, axis in arrays(rng, lambda shape: (rng.normal(size=shape) * 3 + 500).astype(dtype), 15):
        axis = axis if rng.random() < 0.8 else None
        gap = x.astype("g") - x.astype("f8").max(axis, keepdims=True)
        log = np.log(np.exp(gap).sum(axis, keepdims=True))
        np.testing.assert_allclose(tk.softmax(x, axis).astype("g"), np.exp(gap - log), slack)
        np.testing.assert_allclose(tk.log_softmax(x, axis).astype("g"), gap - log, slack, slack)
        want = x.astype("f8").max(axis, keepdims=True) + log
        np.testing.assert_allclose(tk.logsumexp(x, axis, keepdims=True).astype("g"), want, slack)


def test_infinities_are_as_in_scipy():
    inf, nan = np.inf, np.nan
    rows = [[-50, 0], [-inf, -inf], [inf, 1], [nan, 1], [inf, -inf]]
    np.testing.assert_allclose(tk.logsumexp(rows, 1), [1.9287498479639178e-22, -inf, inf, nan, inf])
    np.testing.assert_array_equal(
        tk.log_softmax(rows[1:4], 1), [[nan, nan], [nan, -inf], [nan, nan]]
    )
    assert tk.softmax([-inf] * 4097 + [1, 1]).tolist() == [0] * 4097 + [0.5, 0.5]
    assert all(np.isnan(tk.softmax([-inf] * n)).all() for n in (1, 5, 100, 70_000))
    assert tk.logsumexp(np.ones((0, 2), "i1"), 0).tolist() == [-inf, -inf]


@pytest.mark.matrix([True, False], ALL_REALS[::3], ["float32"])
def test_top_k(largest, dtype, threads, rng):
    def make(shape):
        x = values(rng, dtype, shape)
        return np.sort(x.astype("f8")).astype(dtype) if rng.random() < 0.2 else x

    for x, axis in arrays(rng, make, 15):
        k = int(rng.integers(min(x.shape[axis], 70) + 1))
        wide = x.astype("f8") if is_float(dtype) else x.astype("i1") if x.dtype.kind == "V" else x
        ranks = np.unique(wide, return_inverse=True)[1].reshape(x.shape)
        want = np.argsort(-ranks if largest else ranks, axis, "stable").take(range(k), axis)
        got, indices = tk.top_k(x, k, axis, largest=largest)
        assert_same(indices, want, (x.shape, axis, k))
        assert_same(got, np.take_along_axis(x, want, axis).astype(got.dtype))


@pytest.mark.parametrize("name", WITH_METHODS)
def test_methods(name, rng):
    ours, theirs = getattr(tk, name), getattr(np, name)
    x = rng.integers(-3, 4, (70, 45)).astype("f8" if name in ("logaddexp", "fmax") else "i4") * 6
    for method, kwargs in [
        ("reduce", {}),
        ("reduce", {"axis": 1, "keepdims": True, "initial": 3, "where": x[0] > 0}),
        ("accumulate", {}),
        ("accumulate", {"axis": -1}),
    ]:
        got, want = (getattr(each, method)(x, **kwargs) for each in (ours, theirs))
        np.testing.assert_allclose(got, want, 1e-13 * (name == "logaddexp"), strict=True)
    if theirs.identity is not None:
        assert_same(ours.reduce(x[:0]), theirs.reduce(x[:0]))


def test_outer():
    a, b = np.int8([[1, 2], [3, 4]]), [10, 20, 30]
    assert_same(tk.subtract.outer(a, b), np.subtract.outer(a, b))
    assert_same(tk.add.outer(a, 1), np.add.outer(a, 1))
    with pytest.raises(ValueError, match="two operands"):
        tk.exp.outer(a, b)
