"""`isin`, partitions, sorts in place and by counting, `reduceat` and the ufuncs' `at`."""

import numpy as np
import pytest
from analysis_calls import against_guard_pages, checked


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(
    ("ours", "theirs"), [("i8", "i8"), ("u1", "i4"), ("f4", "f8"), ("i8", "f8")]
)
def test_isin(ours, theirs, at_end, rng):
    a, b = (
        rng.integers(-300, 300, (99, 1401)).astype(ours),
        rng.integers(-300, 300, 200).astype(theirs),
    )
    source = "np.isin(a, b), np.isin(a.T, b[:20], invert=True), np.isin(a, range(40))"
    checked(source, prepare=against_guard_pages(at_end), a=a, b=b)


@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_zeros_are_equal_and_nans_are_not(zero):
    a, b = np.tile([0.0, -0.0, np.nan, np.inf, 0.5], 2000), np.r_[np.nan, zero, np.inf, 1:30]
    assert checked("np.isin(a, b)", a=a, b=b)[:5].tolist() == [True, True, False, True, False]


def test_a_crowded_set(rng):
    a = rng.integers(-(2**63), 2**63, 100_000)
    assert checked("np.isin(a, a[::2])", a=a).sum() == 50_000


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "call", ["np.partition(a, 7, AXIS)", "np.argpartition(a, [3, -1], AXIS)", "a.sort(AXIS)"]
)
def test_rows(call, axis, rng):
    a = rng.integers(1, 50, (70, 600)).astype(float)
    a[3, 4] = np.nan
    checked(call.replace("AXIS", str(axis)), prepare=against_guard_pages(True), a=a)


@pytest.mark.parametrize("dtype", ["f8", "u1"])
def test_a_vector_in_place(dtype, rng):
    checked("a.sort()", a=rng.integers(1, 250, 140_001).astype(dtype))


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(
    ("dtype", "length"), [("i1", 270_001), ("u1", 270_001), ("i2", 2_100_001), ("u2", 530_001)]
)
def test_short_keys(dtype, length, at_end, rng):
    a = rng.integers(0, 2**16, length).astype(dtype)
    source = "np.sort(a, stable=True), a.argsort(kind='stable')"
    checked(source, prepare=against_guard_pages(at_end), a=a)


@pytest.mark.parametrize("dtype", ["f4", "i1"])
def test_reduceat(dtype, rng):
    a, i = (rng.normal(size=(300, 400)) * 50).astype(dtype), np.sort(rng.integers(0, 300, 200))
    source = "np.add.reduceat(np.tile(a, 2), i), np.maximum.reduceat(np.tile(a, 2), i, 1)"
    checked(source + ", np.add.reduceat(np.tile(a.ravel(), 9), i * 3000)", a=a, i=i)


@pytest.mark.parametrize(
    ("op", "dtype", "shape"),
    [
        ("multiply", "f8", (50, 3)),
        ("maximum", "f8", (50, 3)),
        ("minimum", "f4", (50, 3)),
        ("maximum", "u8", (50, 3)),
        ("minimum", "i4", (50, 3)),
        ("bitwise_or", "u1", (2000,)),
        ("bitwise_and", "i8", (2000,)),
        ("bitwise_xor", "u4", (50, 3)),
    ],
)
def test_at(op, dtype, shape, rng):
    a, b = (rng.integers(-99, 99, each).astype(dtype) for each in (shape, (2500, *shape[1:])))
    if a.dtype.kind == "f":
        a[1, 1] = b[7, 2] = np.nan
    i = rng.integers(-len(a), len(a), 2500)
    checked(f"np.{op}.at(a, i, b)", prepare=against_guard_pages(True), a=a, i=i, b=b)


@pytest.mark.parametrize(
    "call",
    [
        "np.partition(a, 600)",
        "np.argpartition(a, 1.5)",
        "np.broadcast_to(a, a.shape).sort()",
        "a.sort(kind='stable', stable=True)",
        "np.add.reduceat(np.tile(a, 30), np.arange(71))",
        "np.add.reduceat(np.tile(a, 30), np.arange(70)[::-1])",
        "np.maximum.at(a, np.arange(3000) % 71, a[0] + 1)",
        "np.maximum.at(a, np.arange(3000) % 70, -a[0])",
        "np.isin(a, a, True)",
        "np.isin(a, [np.nan] * 20)",
        "np.isin(a.astype('u8'), np.arange(20))",
    ],
)
def test_errors_and_rare_forms_are_numpys(call):
    checked(call, False, a=np.zeros((70, 600)))
