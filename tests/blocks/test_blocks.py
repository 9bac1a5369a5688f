"""`quantize`, `dequantize`, `pack` and `unpack`, against the formats' rules in exact arithmetic."""

import dataclasses
import pickle
import tracemalloc

import block_reference as reference
import ml_dtypes
import numpy as np
import pytest
from block_reference import ELEMENTS, MX
from support import ALL_FLOATS, SUB_BYTE, assert_same, bits_in, random_bits, relaid

import tilekern as tk

ROUNDINGS = "floor", "ceil", "even", "rceil"
BLOCKED = [*MX, "nvfp4"]


def check(x, name, rounding="floor"):
    q, (data, scales, g) = (
        tk.quantize(x, name, rounding=rounding),
        reference.quantized(x, name, rounding),
    )
    assert_same(q.scales.view("u1"), scales, f"{name} {rounding}")
    assert_same(q.data, data, f"{name} {rounding}")
    assert (q.shape, q.global_scale) == (x.shape, g if name == "nvfp4" else None)
    return q


def around(points, dtype):
    points = np.asarray(points, float).astype(dtype)
    near = np.nextafter(points, points * 0), points, np.nextafter(points, points * 2)
    return np.concatenate(near)


@pytest.mark.matrix(MX, ["float32", "float64", "bfloat16", "float16"], ["float32"])
def test_every_code_tie_and_scale(name, dtype, rng):
    table = np.float64(reference.sizes(name))
    points = around([*table, *(table[1:] + table[:-1]) / 2], dtype)
    rows = np.resize(np.concatenate([points, -points]), (len(points) // 15, 32))
    rows[:, -1] = table[-1]
    check(rows, name)
    step = 2.0 ** -(ELEMENTS[name][2] + 1)
    edges = around([1, 2 - step, table[-1] / 2 ** ELEMENTS[name][3]], dtype).astype(float)
    tops = np.ldexp(
        edges, np.array([-160, -140, -126, -120, -112, -20, 0, 9, 127, 131, 150])[:, None]
    )
    tops = np.concatenate([tops.ravel(), 2.0 ** np.arange(-130, 128, 3), [0, np.inf, np.nan]])
    x = (tops[:, None] * np.append(rng.uniform(-1, 1, 4), 1)).astype(dtype)
    for rounding in ROUNDINGS:
        check(x, name, rounding)


@pytest.mark.matrix(BLOCKED, ALL_FLOATS[-4:], ["float32"])
def test_every_code_with_every_scale_reads_back(name, dtype):
    bits, length = ELEMENTS[name][1], 16 if name == "nvfp4" else 32
    row = reference.packed(np.resize(np.arange(2**bits), max(2**bits, length)), bits)
    scales = np.repeat(np.arange(256, dtype="u1")[:, None], len(row) * 8 // bits // length, 1)
    q = tk.Quantized(
        name, np.tile(np.uint8(row), (256, 1)), scales, 0.3 if name == "nvfp4" else None
    )
    assert_same(tk.dequantize(q, dtype), reference.dequantized(q).astype(dtype))


@pytest.mark.matrix(["mxfp4", "mxfp6_e3m2", "nvfp4"], ALL_FLOATS, ["bfloat16"])
def test_any_float_at_any_shape_and_strides(name, dtype, rng):
    for shape in [(1,), (33,), (3, 64), (2, 3, 70), (40, 5), (9, 32)]:
        x = (abs(rng.normal(size=shape)) + 0.1).astype(dtype)
        q = check(relaid(rng, x), name)
        q = dataclasses.replace(q, data=relaid(rng, q.data), scales=relaid(rng, q.scales))
        out, want = relaid(rng, np.zeros(shape, "f4")), reference.dequantized(q)
        assert tk.dequantize(q, out=out) is out
        assert_same(out.astype("f4"), want)
        assert_same(tk.dequantize(q, dtype), want.astype(dtype))


@pytest.mark.parametrize("scale", [0, 1e-44, 1e-36, 1, 1e37])
def test_nvfp4_at_every_size(scale, rng):
    x = np.float32(rng.normal(size=(12, 48)) * np.logspace(-8, 0, 12)[:, None] * scale)
    assert np.isfinite(tk.dequantize(check(x, "nvfp4"))).all()


@pytest.mark.parametrize(
    "block", [None, (4, 8), (1, None), (None, 1), (128, 128), (None, None), (1, 1)]
)
def test_fp8(block, rng):
    for shape, dtype in [
        ((10, 21), "f4"),
        ((2, 130, 257), "bfloat16"),
        ((1, 1), "f4"),
        ((8, 16), "f8"),
    ]:
        x = (rng.normal(size=shape) * (rng.random((*shape[:-1], 1)) > 0.2)).astype(dtype)
        q, (data, scales, spread) = (
            tk.quantize(relaid(rng, x), "fp8", block=block),
            reference.fp8_quantized(x, block),
        )
        assert_same(q.data, data)
        assert_same(q.scales, scales)
        assert_same(tk.dequantize(q), data.view("float8_e4m3fn").astype("f4") * spread)


@pytest.mark.parametrize("name", ["mxfp4", "nvfp4", "fp8"])
@pytest.mark.parametrize("shape", [(2100, 1000), (2_100_001,), (3, 700_001)])
def test_large_arrays_take_no_temporary(name, shape, rng, threads):
    x = np.asfortranarray(rng.random(shape, "f4"))
    whole = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -shape[-1] % 16 * (name != "fp8"))]).copy("C")
    want, out = tk.quantize(whole, name), np.empty_like(x)
    tk.dequantize(tk.quantize(x, name), out=out)
    tracemalloc.start()
    q = tk.quantize(x, name)
    tk.dequantize(q, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < q.data.nbytes + q.scales.nbytes + 1.3e6
    assert_same(q.data, want.data)
    assert_same(out, tk.dequantize(want)[..., : shape[-1]])


def test_known_cases():
    q = tk.quantize(np.float32([6, 0.25, 0.75, 1.25, -2.5, 5, 0.25 + 2**-25]), "mxfp4")
    assert (q.scales.view("u1"), tk.dequantize(q).tolist()) == (127, [6, 0, 1, 1, -2, 4, 0.5])
    for name, given, want in ("mxfp4", 8 - 2**-21, 6), ("mxfp8_e4m3", 500, 448):
        q = tk.quantize(np.float32([given]), name)
        assert (q.scales.view("u1"), tk.dequantize(q)) == (127, want)
    q = tk.Quantized("mxfp4", np.full((3, 16), 2, "u1"), np.uint8([[0], [254], [255]]))
    assert_same(tk.dequantize(q)[:, 0], np.float32([2.0**-127, 2.0**127, np.nan]))


@pytest.mark.parametrize("name", ELEMENTS)
def test_nothing(name):
    for shape in (0,), (0, 40), (3, 0):
        assert tk.dequantize(tk.quantize(np.zeros(shape, "f4"), name)).shape == shape


def test_a_checkpoints_arrays_are_held_as_they_are(tmp_path, rng):
    want = tk.quantize(rng.normal(size=(5, 96)), "mxfp4")
    want.data.tofile(tmp_path / "blocks")
    blocks, scales = (
        np.memmap(tmp_path / "blocks", "u1", "r", shape=(5, 3, 16)),
        want.scales.view("u1"),
    )
    q = tk.Quantized("mxfp4", blocks, scales)
    assert (q.data is blocks, np.shares_memory(q.scales, scales), q.shape) == (True, True, (5, 96))
    assert_same(tk.dequantize(pickle.loads(pickle.dumps(q))), tk.dequantize(want))
    with pytest.raises(dataclasses.FrozenInstanceError):
        q.shape = 5, 128


def test_an_out_over_the_codes(rng):
    q = tk.quantize(rng.normal(size=(64, 64)), "mxfp8_e4m3")
    want, out = tk.dequantize(q), np.empty((64, 64), "f4")
    data = out.view("u1")[-16:].reshape(64, 64)[::-1]
    data[...] = q.data
    assert_same(tk.dequantize(dataclasses.replace(q, data=data), out=out), want)


def u1(*shape):
    return np.zeros(shape, "u1")


def resized():
    q = tk.quantize(np.ones((4, 64)), "mxfp4")
    q.data.resize((4, 16), refcheck=False)
    return q


X, Q = np.ones((4, 64), "f4"), tk.Quantized("mxfp4", u1(4, 32), u1(4, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: tk.quantize(X, "mxfp5"), ValueError, "format must be one of mxfp4"),
        (lambda: tk.quantize(X, "mxfp4", rounding="up"), ValueError, "rounding must"),
        (lambda: tk.quantize(X, "nvfp4", rounding="ceil"), ValueError, "rounding must"),
        (lambda: tk.quantize(X, "mxfp4", block=(1, 16)), ValueError, "block is always 32"),
        (lambda: tk.quantize(X, "fp8", block=(0, 4)), ValueError, "block must be two positive"),
        (lambda: tk.quantize(X[0], "fp8", block=(1, 4)), ValueError, "two axes"),
        (lambda: tk.quantize(1.0, "mxfp4"), ValueError, "needs an axis"),
        (lambda: tk.quantize([1, 2], "mxfp4"), TypeError, "int64 is not supported"),
        (lambda: tk.quantize(np.ma.ones(3), "mxfp4"), TypeError, "masked"),
        (lambda: tk.quantize([1, np.nan], "nvfp4"), ValueError, "cannot hold a NaN"),
        (lambda: tk.quantize([1, 1e300], "nvfp4"), ValueError, "cannot hold a NaN"),
        (lambda: tk.quantize([[1, -np.inf]], "fp8", block=(1, 1)), ValueError, "cannot hold"),
        (lambda: tk.quantize([-np.nan, 1], "fp8"), ValueError, "cannot hold a NaN"),
        (lambda: tk.Quantized("mxfp4", u1(4, 31), u1(4, 2)), ValueError, "data .* of 16 bytes"),
        (lambda: tk.Quantized("mxfp4", u1(4, 32), u1(4, 3)), ValueError, r"scales .* \(4, 2\)"),
        (
            lambda: tk.Quantized("mxfp4", u1(4, 32), u1(4, 2), shape=(4, 65)),
            ValueError,
            r"data .* \(4, 48\)",
        ),
        (lambda: tk.Quantized("mxfp4", u1(0), u1(0), shape=[-1]), ValueError, "shape .* negative"),
        (lambda: tk.Quantized("mxfp4", X, u1(4, 4)), TypeError, "data must be of dtype uint8"),
        (
            lambda: tk.Quantized("fp8", u1(4, 8), u1(1)),
            TypeError,
            "scales must be of dtype float32",
        ),
        (lambda: tk.Quantized("fp8", u1(4, 8), X[:, :1]), ValueError, "pass block="),
        (lambda: tk.Quantized("nvfp4", u1(4, 8), u1(4, 1)), ValueError, "needs a global_scale"),
        (lambda: tk.Quantized("nvfp4", u1(4, 8), u1(4, 1), X[0]), ValueError, "must be 1 float32"),
        (lambda: tk.Quantized("mxfp4", u1(16), u1(1), 2.0), ValueError, "has no global_scale"),
        (lambda: tk.dequantize(resized()), ValueError, r"data .* \(4, 32\)"),
        (lambda: tk.dequantize(X), TypeError, "takes a Quantized"),
        (lambda: tk.dequantize(Q, "i4"), TypeError, "int32 is not supported"),
        (lambda: tk.dequantize(Q, out=X[1:]), ValueError, "out has shape"),
        (lambda: tk.dequantize(Q, out=np.broadcast_to(X, X.shape)), ValueError, "read-only"),
        (
            lambda: tk.dequantize(Q, out=np.ndarray((4, 64), "f4", X, 0, (0, 4))),
            ValueError,
            "itself",
        ),
        (lambda: tk.pack(u1(3)), TypeError, "sub-byte"),
        (lambda: tk.unpack(u1(3), "int4", 7), ValueError, "count must be from 0 to the 6"),
        (lambda: tk.unpack(X, "int4"), TypeError, "data must be of dtype uint8"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("dtype", [*SUB_BYTE, "float4_e2m1fn", "float6_e2m3fn", "float6_e3m2fn"])
def test_packing(dtype, rng):
    for shape in (0,), (1,), (3, 5), (2, 2, 64), (1003,):
        x = random_bits(rng, dtype, shape)
        rows = [reference.packed(x[n].view("u1"), bits_in(dtype)) for n in np.ndindex(shape[:-1])]
        data = tk.pack(relaid(rng, x))
        assert_same(data, np.uint8(rows).reshape(*shape[:-1], len(rows[0])))
        for count in shape[-1], shape[-1] // 2:
            assert_same(tk.unpack(relaid(rng, data), dtype, count), x[..., :count])
        assert tk.unpack(data, dtype).shape[-1] == data.shape[-1] * 8 // bits_in(dtype)


@pytest.mark.parametrize(
    ("name", "block"),
    [
        *((each, None) for each in ("mxfp4", "mxfp6_e2m3", "mxfp8_e5m2", "nvfp4", "fp8")),
        ("fp8", (8, 24)),
    ],
)
def test_it_fuses_inside_jit(name, block, rng):
    def scaled(q, v):
        return tk.dequantize(q) * v

    def product(q, v):
        return scaled(q, v).sum(-1)

    functions = scaled, lambda q, v: tk.dequantize(q, ml_dtypes.bfloat16).T[1::3, ::-1] * 2
    for shape in (70, 300), (70, 300), (2, 9, 33):
        q, v = (
            tk.quantize(rng.normal(size=shape), name, block=block),
            np.float32(rng.random(shape[-1])),
        )
        for function in functions:
            assert_same(tk.jit(function, strict=True)(q, v), function(q, v))
    jitted = tk.jit(product, strict=True)
    for _ in range(3):
        q, v = tk.quantize(rng.normal(size=(700, 999)), name, block=block), np.ones(999, "f4")
        tracemalloc.start()
        got, peak = jitted(q, v), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        np.testing.assert_allclose(got, product(q, v), atol=1e-4)
    assert peak < 200_000
    assert len(tk.explain(jitted, q, v).groups) == 1


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", ">f2"])
@pytest.mark.parametrize("block", [None, (1, None), (4, 16)])
def test_fp8_scales_of_16_bits(block, dtype, rng):
    made = tk.quantize(rng.normal(size=(10, 40)), "fp8", block=block)
    scales = made.scales.astype(dtype)
    q, wide = (tk.Quantized("fp8", made.data, s, block=block) for s in (scales, np.float32(scales)))
    assert np.shares_memory(q.scales, scales)
    for to in "float32", "bfloat16":
        assert_same(tk.dequantize(q, to), tk.dequantize(wide, to))
    with pytest.raises(TypeError, match="scales must be of dtype float8_e8m0fnu or uint8"):
        tk.Quantized("mxfp4", np.zeros(16, "u1"), np.ones(1, dtype))


@pytest.mark.parametrize(
    ("shape", "block", "ambiguous", "clear"),
    [
        ((4, 4), (1, None), (1, 4), [(4,), (4, 1), (1, 4, 1)]),
        ((4, 4), (None, 1), (4, 1), [(4,), (1, 4)]),
        ((4, 4), (2, None), (1, 1, 2), [(2,), (2, 1, 1)]),
        ((3, 4, 4), (1, None), (3, 1, 4), [(3, 4), (3, 4, 1)]),
    ],
)
def test_fp8_scales_in_the_transposed_blocks_shape_warn(shape, block, ambiguous, clear):
    codes = np.zeros(shape, "u1")
    with pytest.warns(UserWarning, match="scales") as caught:
        q = tk.Quantized("fp8", codes, np.ones(ambiguous, "f4"), block=block)
    (warning,) = caught
    assert f"block={block}" in str(warning.message)
    assert f"block={block[::-1]}" in str(warning.message)
    assert warning.filename == __file__
    assert tk.dequantize(q).shape == shape  # Any further warning would be an error.
    for each in clear:
        assert tk.Quantized("fp8", codes, np.ones(each, "f4"), block=block).shape == shape


def test_a_row_of_fp8_scales_is_clear_on_an_array_that_is_not_square():
    q = tk.Quantized("fp8", np.ones((2, 3), "float8_e4m3fn"), np.float32([[1, 2]]), block=(1, None))
    assert tk.dequantize(q).tolist() == [[1, 1, 1], [2, 2, 2]]
