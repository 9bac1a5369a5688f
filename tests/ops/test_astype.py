"""Conversions between every two dtypes."""

import ml_dtypes
import numpy as np
import pytest
from support import (
    ALL_FLOATS,
    DTYPES,
    PARTS,
    assert_same,
    bits_in,
    every_value,
    from_parts,
    is_complex,
    is_float,
    relaid,
    specials,
    values,
)

import tilekern as tk


def samples(rng, dtype):
    if bits_in(dtype) <= 16:
        return np.resize(every_value(dtype), 2 ** bits_in(dtype) + 131)
    return np.concatenate([specials(dtype), values(rng, dtype, 5000)])


def parts_of(x):
    if not is_complex(x.dtype):
        return x, np.zeros(x.shape, "f4")
    pairs = x.view(PARTS[x.dtype.name])
    return pairs[::2], pairs[1::2]


def exact(x):
    """Python numbers, which compare exactly."""
    if is_float(x.dtype):
        return x.astype("f8").astype(object)
    return x.astype("i1" if bits_in(x.dtype) < 8 else x.dtype).astype(object)


def to_float(x, to):
    if to == "float64" or (to == "float32" and bits_in(x.dtype) > 16):
        return x.astype(to)
    # ml_dtypes goes through float32. A value that this would put on a tie is moved off it.
    single = x.astype("f4")
    is_moved = (exact(single) != exact(x)) & (single.view("u4") % 2 == 0) & (single == single)
    toward = np.where(exact(x) > exact(single), np.inf, -np.inf).astype("f4")
    return np.where(is_moved, np.nextafter(single, toward), single).astype(to)


def converted(x, to, saturate):
    """The right result, and where it is specified."""
    real, imaginary = parts_of(x)
    everywhere = np.ones(x.shape, bool)
    if to == "bool":
        return (exact(real) != 0) | (exact(imaginary) != 0), everywhere
    if is_complex(to):
        parts = (converted(part, PARTS[to], saturate)[0] for part in (real, imaginary))
        return from_parts(*parts, to), everywhere
    numbers = exact(real)
    if is_float(to):
        want, info = to_float(real, to), ml_dtypes.finfo(to)
        if saturate:
            want[numbers > float(info.max)], want[numbers < float(info.min)] = info.max, info.min
        return want, everywhere
    info = ml_dtypes.iinfo(to)
    whole = [0 if n != n else int(max(-(2**70), min(n, 2**70))) for n in numbers]
    fits = np.array([info.min <= n <= info.max for n in whole]) & (numbers == numbers)
    if saturate:
        whole = [max(info.min, min(n, info.max)) for n in whole]
    want = np.array([n % 2**info.bits for n in whole], f"u{np.dtype(to).itemsize}").view(to)
    return want, fits if is_float(real.dtype) and not saturate else everywhere


@pytest.mark.matrix(DTYPES, DTYPES, ["float32"])
def test_values(source, to, rng):
    x = samples(rng, source)
    for saturate in (False, True):
        want, specified = converted(x, to, saturate)
        got = tk.astype(x, to, saturate=saturate)
        assert_same(got[specified], want[specified], f"saturate={saturate}")


@pytest.mark.parametrize("to", [name for name in ALL_FLOATS if bits_in(name) <= 16])
def test_around_every_tie(to):
    steps = np.unique(every_value(to).astype("f8"))
    steps = steps[np.isfinite(steps)]
    ties = (steps[:-1] + steps[1:]) / 2
    for source in ("f4", "f8"):
        at = ties.astype(source)
        assert np.array_equal(tk.astype(np.nextafter(at, -np.inf), to).astype("f8"), steps[:-1])
        assert np.array_equal(tk.astype(np.nextafter(at, np.inf), to).astype("f8"), steps[1:])
        assert_same(tk.astype(at, to), ties.astype("f4").astype(to))
    whole = (np.abs(ties) > 2**24) & (np.abs(ties) < 2**62)
    assert np.array_equal(
        tk.astype(ties[whole].astype("i8") + 1, to).astype("f8"), steps[1:][whole]
    )


@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128", "int16"])
def test_layouts_and_byte_orders(dtype, rng):
    x, swapped = values(rng, dtype, (70, 90)), np.dtype(dtype).newbyteorder()
    for _ in range(25):
        out = relaid(rng, np.zeros_like(x))
        assert tk.astype(relaid(rng, x), dtype, out) is out
        assert_same(out.astype(dtype), x)
    assert_same(tk.astype(x, swapped), x.astype(swapped))


def test_out_takes_the_converted_values():
    out = np.zeros(2, "f8")
    assert tk.astype([0.1, 1e9], "f2", out).tolist() == [float(np.float16(0.1)), np.inf]
    with pytest.raises(TypeError, match="out of dtype int32"):
        tk.astype([0.5], "f4", np.zeros(1, "i4"))
    with pytest.raises(TypeError, match=r"astype.*<U"):
        tk.astype([0.5], "U3")


def test_python_numbers():
    assert_same(tk.astype(300, "u1"), np.uint8(44))
    assert_same(tk.astype(300, "u1", saturate=True), np.uint8(255))
    assert_same(tk.astype(2**63, "f4"), np.float32(2**63))
    assert_same(tk.astype(1 + 2j, "c8"), np.complex64(1 + 2j))
