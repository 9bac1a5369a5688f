"""The arg-reductions, against NumPy."""

import itertools

import numpy as np
import pytest
from support import FLOATS, REALS, assert_same, random_shape, relaid, specials, values

import tilekern as tk


def check(x, axis=None, **kwargs):
    wide = x.astype("f4") if x.dtype.name == "bfloat16" else x
    for op in ("argmax", "argmin"):
        want = getattr(np, op)(wide, axis, **kwargs)
        assert_same(
            getattr(tk, op)(x, axis, **kwargs), want, f"{op} {x.dtype} {x.shape} {x.strides} {axis}"
        )


@pytest.mark.parametrize("dtype", REALS)
def test_every_dtype_along_and_across(dtype, threads, rng):
    pairs = np.array(list(itertools.product(specials(dtype), repeat=2)), dtype)
    check(pairs, 1)
    check(np.repeat(pairs, 70, axis=1), 1)
    for shape in [(700, 600), (3, 9001), (9001, 3), (9001, 11), (40, 5000)]:
        x = values(rng, dtype, shape)
        for data in (x, np.where(np.isfinite(x), x, x.dtype.type(1))):
            for axis in (0, 1, None):
                check(data, axis)


@pytest.mark.parametrize("seed", range(6))
def test_random_layouts_with_ties(seed, threads):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        shape = random_shape(rng, rng.choice([300, 20_000, 400_000]))
        dtype = rng.choice(["int8", "float16", "float32", "int64"])
        x = np.asarray(rng.normal(size=shape) * rng.choice([0.3, 1, 30])).round().astype(dtype)
        x = relaid(rng, x)
        if shape and rng.random() < 0.15:
            x = np.broadcast_to(x.take([0], rng.integers(len(shape))), shape)
        check(x, keepdims=rng.random() < 0.2)
        if shape:
            check(x, int(rng.integers(-len(shape), len(shape))), keepdims=rng.random() < 0.2)


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
def test_the_winner_at_every_kind_of_position(dtype, threads):
    for n in {*range(1, 70), *(2**power + step for power in range(7, 21) for step in (-1, 0, 1))}:
        for at in {0, n // 2, max(n - 2, 0), n - 1}:
            x = np.full(n, -5, dtype)
            x[[at, -1]] = -1
            assert tk.argmax(x) == tk.argmin(-x) == at
    for n in (63, 64, 65, 255, 256, 257, 600):
        assert_same(tk.argmax(np.eye(n, dtype=dtype) - 2, 0), np.arange(n))
        assert_same(tk.argmax(np.eye(n, dtype=dtype) - 2, 1), np.arange(n))


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_first_nan_wins_whatever_its_payload(dtype):
    x = np.array([2, 3, np.nan, np.nan, -np.nan, np.inf], dtype)
    x.view(f"u{x.itemsize}")[3] |= 1
    assert tk.argmax(x) == tk.argmin(x) == 2
    assert tk.argmax(np.array([-0.0, 0.0], dtype)) == tk.argmin(np.array([0.0, -0.0], dtype)) == 0
    assert tk.argmax(np.array([-np.inf, -np.inf], dtype)) == 0


def test_odd_shapes():
    check(np.zeros((40, 900, 1)), -1)
    check(np.zeros((0, 3)), 1)
    check(np.array(3.0))
    check(np.array(3.0), 0)
    check(np.arange(6).reshape(2, 3), np.int64(1))
    assert tk.argmax(5) == 0


def test_an_index_past_32_bits():
    x = np.zeros(2**32 + 100, "i1")  # untouched pages cost no memory
    x[2**32 + 7] = 1
    assert tk.argmax(x) == 2**32 + 7


@pytest.mark.parametrize("dtype", ["int64", "int32", ">i8", "uint16"])
def test_out(dtype, threads, rng):
    for shape, axis in [
        ((300, 500), 0),
        ((300, 500), 1),
        ((9000, 20), 1),
        ((5, 7, 9), 1),
        ((9,), None),
    ]:
        x = rng.random(shape)
        out = relaid(rng, np.zeros(np.shape(x.argmax(axis)), dtype))
        assert tk.argmax(x, axis, out) is out
        assert (out == x.argmax(axis)).all()


def test_out_inside_the_input(rng):
    x = rng.integers(0, 1000, (5000, 50))
    want = x.argmax(1)
    assert_same(tk.argmax(x, 1, out=x[::-1, 0]), want)
