"""GGUF's formats, int8 and int4."""

import pickle

import numpy as np
import pytest
from guard_pages import guarded
from support import assert_same, peak_bytes, slow_but_for

import tilekern as tk

# The elements and the bytes of a block.
GGUF = {
    name: (256 if size > 40 else 32, size)
    for name, size in zip(
        "q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4_gguf".split(),  # noqa: SIM905
        [18, 20, 22, 24, 34, 84, 110, 144, 176, 210, 18, 136, 17],
        strict=True,
    )
}
WRITTEN = list(GGUF)[:5]
BLOCKS = [None, (1, None), (1, 32), (2, 64), (1, 5)]


def gguf_type(name):
    gguf = pytest.importorskip("gguf")
    return gguf, gguf.GGMLQuantizationType[name.upper().removesuffix("_GGUF")]


def random_gguf(rng, name, rows, blocks):
    """Bytes below 64 in the odd places keep every float16 small and finite."""
    data = rng.integers(0, 256, (rows, blocks, GGUF[name][1]), "u1")
    data[..., 1::2] &= 0xBF
    data[..., 0] = data[..., 0] % 8 + 124 if name == "mxfp4_gguf" else data[..., 0]
    return tk.Quantized(name, guarded(data.reshape(rows, -1), rng.random() < 0.5))


def random_integers(rng, name, shape, block, scale_dtype="float32", has_zeros=True):
    """Return a `Quantized` on guard pages, and its values."""
    half = 2 ** (int(name[3]) - 1)
    codes = rng.integers(-half, half, shape, "i1")
    extents = (*[1] * (len(shape) - 2), *block) if block else (None,) * len(shape)
    owners = np.ix_(*(np.arange(n) // (each or n) for n, each in zip(shape, extents, strict=True)))
    counts = [each.max() + 1 for each in owners]
    scales = rng.normal(size=counts).astype(scale_dtype)
    zeros = rng.integers(-half, half, counts, "i1") * has_zeros
    values = (codes.astype("f4") - zeros[owners]) * scales[owners].astype("f4")
    if name == "int4":
        nibbles = np.pad(codes + 8, [(0, 0)] * (len(shape) - 1) + [(0, shape[-1] % 2)]).view("u1")
        codes = nibbles[..., ::2] | nibbles[..., 1::2] << 4
    data, scales, zeros = (guarded(each, rng.random() < 0.5) for each in (codes, scales, zeros))
    return tk.Quantized(
        name, data, scales, None, shape, block, zeros if has_zeros else None
    ), values


def check_uses(rng, q, values):
    """A product has the bits of one on the values, since the order of its sums is the same."""
    rows, cols = values.shape
    assert_same(tk.dequantize(q.T, out=np.empty((cols, rows), "f4")), values.T)
    assert_same(q[[rows - 1, 0]], values[[rows - 1, 0]])
    for count in 1, 3, 20:
        x, y = rng.standard_normal((count, cols), "f4"), rng.standard_normal((count, rows), "f4")
        assert_same(x @ q.T, tk.matmul(x, values.T))
        assert_same(y @ q, tk.matmul(y, values))
    assert_same(x[0].astype("f8") @ q.T, tk.matmul(x[0].astype("f8"), values.T))


@pytest.mark.parametrize("name", GGUF)
def test_any_bytes_read_as_the_gguf_package_reads_them(name, rng):
    gguf, kind = gguf_type(name)
    data = rng.integers(0, 256, (300, 3 * GGUF[name][1]), "u1")
    with np.errstate(all="ignore"):
        assert_same(tk.dequantize(tk.Quantized(name, data)), gguf.dequantize(data, kind))


@pytest.mark.parametrize("name", WRITTEN)
def test_quantize_writes_the_gguf_packages_bytes(name, rng):
    gguf, kind = gguf_type(name)
    x = rng.standard_normal((200, 96), "f4") * np.float32(10) ** rng.integers(-9, 4, (200, 1))
    # Zeros, equal magnitudes of both signs, and ties in the rounding.
    x[0], x[1], x[2], x[3] = 0, np.tile([-3, 3], 48), np.tile([127, 0.5, -1.5], 32), 7
    x = x.astype("f4")
    assert_same(tk.quantize(x, name).data, gguf.quantize(x, kind))
    assert_same(tk.quantize(np.asfortranarray(x, "f8"), name).data, gguf.quantize(x, kind))


@pytest.mark.parametrize("name", slow_but_for(*WRITTEN))
def test_quantizing_loses_at_most_a_step(name, rng):
    x = rng.standard_normal((2, 5, 70), "f4")
    q = tk.quantize(x, name)
    assert (q.scales, q.data.shape, q.nbytes) == (None, (2, 5, 3 * GGUF[name][1]), q.data.nbytes)
    step = 2 * np.abs(x).max() / (2 ** int(name[1]) - 1)
    assert np.abs(tk.dequantize(pickle.loads(pickle.dumps(q))) - x).max() <= step


@pytest.mark.parametrize(
    ("name", "head", "byte", "want"),
    [
        ("q4_0", np.float16(0.5), 0xF0, [-4, -4, 3.5]),
        ("mxfp4_gguf", np.uint8(127), 0xF1, [0.5, 0.5, -6]),
        ("q8_0", np.float16(2**-24), 0x80, [-(2**-17)] * 3),
    ],
)
def test_known_blocks(name, head, byte, want):
    data = np.frombuffer(head.tobytes().ljust(GGUF[name][1], bytes([byte])), "u1")
    assert tk.dequantize(tk.Quantized(name, data))[[0, 1, 16]].tolist() == want


@pytest.mark.parametrize("name", slow_but_for("q4_k", *(n for n in GGUF if n != "q4_k")))
def test_ggufs_formats_in_every_use(name, rng):
    q = random_gguf(rng, name, 37, 768 // GGUF[name][0])
    values = tk.dequantize(q)
    check_uses(rng, q, values)
    check_uses(rng, tk.Quantized(name, q.data, shape=(37, 750)), values[:, :750])


@pytest.mark.parametrize(
    ("name", "scale_dtype"),
    [
        ("int4", "float16"),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [("int8", "float32"), ("int8", "bfloat16"), ("int4", "float32")]
        ),
    ],
)
def test_integers_in_every_use(name, scale_dtype, rng):
    for n, block in enumerate(BLOCKS):
        for shape in (35, 193), (2, 2):
            q, values = random_integers(rng, name, shape, block, scale_dtype, n != 2)
            assert_same(tk.dequantize(q), values)
            check_uses(rng, q, values)


@pytest.mark.parametrize("name", ["int8", "int4"])
@pytest.mark.parametrize("block", [None, (1, None), (1, 32)])
def test_integers_are_quantized_symmetrically(name, block, rng):
    x, largest = rng.standard_normal((6, 64), "f4"), 2 ** (int(name[3]) - 1) - 1
    groups = x.reshape(-1, block[1] or 64) if block else x.reshape(1, -1)
    scales = np.abs(groups).max(1, keepdims=True) / largest
    q = tk.quantize(x, name, block=block)
    assert_same(q.scales.ravel(), scales.ravel())
    assert_same(tk.dequantize(q), ((np.rint(groups / scales) + 0) * scales).reshape(x.shape))


@pytest.mark.parametrize("name", ["int8", "int4"])
def test_the_largest_float32_stays_finite(name):
    x = np.float32([np.finfo("f4").min, np.finfo("f4").max])
    np.testing.assert_allclose(tk.dequantize(tk.quantize(x, name)), x, rtol=1e-6)


def test_fp8_takes_powers_of_two_as_scales():
    scales = np.float32([[0.25], [8]]).astype("float8_e8m0fnu")
    q = tk.Quantized("fp8", np.full((2, 40), 3, "float8_e4m3fn"), scales, block=(1, 128))
    assert tk.dequantize(q)[:, -1].tolist() == [0.75, 24]


def test_they_fuse_inside_jit(rng):
    def rows_and_part(q, v):
        return (tk.dequantize(q) * v).sum(-1), tk.dequantize(q)[1::3, 40:5:-1] + 1, v @ q.T

    summed = tk.jit(lambda q, v: (tk.dequantize(q) * v).sum(-1))
    jitted, v = tk.jit(rows_and_part, strict=True), rng.standard_normal(512, "f4")
    for q in (
        random_gguf(rng, "q4_k", 400, 2),
        random_integers(rng, "int4", (400, 512), (1, 64), "f2")[0],
    ):
        got, want = jitted(q, v), rows_and_part(q, v)
        np.testing.assert_allclose(got[0], want[0], atol=1e-5 * np.abs(want[0]).max())
        assert_same(got[1], want[1])
        assert_same(got[2], want[2])
        summed(q, v)
        assert peak_bytes(summed, q, v) < 400 * 512 * 4 / 4


@pytest.mark.parametrize("name", ["q8_0", "int8", "int4"])
@pytest.mark.parametrize("block", [None, (1, None), (2, 5), (1, 32)])
def test_dask(name, block, rng):
    da = pytest.importorskip("dask.array")
    x, block = rng.standard_normal((7, 99), "f4"), None if name in GGUF else block
    lazy, want = (
        tk.quantize(da.from_array(x, (3, 25)), name, block=block),
        tk.quantize(x, name, block=block),
    )
    assert_same(lazy.data.compute(), want.data)
    assert_same(tk.dequantize(lazy).compute(), tk.dequantize(want))
    if name not in GGUF:
        q, values = random_integers(rng, name, x.shape, block)
        fields = (da.from_array(each.copy(), 3) for each in (q.data, q.scales, q.zero_points))
        lazy = tk.Quantized(name, next(fields), next(fields), None, x.shape, block, next(fields))
        assert_same(tk.dequantize(lazy).compute(), values)


BYTES, SCALES = np.zeros((4, 18), "u1"), np.ones((4, 1), "f4")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tk.Quantized("q4_0", BYTES, SCALES), ValueError, "scales inside"),
        (lambda: tk.Quantized("q8_0", BYTES), ValueError, "whole blocks of 34"),
        (lambda: tk.Quantized("q4_0", BYTES, shape=(4, 33)), ValueError, r"data .* \(4, 36\)"),
        (lambda: tk.Quantized("int8", BYTES), ValueError, "needs scales"),
        (
            lambda: tk.Quantized("q4_0", BYTES, zero_points=BYTES.view("i1")),
            ValueError,
            "has no zero",
        ),
        (
            lambda: tk.Quantized("int4", BYTES, SCALES, block=(1, None), zero_points=BYTES[:, :1]),
            TypeError,
            "int8",
        ),
        (
            lambda: tk.Quantized(
                "int4", BYTES, SCALES, block=(1, None), zero_points=BYTES.view("i1")
            ),
            ValueError,
            r"zero_points .* \(4, 1\)",
        ),
        (lambda: tk.quantize(SCALES, "q4_k"), ValueError, "can only be read"),
        (lambda: tk.quantize(SCALES * np.nan, "q4_0"), ValueError, "cannot hold a NaN"),
        (lambda: tk.quantize(SCALES * np.inf, "int8"), ValueError, "cannot hold a NaN"),
        (lambda: tk.quantize(SCALES * 1e6, "q4_0"), ValueError, "overflows the float16"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()
