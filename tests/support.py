"""Test data and comparisons, independent of tilekern's own tables."""

import os
import subprocess
import sys
import textwrap

import ml_dtypes
import numpy as np

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
REALS = ["bool", *INTEGERS, *FLOATS]


def is_float(dtype):
    return "float" in np.dtype(dtype).name


def specials(dtype):
    """The values at which arithmetic changes its behaviour."""
    dtype = np.dtype(dtype)
    if dtype.name == "bool":
        return np.array([False, True])
    if not is_float(dtype):
        info = ml_dtypes.iinfo(dtype)
        values = {0, 1, 2, 3, 7, -1, -2, -7, info.min, info.min + 1, info.max - 1, info.max}
        return np.array(sorted(v for v in values if info.min <= v <= info.max), dtype)
    info = ml_dtypes.finfo(dtype)
    edges = [info.smallest_subnormal, info.smallest_normal, info.eps, info.max]
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, np.inf, np.nan, *map(float, edges)])
    return np.concatenate([sizes, -sizes]).astype(dtype)


def random_bits(rng, dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.name == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    size = int(np.prod(shape)) * dtype.itemsize
    return rng.integers(0, 256, size, np.uint8).view(dtype).reshape(shape)


def values(rng, dtype, shape):
    """A mix of arbitrary bit patterns, ordinary numbers and special values."""
    mixed, choice = random_bits(rng, dtype, shape), rng.random(shape)
    np.copyto(mixed, np.asarray(rng.normal(size=shape) * 5).astype(dtype), where=choice < 0.5)
    np.copyto(mixed, rng.choice(specials(dtype), shape), where=choice < 0.1)
    return mixed


def relaid(rng, array):
    """The same values with random axis order, steps, directions, alignment and byte order."""
    order = rng.permutation(array.ndim) if rng.random() < 0.4 else np.arange(array.ndim)
    steps = rng.choice([1, -1, 2, 3, -2, 4, 5], array.ndim, p=[0.7] + [0.05] * 6)
    padded = [n * abs(s) + (rng.random() < 0.15) for n, s in zip(array.shape, steps, strict=True)]
    dtype = array.dtype.newbyteorder() if rng.random() < 0.1 else array.dtype
    skew = int(rng.choice([0, 1, array.itemsize]))
    memory = np.zeros(int(np.prod(padded)) * array.itemsize + skew, np.uint8)
    base = np.ndarray([padded[axis] for axis in order], dtype, memory, skew)
    view = base.transpose(np.argsort(order))[(..., *(slice(None, None, s) for s in steps))]
    view = view[(..., *(slice(n) for n in array.shape))]
    view[...] = array
    return view


def random_shape(rng, elements):
    """Up to six axes, short ones and extent 1 among them, of about `elements` at most."""
    shape = []
    for _ in range(rng.integers(0, 7)):
        extent = rng.choice([1, 2, 3, 4, 7, 8, 17, 33, 64, 100, 257, 1030, 5000])
        shape.append(int(max(1, min(extent, elements // np.prod(shape, dtype=int)))))
    return tuple(rng.permutation(shape).astype(int).tolist())


def broadcastable(rng, shape):
    dropped = rng.integers(0, len(shape) + 1) if rng.random() < 0.3 else 0
    return tuple(1 if rng.random() < 0.25 else extent for extent in shape[dropped:])


def assert_same(got, want, context="", *, signed_zeros=True):
    """The same type, dtype, shape and bits, but for which NaN it is."""
    assert type(got) is type(want), context
    assert (got.dtype, got.shape) == (want.dtype, want.shape), context
    native = want.dtype.newbyteorder("=")
    got, want = (np.asarray(each).astype(native).reshape(-1) for each in (got, want))
    bits = f"u{native.itemsize}"
    wrong = got.view(bits) != want.view(bits)
    if is_float(native):
        wrong &= ~(np.isnan(got) & np.isnan(want))
        wrong &= signed_zeros | (got != want)
    at = np.flatnonzero(wrong)[:5]
    assert not at.size, f"{context}: {wrong.sum()} differ; at {at}, {got[at]} is not {want[at]}"


def run_python(source, *, check=True, **environment):
    """Run a program in a new interpreter, in which `np` and `tk` are imported."""
    program = "import numpy as np, tilekern as tk\n" + textwrap.dedent(source)
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        [sys.executable, "-c", program],
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not check or done.returncode == 0, done.stderr
    return done
