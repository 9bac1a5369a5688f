"""A stable `argsort` of wide keys, which sorts words that have a key above an index."""

from unittest import mock

import numpy as np
import pytest
from analysis_calls import against_guard_pages, checked

import tilekern as tk
from tilekern._analysis import packed_keys

SPECIAL = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, -5e-324, 1.7e308, -1.7e308]


def with_specials(rng, shape, dtype):
    a = rng.normal(size=shape)
    a.flat[rng.integers(0, a.size, 400)] = rng.choice(SPECIAL, 400)
    with np.errstate(over="ignore"):
        return a.astype(dtype)


def with_neighbours(rng, shape, dtype):
    """Many elements differ only in the bits that a word has no room for."""
    words = rng.integers(-(2**62), 2**62, 500)[rng.integers(0, 500, shape)] * 2
    a = (words + rng.integers(0, 9, shape)).view(dtype)
    a.flat[::5] = rng.integers(-(2**63), 2**63, a.flat[::5].size).view(dtype)
    return a


def over_its_range(rng, shape, dtype):
    limits = np.iinfo(dtype)
    a = rng.integers(limits.min, limits.max, shape, dtype)
    a.flat[rng.integers(0, a.size, 600)] = np.tile(
        np.array([limits.max, limits.min, 0], dtype), 200
    )
    return a


@pytest.mark.parametrize(("shape", "axis"), [((140_001,), -1), ((1100, 31), 0), ((2, 5, 1025), 2)])
@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        *((with_specials, each) for each in ("f4", "f8")),
        *((with_neighbours, each) for each in ("f8", "i8", "u8")),
        *((over_its_range, each) for each in ("i4", "u4", "i8", "u8")),
    ],
)
def test_it_has_numpys_order(make, dtype, shape, axis, rng):
    a = make(rng, shape, dtype)
    source = f"np.argsort(a, {axis}, kind='stable'), a[::-1].argsort({axis}, stable=True)"
    with mock.patch.object(packed_keys, "_MOST_REPEATS", 0.5):
        checked(source, prepare=against_guard_pages(True), a=a)
        with mock.patch.object(packed_keys, "_keys", wraps=packed_keys._keys) as packing:
            assert np.array_equal(tk.argsort(a, axis), a.argsort(axis, "stable"))
    assert packing.called


def test_the_strides_of_a_column(rng):
    assert checked("a.argsort(0, 'stable')", a=rng.normal(size=(20_000, 1))).strides == (8, 8)


@pytest.mark.parametrize(
    "make",
    [
        np.sort,
        lambda a: np.sign(a),
        lambda a: np.where(a > 3, -1e300, 1 + a * 1e-13),
    ],
    ids=["sorted", "few values", "an outlier"],
)
def test_numpy_does_what_it_is_quick_at(make, rng):
    checked("a.argsort(kind='stable')", False, a=make(rng.normal(size=20_000)))
