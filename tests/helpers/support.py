"""Test data and comparisons, independent of tilekern's own tables."""

import os
import platform
import re
import subprocess
import sys
import textwrap
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
REALS = ["bool", *INTEGERS, *FLOATS]
SUB_BYTE = [f"{sign}int{bits}" for sign in ("", "u") for bits in (1, 2, 4)]
SMALL_FLOATS = [name for name in dir(ml_dtypes) if name.startswith("float")]
COMPLEX = ["bcomplex32", "complex32", "complex64", "complex128"]
ALL_FLOATS = [*SMALL_FLOATS, *FLOATS]
ALL_REALS = [*REALS, *SUB_BYTE, *SMALL_FLOATS]
DTYPES = [*ALL_REALS, *COMPLEX]
PARTS = dict(zip(COMPLEX, ["bfloat16", "float16", "float32", "float64"], strict=True))

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or file modes")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's calls")
on_x86 = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86-64 host"
)


def is_float(dtype):
    return "float" in np.dtype(dtype).name


def is_complex(dtype):
    return "complex" in np.dtype(dtype).name


def bits_in(dtype):
    name = np.dtype(dtype).name
    return 1 if name == "bool" else int(re.search(r"\d+", name)[0])


def every_value(dtype):
    """Of a dtype of up to 16 bits."""
    return np.arange(2 ** bits_in(dtype)).astype(f"u{np.dtype(dtype).itemsize}").view(dtype)


def from_parts(real, imaginary, dtype):
    return np.stack(np.broadcast_arrays(real, imaginary), -1).view(dtype)[..., 0]


def specials(dtype):
    """The values at which arithmetic changes its behaviour."""
    dtype = np.dtype(dtype)
    if dtype.name == "bool":
        return np.array([False, True])
    if is_complex(dtype):
        parts = np.array([0, -0.0, 1, -2, 0.5, np.inf, -np.inf, np.nan]).astype(PARTS[dtype.name])
        return from_parts(parts[:, None], parts, dtype).ravel()
    if not is_float(dtype):
        info = ml_dtypes.iinfo(dtype)
        values = {0, 1, 2, 3, 7, 32, -1, -2, -7, info.min, info.min + 1, info.max - 1, info.max}
        return np.array(sorted(v for v in values if info.min <= v <= info.max), dtype)
    info = ml_dtypes.finfo(dtype)
    edges = [info.smallest_subnormal, info.smallest_normal, info.eps, info.max]
    sizes = np.array([0, 0.5, 1, 1.5, 2, 3, np.inf, np.nan, *map(float, edges)])
    return np.concatenate([sizes, -sizes]).astype(dtype)


def operand_pairs(rng, dtype):
    """Every pair up to 8 bits, every 16-bit value with some partners, and else special values.

    Each operand is constant along a row in some pair.
    """
    column = specials(dtype) if bits_in(dtype) > 8 else every_value(dtype)
    row = every_value(dtype) if bits_in(dtype) == 16 else np.resize(column, 301)
    if bits_in(dtype) == 16:
        column = np.concatenate([column, values(rng, dtype, 8)])
    spread = [each.copy() for each in np.broadcast_arrays(column[:, None], row)]
    mixed = values(rng, dtype, 20_001), values(rng, dtype, 20_001)
    return [(column[:, None], row), (row, column[:, None]), spread, mixed]


def random_bits(rng, dtype, shape):
    dtype = np.dtype(dtype)
    if bits_in(dtype) < 8:
        return np.asarray(rng.choice(every_value(dtype), shape), dtype)
    size = int(np.prod(shape)) * dtype.itemsize
    return rng.integers(0, 256, size, np.uint8).view(dtype).reshape(shape)


def values(rng, dtype, shape):
    """A mix of arbitrary bit patterns, ordinary numbers and special values."""
    if is_complex(dtype):
        return from_parts(*(values(rng, PARTS[np.dtype(dtype).name], shape) for _ in "ri"), dtype)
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
    if is_complex(native):
        native = np.dtype(PARTS[native.name])
        got, want = got.view(native), want.view(native)
    bits = f"u{native.itemsize}"
    wrong = got.view(bits) != want.view(bits)
    if is_float(native):
        wrong &= ~(np.isnan(got) & np.isnan(want))
        # A format without NaN has a zero of either sign in its place.
        wrong &= (signed_zeros and bits_in(native) >= 8) | (got != want)
    at = np.flatnonzero(wrong)[:5]
    assert not at.size, f"{context}: {wrong.sum()} differ; at {at}, {got[at]} is not {want[at]}"


def slow_but_for(first, *others):
    """Parameters, of which the README's test command takes the first."""
    return [first, *(pytest.param(each, marks=pytest.mark.slow) for each in others)]


def run_python(source, *, check=True, python=sys.executable, cwd=None, **environment):
    """Run a program in a new interpreter, in which `np` and `tk` are imported."""
    program = "import numpy as np, tilekern as tk\n" + textwrap.dedent(source)
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        [python, "-c", program],
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def run_command(*arguments, cwd=None, **environment):
    """`tilekern ARGUMENTS`, in a new process."""
    environment = os.environ | {name: str(value) for name, value in environment.items()}
    command = [sys.executable, "-m", "tilekern", *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900
    )


def peak_bytes(function, *args):
    tracemalloc.start()
    try:
        function(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
