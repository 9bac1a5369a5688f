"""Random products on guard pages, for `fuzz.py`. Their values are small whole numbers, so sums are exact.

The reference is NumPy's `einsum` on plain copies in a wide dtype.
"""

import contextlib
import itertools

import numpy as np
from guard_pages import guarded
from support import assert_same, is_complex, is_float, relaid

import tilekern as tk

FORMATS = ["mxfp4", "mxfp6_e2m3", "mxfp6_e3m2", "mxfp8_e4m3", "mxfp8_e5m2", "nvfp4", "fp8"]
# Each function with the subscripts that say what it computes.
CALLS = [
    *(
        ("matmul", each)
        for each in ["ik,kj->ij", "k,kj->j", "ik,k->i", "k,k->", "bik,bkj->bij", "bik,kj->bij"]
    ),
    *(("matmul", each) for each in ["ik,kj->ij", "ik,bkj->bij", "abik,bkj->abij"]),
    *(("dot", each) for each in ["ik,kj->ij", "aik,bkj->aibj", "k,k->"]),
    *(("vecdot", each) for each in ["ik,ik->i", "bik,ik->bi", "ik,k->i"]),
    ("matvec", "bik,bk->bi"),
    ("vecmat", "bk,bkj->bj"),
    ("einsum", "ik,jk->ij"),
    ("einsum", "ki,kj->ji"),
    ("einsum", "ki,ki->i"),
    ("einsum", "bik,bjk->bji"),
    ("einsum", "ika,kaj->ij"),
    ("einsum", "iak,jka->ji"),
    ("einsum", "ik,ki->"),
    ("einsum", "i,j->ij"),
    ("einsum", "ik->i"),
    ("einsum", "ik->k"),
    ("einsum", "iak->a"),
    ("einsum", "kk->"),
    ("einsum", "ik,j->i"),
    ("einsum", "ia,ab,ib->i"),
    ("einsum", "ik,ka,aj->ij"),
    ("einsum", "aak,kj->aj"),
    ("einsum", "ik,ik->ik"),
]
_LONG, _SHORT = [1, 2, 3, 4, 5, 7, 9, 16, 17, 31, 33, 64, 70, 150, 531], [1, 2, 3, 6]
_DEPTHS = [1, 2, 3, 4, 7, 15, 16, 17, 32, 33, 63, 64, 100, 257, 576, 577, 1200]


def whole_numbers(rng, dtype, shape):
    if is_complex(dtype):
        return (rng.integers(-2, 3, shape) + 1j * rng.integers(-2, 3, shape)).astype(dtype)
    if np.dtype(dtype) == bool:
        return np.asarray(rng.random(shape) < 0.1)
    choices = np.array([-2, -1, 0, 1, 2] if is_float(dtype) else [-99, -1, 0, 1, 100]).astype(dtype)
    return rng.choice(choices[np.isfinite(choices.astype(float))], shape)


def _dense(rng, dtype, shape):
    x = whole_numbers(rng, dtype, shape)
    if x.ndim > 1 and rng.random() < 0.3:
        x = x.mT.copy().mT
    elif rng.random() < 0.4:
        x = relaid(rng, x)
    x = guarded(x, rng.random() < 0.5)
    return np.broadcast_to(x[:1], shape) if rng.random() < 0.05 else x


def quantized_on_guards(rng, x, form, block=None):
    """The scales are powers of two, and the padding is not zero."""
    q = tk.quantize(x, form, block=block)
    scales = rng.choice([0.5, 1, 2], q.scales.shape).astype(q.scales.dtype)
    if form == "fp8":
        data = x.astype("float8_e4m3fn").view("u1")
    else:
        size = q.data.shape[-1] * 8 // int(form[4])
        padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, size - x.shape[-1])], constant_values=2)
        codes = padded.astype(_ELEMENTS[form])
        data = codes.view("u1") if "fp8" in form else tk.pack(codes)
    fields = (
        relaid(rng, n) if rng.random() < 0.15 else np.ascontiguousarray(n) for n in (data, scales)
    )
    data, scales = (
        guarded(each.astype(each.dtype.newbyteorder("="), "K"), rng.random() < 0.5)
        for each in fields
    )
    return tk.Quantized(form, data, scales, 2.0 if form == "nvfp4" else None, x.shape, block)


_ELEMENTS = dict(
    zip(
        FORMATS,
        [
            "float4_e2m1fn",
            "float6_e2m3fn",
            "float6_e3m2fn",
            "float8_e4m3fn",
            "float8_e5m2",
            "float4_e2m1fn",
        ],
        strict=False,
    )
)


def _quantized(rng, form, shape):
    is_turned = rng.random() < 0.5
    x = whole_numbers(rng, "f4", shape[::-1] if is_turned else shape)
    blocks = [None, (1, None), (2, 32), (128, 128), (3, 5), (None, 1)]
    q = quantized_on_guards(
        rng, x, form, blocks[rng.integers(6)] if form == "fp8" and x.ndim > 1 else None
    )
    return q.T if is_turned else q


def check_product(rng, dtypes, form, context, *, under_jit=False):
    """`dtypes` are those of the first two operands. One is quantized instead if there is a format."""
    name, subscripts = CALLS[rng.integers(len(CALLS))]
    terms, extents = subscripts.partition("->")[0].split(","), {"k": rng.choice(_DEPTHS)}
    extents |= {n: rng.choice(_LONG) for n in "ij"} | {n: rng.choice(_SHORT) for n in "ab"}
    if rng.random() < 0.25:
        extents |= {
            "b": 70,
            "i": rng.integers(1, 10),
            "j": rng.integers(1, 20),
            "k": rng.integers(1, 18),
        }
    while np.prod([extents[n] for n in {*"".join(terms)}]) > 3e6:
        extents[max("ijk", key=extents.get)] //= 3
    shapes = [tuple(int(extents[n]) for n in term) for term in terms]
    operands = [_dense(rng, *each) for each in zip([*dtypes, dtypes[0]], shapes, strict=False)]
    if form:
        chosen = rng.integers(len(operands))
        operands[chosen] = _quantized(rng, form, shapes[chosen])
    plain = [each if isinstance(each, np.ndarray) else tk.dequantize(each) for each in operands]
    context = (
        f"{context} {name} {subscripts} {[(n.dtype, n.shape, n.strides) for n in plain]} {form}"
    )
    first = [subscripts] * (name == "einsum")
    function = getattr(tk, name)
    if under_jit:
        function = tk.jit(lambda *args, own=function, **named: own(*args, **named))
    try:
        dtype = _result_dtype(name, subscripts, plain)
    except TypeError:
        with contextlib.suppress(TypeError):
            function(*first, *operands)
            raise AssertionError(f"{context}: not refused") from None
        return 0
    want = _exact(name, subscripts, plain, dtype)
    if rng.random() < 0.7 or name == "dot" or not want.ndim:
        got = function(*first, *operands)
        assert isinstance(got, np.ndarray if want.ndim else np.generic), context
        assert_same(np.asarray(got), want, context, signed_zeros=False)
        return 1
    out = guarded(relaid(rng, np.ones(want.shape, dtype)), rng.random() < 0.5)
    memory = out.base.copy()
    assert function(*first, *operands, out=out) is out
    assert_same(out.astype(dtype), want, context, signed_zeros=False)
    out[...] = 1
    assert np.array_equal(out.base, memory), f"{context}: wrote between the elements"
    return 1


def _result_dtype(name, subscripts, operands):
    ones = [np.ones((1,) * each.ndim, each.dtype.newbyteorder("=")) for each in operands]
    if name != "einsum":
        return getattr(np, name)(*ones).dtype
    dtype = ones[0].dtype
    for each in ones:
        dtype = np.matmul(np.ones(1, dtype), each.ravel()).dtype
    return dtype


def _exact(name, subscripts, operands, dtype):
    wide = complex if is_complex(dtype) else float if is_float(dtype) else np.int64
    plain = [
        each.astype(each.dtype.newbyteorder("=")).astype(dtype).astype(wide) for each in operands
    ]
    plain[0] = plain[0].conj() if name.startswith("vec") else plain[0]
    return np.asarray(np.einsum(subscripts, *plain, optimize=len(plain) > 2)).astype(dtype)


# Rows, columns and terms: short and tall tiles, whole and ragged steps, rows a page apart, several chunks.
_PANEL_SHAPES = (
    (9, 70, 17),
    (50, 64, 32),
    (146, 33, 96),
    (290, 130, 97),
    (301, 17, 1024),
    (580, 270, 608),
    (600, 20, 1190),
)


def check_layouts(rng, dtype):
    """A single row takes another form, and is the reference."""
    for rows, cols, depth in _PANEL_SHAPES:
        x, w = ((rng.standard_normal((n, depth)) * 9).astype(dtype) for n in (rows, cols))
        want = np.stack([tk.matmul(each, w.T) for each in x])
        assert_same(tk.matmul(x[0], guarded(w.T.copy(), True)), want[0])
        xs = guarded(x, True), np.asfortranarray(x), x[::-1].copy()[::-1]
        for a, b in itertools.product(xs, [guarded(w, True).T, guarded(w.T.copy(), True)]):
            for out in guarded(np.empty_like(want), True), np.empty_like(want, order="F"):
                assert_same(tk.matmul(a, b, out).copy(), want)
