"""The arg-reductions, against NumPy."""

import itertools

import numpy as np
import pytest
from support import ALL_REALS, FLOATS, assert_same, is_float, random_shape, relaid, specials, values

import tilekern as tk


def in_numpy_dtype(x):
    return x.astype("f4") if x.dtype.type.__module__ == "ml_dtypes" else x


def check(x, axis=None, **kwargs):
    wide = in_numpy_dtype(x)
    for op in ("argmax", "argmin"):
        want = getattr(np, op)(wide, axis, **kwargs)
        assert_same(
            getattr(tk, op)(x, axis, **kwargs), want, f"{op} {x.dtype} {x.shape} {x.strides} {axis}"
        )


def first_extreme_number(x, axis, largest):
    """`nanargmax` without NumPy's faults, or None if a slice is all NaN."""
    wide = x.astype("f8") if is_float(x.dtype) else x.astype("i1") if x.dtype.kind == "V" else x
    if np.isnan(wide).all(axis).any():
        return None
    numbers = (
        np.where(wide == wide, wide, -np.inf if largest else np.inf) if is_float(x.dtype) else wide
    )
    return np.argmax(wide == (np.max if largest else np.min)(numbers, axis, keepdims=True), axis)


def extreme(x, axis, which):
    """The element that NumPy's `argmax` or `argmin` picks, and its index."""
    index = getattr(np, f"arg{which}")(in_numpy_dtype(x), axis)
    if axis is None:
        return x.reshape(-1)[index], index
    return np.take_along_axis(x, np.expand_dims(index, axis), axis).squeeze(axis), index


def check_value(op, x, axis):
    want = extreme(x, axis, op)[0]
    assert_same(getattr(tk, op)(x, axis), want.astype(getattr(np, op)(x[:1]).dtype))


def check_value_with_index(op, x, axis):
    want, index = extreme(x, axis, op[:3])
    value, position = getattr(tk, op)(x, axis)
    assert_same(position, index)
    assert (value.dtype, np.asarray(value).tobytes()) == (x.dtype, np.asarray(want).tobytes())


def check_both_indices(op, x, axis):
    for got, which in zip(getattr(tk, op)(x, axis), ("min", "max"), strict=True):
        assert_same(got, extreme(x, axis, which)[1])


def check_skipping_nan(op, x, axis):
    want = first_extreme_number(x, axis, op == "nanargmax")
    if want is None:
        with pytest.raises(ValueError, match="All-NaN"):
            getattr(tk, op)(x, axis)
    else:
        assert_same(getattr(tk, op)(x, axis), want)


FAMILY = {
    **dict.fromkeys(["max", "min"], check_value),
    **dict.fromkeys(["max_with_index", "min_with_index"], check_value_with_index),
    **dict.fromkeys(["nanargmax", "nanargmin"], check_skipping_nan),
    "argminmax": check_both_indices,
}


@pytest.mark.matrix(list(FAMILY), ALL_REALS, ["float32"])
def test_the_whole_family(op, dtype, threads, rng):
    for shape in [(300, 700), (5000, 40), (40, 5000), (9001, 3)]:
        x = values(rng, dtype, shape)
        for axis in (0, 1, None):
            FAMILY[op](op, x, axis)


@pytest.mark.parametrize("shape", [(3, 4), (9000, 50), (50, 9000), (2, 200_000)])
def test_an_all_nan_slice_is_found_before_the_first_write(shape, threads, rng):
    for axis in (0, 1):
        x, out = rng.random(shape), np.full(shape[1 - axis], -1)
        x.swapaxes(0, axis)[:, -1] = np.nan
        with pytest.raises(ValueError, match="nanargmin: All-NaN"):
            tk.nanargmin(x, axis, out)
        assert (out == -1).all()
        x[-1, -1] = np.inf
        assert_same(tk.nanargmin(x, axis, out), first_extreme_number(x, axis, False))


@pytest.mark.parametrize(("dtype", "top"), [("bool", True), ("int8", 127), ("float32", np.nan)])
def test_the_first_unbeatable_element_wins_in_any_layout(dtype, top, threads, rng):
    for count in (1, 2, 500):
        x = np.zeros((700, 1500), dtype)
        x.flat[rng.integers(0, x.size, count)] = top
        for view in (x, x.T, x[::-1, ::-1], x.reshape(7, -1)[::-1]):
            for axis in (None, 0, 1):
                check(view, axis)


def test_rows_of_bools_with_one_exception_or_none():
    for length in (*range(1, 12), 31, 63, 64, 65, 127, 128, 129, 300):
        x = np.eye(length + 1, length, dtype=bool)
        check(x, 1)
        check(~x, 1)


def test_tuple_axes_and_two_outs(threads, rng):
    for _ in range(150):
        shape = random_shape(rng, rng.choice([300, 100_000]))
        x = relaid(rng, np.asarray(rng.integers(0, 50, shape), "f4"))
        axes = tuple(rng.permutation(len(shape))[: rng.integers(len(shape) + 1)].tolist())
        moved = np.moveaxis(x, sorted(axes), range(x.ndim - len(axes), x.ndim))
        flat = moved.reshape(*moved.shape[: x.ndim - len(axes)], -1)
        outs = tuple(relaid(rng, np.zeros(flat.shape[:-1], dtype)) for dtype in ("f8", "i8"))
        assert all(a is b for a, b in zip(tk.max_with_index(x, axes, outs), outs, strict=True))
        assert np.array_equal(outs, [flat.max(-1), flat.argmax(-1)])
        assert_same(tk.min(x, axes, keepdims=True), np.min(x.astype("f4"), axes, keepdims=True))


@pytest.mark.matrix(["argmax", "argmin"], ALL_REALS, ["float32"])
def test_merging_partial_results(op, dtype, rng):
    x, merge = values(rng, dtype, (2, 3000)), getattr(tk, f"merge_{op}")
    x[1, ::3] = x[0, ::3]
    wide = in_numpy_dtype(x)
    for skip_nan in (False, True):
        want = getattr(np, op)(wide, 0)
        if skip_nan:
            want = np.where(np.isnan(wide[0]) != np.isnan(wide[1]), np.isnan(wide[0]), want)
        for args in [(x[0], 0, x[1], np.ones(3000, "i4")), (x[1], 1, x[0], 0)]:
            value, index = merge(*args, skip_nan=skip_nan)
            assert_same(index, want)
            assert_same(value, x[want, np.arange(3000)])
    best = x[0].copy(), np.zeros(3000, np.intp)
    assert merge(*best, x[1], 1, out=best)[1] is best[1]
    assert_same(best[1], getattr(np, op)(wide, 0))


def test_merges_refuse_lossy_indices():
    with pytest.raises(TypeError, match="indices of dtype float64"):
        tk.merge_argmax([1], [0.5], [2], [1])
    with pytest.raises(TypeError, match="out of dtype int8"):
        tk.merge_argmax([1], [0], [2], [300], out=(None, np.zeros(1, "i1")))


@pytest.mark.matrix(["both"], ALL_REALS)
def test_every_dtype_along_and_across(op, dtype, threads, rng):
    pairs = np.array(list(itertools.product(specials(dtype), repeat=2)), dtype)
    check(pairs, 1)
    check(np.repeat(pairs, 70, axis=1), 1)
    for shape in [(700, 600), (3, 9001), (9001, 3), (9001, 11), (40, 5000)]:
        x = values(rng, dtype, shape)
        for data in (x, np.where(np.isfinite(x.astype("f8")), x, x.dtype.type(1))):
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
