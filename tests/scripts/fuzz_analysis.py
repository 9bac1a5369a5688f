"""A fuzzer for the sorts, counts, filters, transforms and selections that run between groups.

    python tests/scripts fuzz_analysis FIRST_SEED CALLS

Each call gets arrays of odd dtypes, layouts and values, on guard pages. It must have the plain
call's results, strides, writes, errors and warnings.
"""

import argparse
import importlib
import importlib.util
import math
import random
import re
import sys

import numpy as np
from analysis_calls import against_guard_pages, checked
from numpy.lib.stride_tricks import as_strided, sliding_window_view

SHAPES = """
    2049; 4100; 40001; 2 2050; 4100 1; 1 40000; 3000 12; 9 4000; 70 600; 600 70; 256 160; 15 33 17
    33 1 1100; 40 30 32; 1 5 1 900; 3 4 50 64; 0 5000
"""
STACKS = "700 3 3; 4000 1 1; 9 130 4 4; 1 2100 2 2; 130 8 8; 500 5 3"
DTYPES = "f8 f8 f8 f8 f8 f4 f4 f4 i8 q i4 i2 u1 i1 u2 u8 ? f2 >f8 >i4 c16 c8"
LAYOUTS = "C C C C C F permuted reversed stepped cropped unaligned repeated overlapping"
# `a` and `b` have one shape, `m` is a mask of it, `v` is short, and `i` indexes the first axis.
PARTS = {
    "AXIS": "0; 0; 1; -1; -1; -2; 2; None; True; np.int8(0)",
    "AXES": "$AXIS; $AXIS; $AXIS; (0, 1); (-1, 0); (0,); (); [0, -1]; (0, 0)",
    "KEEP": "; ; ; , keepdims=True; , keepdims=1; , overwrite_input=False; , out=None",
    "Q": "0.5; 0.3; 0; 1; 1.0; 0.0; [0.1, 0.75]; (0.5,); np.float64(0.9); np.array(0.2); [0, 1]"
    "; np.linspace(0, 1, 11); np.float32(0.3); [[0.5]]; []; np.nan; 1.5",
    "KIND": "; ; , kind='stable'; , kind='quicksort'; , kind='heapsort'; , stable=True",
    "BINS": "1; 7; 40; [-3, 0, 0, 1, 5, 5]; np.arange(-4, 9); [0, np.inf]; np.array(5); 0; 'sqrt'"
    "; np.float32([-1, 0.1, 2.5]); (3, 4); [3, 1]",
    "RANGE": "None; None; (-2, 5); (0.1, 0.7); (2, 2); [-300, 300]; np.float32([-1.1, 3]); (1, 0)"
    "; (np.int8(-100), np.int8(100))",
    "RANGES": "None; [$RANGE, $RANGE]",
    "WEIGHTS": "; ; , density=True; , weights=b; , weights=b * 1.0",
    "MODE": "'full'; 'same'; 'valid'",
    "EDGE": "; , mode='mirror'; , mode='wrap'; , mode='nearest'; , mode='constant', cval=-2"
    "; , origin=1; , origin=-1; , output=a; , output=b; , output=float; , mode='grid-wrap'",
    "TAPS": "v; v; [1, 2, 1]; [-1, 0, 1]; [2]; [1, 1]; [0, 0, 0]; [1, np.nan, 1]",
    "FFT": "fft; ifft; rfft; irfft",
    "NORM": "; ; , norm='ortho'; , norm='forward'",
    "WINDOWS": "windows(a, $LENGTH, $AXIS); windows(a * 2, $LENGTH, 0); windows(a.ravel(), $LENGTH)"
    "; windows(a, (9, 7), (0, -1)); windows(a, [4, 5], (0, 0)); windows(a, 17, 0)[::-1]"
    "; windows(a, 40, -1)[..., ::2, :]; windows(a, 20, 0).T; strided(a, (len(a), 17), (a.strides[0], 0))",
    "LENGTH": "1; 5; 10; 17; 32; 41; 69; 500",
    "OVER": "-1; -1; -1; axis=-1; -1, keepdims=True; 0; (-1, -2); (-2, -1), keepdims=True; None",
    "EXTREME": "max; min",
    "KTH": "0; 3; -1; [1, 7]; 4000; 2.0",
    "MEMBERS": "b; b[:1]; v; b.ravel()[:40]; [0, 1, np.nan, *range(5, 30)]; range(3); [2**63, 1]; []",
    "UFUNC": "add; multiply; maximum; minimum; bitwise_or; bitwise_and; bitwise_xor; fmax",
    "FILTER": "maximum; minimum; uniform",
    "MASK": "m; a > 0; b > 6; m.all(-1); m[(..., *[0] * (m.ndim - 1))]; (m, ...); (..., m)",
}
EXACT = """
    np.sort(a, $AXIS$KIND); np.argsort(a, $AXIS$KIND); a.argsort(axis=$AXIS$KIND); np.sort(a=a)
    np.median(a, $AXES$KEEP); np.nanmedian(a, axis=$AXES$KEEP); np.quantile(a, $Q, $AXES$KEEP)
    np.percentile(a, q=$Q, axis=$AXES$KEEP); np.nanquantile(a, $Q, $AXES$KEEP)
    np.nanpercentile(a, $Q, $AXES$KEEP); np.unique(a); np.unique(a, False, True, True)
    np.histogram(a, $BINS, $RANGE); np.histogram2d(a.ravel(), b.ravel(), $BINS, $RANGES)
    np.histogramdd([a.ravel(), b.ravel()], $BINS, $RANGES); np.histogramdd(a.reshape(-1, 2), $BINS)
    np.fft.$FFT(a, axis=$AXIS$NORM); np.fft.$FFT(a, 50, $AXIS); np.fft.$FFT2(a, axes=$AXES$NORM)
    np.fft.$FFTn(a, axes=$AXES); np.fft.$FFTn(a); np.fft.$FFT2(a, (20, 17)); np.arcsinh(a * 1j)
    np.interp(np.linspace(-9, 9, 40000), a.ravel(), b.ravel())
    np.interp(np.linspace(-9, 9, 40000), np.sort(a.ravel()), b.ravel(), right=7)
    a[$MASK]; a.__setitem__($MASK, b[m]); assign(a, $MASK, 2.5); assign(a, m, a[::-1][m]); a[i]
    np.nonzero(a); np.argwhere(m); np.flatnonzero(a); np.where(m); np.extract(b, a)
    np.compress(m.ravel(), a); np.compress(m[(..., *[0] * (m.ndim - 1))], a, $AXIS)
    np.add.at(a, i, b[i]); np.subtract.at(a, i, b[0]); np.add.at(a, i, a[0]); a[1 :: len(v)] + b[1 :: len(v)]
    np.$UFUNC.at(a, i, b[i]); np.$UFUNC.at(a, i, b[0])
    np.isin(a, $MEMBERS); np.isin(a, $MEMBERS, invert=True)
    np.partition(a, $KTH, $AXIS); np.argpartition(a, $KTH, $AXIS); a.sort($AXIS$KIND); a.sort()
    np.sort(np.tile(a.ravel(), 14)$KIND); np.argsort(np.tile(a.ravel(), 14)[::-1]$KIND)
    np.fft.fftshift(a, $AXES); np.fft.ifftshift(a)
    np.$UFUNC.reduceat(np.concatenate([a] * 9), np.sort(abs(i)) * 9, $AXIS); np.diff(a, 1, $AXIS, b, 2)
    np.$UFUNC.reduceat(np.tile(a.ravel(), 30), np.arange(a.size) // 2 * 59); np.$UFUNC.reduceat(a, i)
"""
# Their sums are exact on small integers, and their zeros may have either sign.
SUMS = """
    np.bincount(abs(a.ravel()), minlength=20); np.bincount(abs(i), b.ravel()[: len(i)])
    np.histogram(a, $BINS, $RANGE$WEIGHTS); np.convolve(a.ravel(), $TAPS, $MODE)
    np.correlate(a[(..., *[0] * (a.ndim - 1))], v, mode=$MODE); np.convolve(v, a.ravel(), $MODE)
    $WINDOWS.$EXTREME($OVER); np.$EXTREME($WINDOWS, $OVER); np.a$EXTREME($WINDOWS, -1)
"""
SCIPYS = """
    ndimage.correlate1d(a, $TAPS, $AXIS$EDGE); ndimage.correlate(a, cube(v, a.ndim)$EDGE)
    ndimage.convolve(a, weights=cube(v, a.ndim)$EDGE); ndimage.gaussian_filter(a, 1.5); ndimage.sobel(a)
    fft.$FFT(a, axis=$AXIS$NORM); fft.dctn(a, workers=$AXIS); special.gamma(a); special.xlog1py(a, b[:1])
    special.expn(a, b); special.eval_legendre(3, a); special.j0(a, b); special.pdtr(a, 2)
    ndimage.$FILTER_filter1d(a, $LENGTH, $AXIS$EDGE); ndimage.$FILTER_filter(a, $LENGTH$EDGE)
"""
ROUNDED = "np.sin(a * (1 + 2j)); np.cos(a + 0j); np.tanh(a * (2 - 1j))"
ON_STACKS = """
    np.linalg.det(a); np.linalg.inv(a); np.linalg.solve(a, b); np.linalg.solve(a, b=b[0, 0])
    tuple(np.linalg.slogdet(a)); tuple(np.linalg.qr(a)); np.linalg.qr(a, mode='r'); np.linalg.pinv(a)
    np.linalg.qr(a, mode='economic'); tuple(np.linalg.svd(a, hermitian=True)); np.linalg.svdvals(a)
    tuple(np.linalg.eigh(a, UPLO='U')); np.linalg.cholesky(a, upper=True); tuple(np.linalg.svd(a))
"""


def assign(a, index, value):
    a[index] = value


def cube(v, axes):
    return np.resize(v, (len(v) % 3 + 1, 3, 2, 1)[:axes])


NAMES = {"assign": assign, "cube": cube, "windows": sliding_window_view, "strided": as_strided}
if HAS_SCIPY := bool(importlib.util.find_spec("scipy")):
    NAMES |= {
        name: importlib.import_module(f"scipy.{name}") for name in ("fft", "ndimage", "special")
    }


def _items(table):
    return [each.strip() for line in table.strip("\n").splitlines() for each in line.split(";")]


def _pick(rng, table):
    return re.sub(r"\$([A-Z]+)", lambda name: _pick(rng, PARTS[name[1]]), rng.choice(_items(table)))


def _values(rng, shape, dtype, table):
    draws = np.random.default_rng(rng.getrandbits(32))
    x, kind = draws.normal(size=shape) * 3, np.dtype(dtype).kind
    if table is ON_STACKS:
        return (x + 30 * np.eye(*shape[-2:])).astype(dtype)
    if kind in "iu" and table is not SUMS and rng.random() < 0.3:
        limits = np.iinfo(dtype)
        return draws.choice(np.array([limits.min, limits.max, limits.max - 1, 1], dtype), shape)
    if kind in "iub" or table is SUMS or rng.random() < 0.3:
        x = abs(x.astype(int)) if kind == "u" else x.astype(int)
    x = x.astype(dtype)
    if kind in "fc" and table is not ROUNDED and rng.random() < 0.5:
        odd = rng.choice([[np.nan], [np.nan], [np.inf], [np.inf, -np.inf, np.nan], [0]])
        is_odd = draws.random(shape) < rng.choice([0.001, 0.1, 0.9])
        x[is_odd] = draws.choice(odd, is_odd.sum())
    # All zeros have one sign, since either may be chosen where they tie.
    return -x if kind == "f" and table is not ON_STACKS and rng.random() < 0.3 else x


def _laid_out(rng, x, layouts):
    layout, axis = rng.choice(layouts), rng.randrange(x.ndim)
    before = (slice(None),) * axis
    if layout == "C" or not x.size:
        return x
    if layout in ("F", "permuted"):
        order = rng.sample(range(x.ndim), x.ndim) if layout != "F" else range(x.ndim)[::-1]
        return x.transpose(order).copy().transpose(np.argsort(order))
    if layout == "reversed":
        return np.flip(x, axis)
    if layout == "stepped":
        return x.repeat(2, axis)[(*before, slice(None, None, 2))]
    if layout == "cropped":
        return np.concatenate([x, x], axis)[(*before, slice(x.shape[axis]))]
    if layout == "unaligned":
        records = np.zeros(x.shape, [("gap", "u1"), ("x", x.dtype)])
        records["x"] = x
        return records["x"]
    strides = [*x.strides]
    strides[axis] = 0 if layout == "repeated" else x.itemsize
    return as_strided(x, strides=strides)


def run(seed):
    """Raise an AssertionError if a call differs from the plain one."""
    rng = random.Random(seed)
    table = rng.choices([EXACT, SUMS, SCIPYS, ROUNDED, ON_STACKS], [24, 4, 7 * HAS_SCIPY, 1, 4])[0]
    source, dtype = _pick(rng, table), rng.choice(DTYPES.split())
    shape = tuple(map(int, _pick(rng, STACKS if table is ON_STACKS else SHAPES).split()))
    layouts = LAYOUTS.split()[: -2 if table is ON_STACKS else None]
    draws = np.random.default_rng(seed)
    arrays = {
        "a": _values(rng, shape, dtype, table),
        "b": _values(rng, shape, rng.choice([dtype, dtype, "f8"]), table),
        "m": draws.random(shape) < rng.choice([0, 0.02, 0.5, 1]),
        "v": _values(rng, (rng.choice([1, 2, 3, 6, 33]),), rng.choice([dtype, "f4"]), SUMS),
        "i": draws.integers(-shape[0], shape[0] + 1 - bool(shape[0] and seed % 5), 2100),
    }
    if math.prod(shape[1:]) > 1000:
        arrays["i"] = arrays["i"][:50]
    used = {
        name: _laid_out(rng, x, layouts)
        for name, x in arrays.items()
        if re.search(rf"\b{name}\b", source)
    }
    is_rounded = table is ROUNDED or (table is ON_STACKS and re.search(r"\.(det|inv|sol)", source))
    tolerance = 1e-5 if is_rounded else 1e-30 if table is SUMS else 0
    try:
        checked(source, None, tolerance, NAMES, against_guard_pages(seed % 2), **used)
    except AssertionError as error:
        forms = {name: (x.dtype.str, x.shape, x.strides) for name, x in used.items()}
        raise AssertionError(f"{source}\n{forms}\n{str(error)[:300]}") from None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("calls", type=int)
    options, faults = parser.parse_args(), 0
    for seed in range(options.first, options.first + options.calls):
        try:
            run(seed)
        except Exception as error:
            print(f"seed {seed}: {type(error).__name__}: {error}\n", flush=True)
            faults += 1
    print(f"{options.calls:,} calls; {faults:,} failed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
