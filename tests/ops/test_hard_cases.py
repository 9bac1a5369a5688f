"""Inputs that are easy to get wrong, in a vector's body, in the tail, at a tile's edge and as scalars."""

import numpy as np
import pytest
from support import assert_same

import tilekern as tk

INF, NAN = np.inf, np.nan
SIGNED, FLOATS = ["int8", "int16", "int32", "int64"], ["float16", "bfloat16", "float32", "float64"]
CASES = [
    *(
        (op, name, np.iinfo(name).min, -1, want)
        for name in SIGNED
        for op, want in [("floor_divide", np.iinfo(name).min), ("remainder", 0)]
    ),
    *((op, name, 7, 0, 0) for name in [*SIGNED, "uint64"] for op in ("remainder", "floor_divide")),
    ("fmod", "int32", -4, 10, -4),
    ("remainder", "int32", -135, 360, 225),
    *(
        (op, name, *numbers)
        for name in FLOATS
        for op, *numbers in [
            ("remainder", -1.0, 1.0, 0.0),
            ("remainder", 5.5, INF, 5.5),
            ("floor_divide", -0.0, 3.0, -0.0),
            ("floor_divide", 1.0, -INF, -1.0),
            ("floor_divide", INF, 3.0, NAN),
            ("floor_divide", 1.0, 0.0, INF),
            ("power", -0.0, 0.5, 0.0),
            ("power", -INF, 0.5, INF),
            ("maximum", NAN, 1, NAN),
            ("maximum", 1, NAN, NAN),
            ("nextafter", 0.0, -0.0, -0.0),
        ]
    ),
    ("remainder", "float32", 1e20, 3, 2.0),
    ("power", "int64", 17, 13, 9904578032905937),
    ("left_shift", "uint8", 255, 32, 0),
    ("right_shift", "int8", -8, 100, -1),
]


@pytest.mark.parametrize(("op", "dtype", "a", "b", "want"), CASES)
def test_everywhere(op, dtype, a, b, want):
    function, size = getattr(tk, op), 300_007
    x, y = np.full(size, 3, dtype), np.full(size, 2, dtype)
    edge = min(tk.explain(function, x, y).tile[1], size - 1)
    places = [0, 200, edge - 1, edge, size - 1]
    x[places], y[places] = a, b
    for args in [(x, y), (a, y), (x, b)]:
        assert_same(function(*args)[places], np.full(len(places), want, dtype))


@pytest.mark.parametrize("dtype", SIGNED)
def test_a_negative_exponent_is_found_before_the_first_write(dtype, threads):
    base, exponent = np.full((700, 900), 2, dtype), np.full((700, 900), 3, dtype)
    exponent[-1, -1] = -2
    for each in (exponent, exponent.T.copy().T, exponent[-1], exponent[:, -1:], -2):
        with pytest.raises(ValueError, match="power: Integers to negative"):
            tk.power(base, each, out=base)
        assert (base == 2).all()
    assert tk.power(base[:0], -2).shape == (0, 900)
    tk.power(base, exponent, out=base, where=exponent > 0)
    assert_same(base, np.where(exponent > 0, 8, 2).astype(dtype))


def test_python_numbers_beyond_a_dtype():
    assert tk.less(np.uint8([1]), 256)
    assert not tk.equal(np.int64([2**63 - 1]), np.uint64([2**63]))
    small = np.array([448], "float8_e4m3fn")
    assert np.isnan(tk.divide(small, 1000.0))
    assert tk.divide(small, 1000.0, out=small, dtype="f4") == 0.4375
