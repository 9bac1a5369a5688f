"""`matmul` and its kin, against NumPy and exact arithmetic."""

import itertools
import pickle

import ml_dtypes
import numpy as np
import pytest
from guard_pages import guarded
from product_cases import FORMATS, check_product, quantized_on_guards, whole_numbers
from support import DTYPES, assert_same, every_value, peak_bytes, slow_but_for

import tilekern as tk


@pytest.mark.parametrize(
    "dtype", slow_but_for("float32", "float64", "bfloat16", "int8", "complex64")
)
@pytest.mark.usefixtures("threads")
def test_random_calls(dtype, rng):
    for n in range(250):
        check_product(rng, ["float32" if dtype == "bfloat16" else dtype, dtype], None, n)


@pytest.mark.parametrize("form", slow_but_for(*FORMATS))
def test_random_calls_on_quantized(form, rng):
    for n in range(150):
        check_product(rng, ["float32"] * 2, form, n)


@pytest.mark.parametrize(
    "dtype", slow_but_for("uint4", *(each for each in DTYPES if each != "uint4"))
)
def test_every_dtype_has_numpys_result(dtype, rng):
    a, b = whole_numbers(rng, dtype, (9, 20)), whole_numbers(rng, dtype, (10, 20)).T
    assert_same(tk.matmul(a, b), a @ b, signed_zeros=False)
    assert tk.dot(a, b).dtype == np.dot(a, b).dtype


@pytest.mark.parametrize(
    "dtype", slow_but_for("float8_e4m3fn", "float8_e5m2", "float4_e2m1fn", "float16")
)
def test_every_value_is_decoded(dtype):
    values = every_value(dtype)
    for place in 0, 37:
        w = np.zeros((values.size, 40), dtype)
        w[:, place] = values
        assert_same(tk.matmul(np.ones(40, "f4"), w.T), values.astype("f4") + 0)


@pytest.mark.parametrize(
    ("form", "element"),
    [
        ("mxfp4", "float4_e2m1fn"),
        pytest.param("mxfp6_e2m3", "float6_e2m3fn", marks=pytest.mark.slow),
        pytest.param("mxfp6_e3m2", "float6_e3m2fn", marks=pytest.mark.slow),
        pytest.param("mxfp8_e4m3", "float8_e4m3fn", marks=pytest.mark.slow),
        pytest.param("mxfp8_e5m2", "float8_e5m2", marks=pytest.mark.slow),
    ],
)
def test_every_code_is_decoded_at_every_scale(form, element):
    values = np.tile(every_value(element), 256)
    scales = np.repeat(np.arange(256, dtype="u1"), len(values) // 256)
    codes = np.zeros((len(values), 32), element)
    codes[np.arange(len(values)), np.arange(len(values)) % 29] = values
    data = codes.view("u1") if "8" in element else tk.pack(codes)
    with np.errstate(all="ignore"):
        wanted = values.astype("f4") * scales.view("float8_e8m0fnu").astype("f4") + 0
    assert_same(tk.Quantized(form, data, scales[:, None]) @ np.ones(32, "f4"), wanted)


@pytest.mark.parametrize("dtype", slow_but_for("float32", "float64"))
@pytest.mark.parametrize("depth", [3, 16, 100, 577, 30_000])
def test_the_error_bound(dtype, depth, rng):
    """Equal terms make the roundings add up, as random ones do not."""
    x = np.stack([np.full(depth, 0.1), rng.random(depth), rng.standard_normal(depth)]).astype(dtype)
    exact = x.astype(np.longdouble) @ x.astype(np.longdouble).T
    bound = (32 + depth / 64) * np.finfo(dtype).eps / 2 * (np.abs(x) @ np.abs(x).T)
    assert (np.abs(tk.matmul(x, x.T) - exact) <= bound).all()


@pytest.mark.parametrize(
    "stored", slow_but_for("bfloat16", "float32", "float64", "mxfp4", "nvfp4", "fp8")
)
@pytest.mark.parametrize("depth", [5, 16, 70, 1301])
def test_the_bits_depend_on_the_values_alone(stored, depth, rng, threads_restored):
    x, w = rng.standard_normal((160, depth), "f4"), rng.standard_normal((300, depth), "f4")
    w = w.astype(stored) if "float" in stored else tk.quantize(w, stored)
    plain = w if "float" in stored else tk.dequantize(w)
    want = tk.matmul(x, w.T)
    for threads, rows in itertools.product([1, 64], [1, 2, 4, 5, 8, 9, 33, 160]):
        tk.set_num_threads(threads)
        assert_same(tk.matmul(x[:rows], w.T), want[:rows])
        assert_same(tk.matmul(w, x[:rows].T), want[:rows].T)
        assert_same(tk.matmul(x[:rows], plain.T.copy()), want[:rows])
    assert_same(tk.vecdot(x, plain[:160]), np.diagonal(want))
    assert_same(tk.vecdot(x.T.copy(), plain[:160].T.copy(), axis=0), np.diagonal(want))
    blocks = tk.matmul(x.reshape(32, 5, -1), plain[:160].reshape(32, 5, -1).mT)
    assert_same(blocks[7], want[35:40, 35:40])


def test_narrow_floats_are_rounded_once():
    half, brain = np.ones(3000, "f2"), np.ones(3000, ml_dtypes.bfloat16)
    assert_same(tk.matmul(half, half), np.float16(3000))
    assert_same(tk.matmul(brain, brain), np.float32(3000))
    assert_same(tk.dot(brain, brain), ml_dtypes.bfloat16(3008))


def test_operands_are_converted_to_dtype_first():
    a = np.float32([[2049, 1]])
    assert_same(tk.matmul(a, a.T / a.T, dtype="f2"), np.matmul(a, a.T / a.T, dtype="f2"))


def test_an_empty_sum_is_zero():
    out = np.full((5, 2), 7.0)
    assert not tk.matmul(np.ones((5, 0)), np.ones((0, 2)), out).any()
    assert tk.matmul(np.ones((0, 3)), np.ones((3, 2))).shape == (0, 2)
    assert_same(
        tk.matmul(np.ones(0, "f4"), tk.quantize(np.ones((2, 0)), "mxfp4").T), np.zeros(2, "f4")
    )


def test_integers_wrap():
    assert_same(tk.matmul(np.int8([[90, 90]]), np.int8([[1], [1]])), np.int8([[-76]]))


def test_zero_times_infinity_is_nan():
    assert np.isnan(tk.matmul(np.float32([0, 1]), np.float32([np.inf, 1])))
    assert np.isnan(tk.einsum("i,j->", np.float32([0, 1]), np.float32([np.inf])))
    q = tk.quantize(np.ones((9, 70), "f4"), "mxfp4")
    q.scales.view("u1")[4, 1] = 255
    assert np.isnan(np.zeros(70, "f4") @ q.T).tolist() == [n == 4 for n in range(9)]


@pytest.mark.parametrize("form", slow_but_for("mxfp4", "nvfp4", "mxfp6_e2m3", "fp8"))
def test_a_short_last_block_adds_nothing(form, rng):
    for rows, depth, batch in itertools.product([1, 3, 9], [1, 15, 17, 33, 47, 600], [1, 3, 20]):
        q = quantized_on_guards(rng, whole_numbers(rng, "f4", (rows, depth)), form)
        x = guarded(whole_numbers(rng, "f4", (batch, depth)), True)
        assert np.array_equal(x @ q.T, x @ tk.dequantize(q).T)


def test_an_out_may_be_an_operand(rng):
    a, b = whole_numbers(rng, "f4", (2, 200, 200))
    want = a @ b
    assert tk.matmul(a, b, out=a) is a
    assert np.array_equal(a, want)


def test_operands_broadcast_to_an_out():
    a, out = np.eye(3, dtype="f4"), np.empty((2, 3, 3))
    assert np.array_equal(tk.matmul(a, a, out=(out,)), [a, a])


def test_an_einsum_that_sums_nothing_is_a_view():
    a = np.zeros((3, 3))
    tk.einsum("ii->i", a)[:] = 1
    assert np.array_equal(a, np.eye(3))


@pytest.mark.parametrize("subscripts", ["...k,...k", "b...k,k", "Bik,k", " bik , k -> ib"])
def test_subscripts(subscripts, rng):
    a, b = whole_numbers(rng, "f4", (2, 3, 4)), whole_numbers(rng, "f4", 4)
    got, want = tk.einsum(subscripts, a, b), np.einsum(subscripts, a, b)
    assert np.array_equal(got, want)
    assert got.strides == want.strides


X = np.ones((2, 3), "f4")
READ_ONLY = np.broadcast_to(np.float32(0), (2, 2))


@pytest.mark.parametrize(
    ("name", "args", "keywords"),
    [
        ("matmul", (X, X), {}),
        ("matmul", (X, np.ones((1, 2))), {}),
        ("matmul", (X, 2.0), {}),
        ("matmul", (np.ones((2, 2, 3)), np.ones((3, 3, 2))), {}),
        ("matmul", (X, X.T), {"out": np.ones((2, 3))}),
        ("matmul", (X, X.T), {"out": np.ones((2, 2), int)}),
        ("matmul", (X, X.T), {"out": READ_ONLY}),
        ("matmul", (X, X.T), {"out": [0]}),
        ("matmul", (X, X.T), {"dtype": int}),
        ("matmul", (X, X.T.astype(str)), {}),
        ("matvec", (X[0], X[0]), {}),
        ("vecmat", (X[0], X), {}),
        ("vecdot", (X, X), {"axis": 2}),
        ("dot", (X, X), {}),
        ("dot", (X, X.T), {"out": np.ones((2, 2))}),
        *(
            ("einsum", (each, X, X), {})
            for each in ["ij,jk", "ij", "ij,ij->k", "ii,ij", "ij,ij->ii", "i,j", "i.j,ij", "ij,i1"]
        ),
        ("einsum", ("ij,ij", X, X.astype(float)), {"dtype": "f4"}),
        ("einsum", ("ij",), {}),
    ],
)
def test_numpys_errors_come_before_any_write(name, args, keywords):
    before = np.copy(keywords.get("out"))
    with pytest.raises((TypeError, ValueError)) as theirs:
        getattr(np, name)(*args, **keywords)
    with pytest.raises(TypeError if isinstance(theirs.value, TypeError) else ValueError):
        getattr(tk, name)(*args, **keywords)
    assert np.array_equal(before, keywords.get("out"))


def test_a_quantized_that_was_resized_is_refused():
    q = tk.quantize(np.ones((4, 64)), "mxfp4")
    q.data.resize((2, 32), refcheck=False)
    with pytest.raises(ValueError, match="data must be"):
        np.ones(64) @ q.T


@pytest.mark.parametrize("stored", ["bfloat16", "mxfp4"])
@pytest.mark.parametrize("rows", [1, 40])
def test_no_operand_is_widened(stored, rows, threads_restored):
    tk.set_num_threads(2)
    x, w = np.ones((rows, 2048), "f4"), np.ones((2048, 2048), "f4")
    w = w.astype(stored) if "float" in stored else tk.quantize(w, stored)
    for each in w, w.T:
        tk.matmul(x, each)
        assert peak_bytes(tk.matmul, x, each) < 2048 * 2048 * 4 / 6


@pytest.mark.parametrize(
    ("form", "block"), [("mxfp4", None), ("nvfp4", None), ("fp8", None), ("fp8", (2, 32))]
)
def test_rows_of_a_quantized(form, block, rng):
    q = tk.quantize(rng.standard_normal((3, 5, 40)), form, block=block)
    whole = tk.dequantize(q)
    for index in (
        1,
        -1,
        slice(None, None, -2),
        [2, 0],
        np.int8([[1], [2]]),
        (1, 4),
        (slice(2), [3, 0]),
        slice(0),
    ):
        assert_same(q[index], whole[index])
    for index in 3, (0, 0, 0), (..., 0), 0.5:
        with pytest.raises(IndexError):
            q[index]


def test_the_attributes_of_a_quantized():
    q = tk.quantize(np.arange(128.0).reshape(2, 64), "nvfp4")
    assert (q.ndim, q.nbytes, q.T.shape, q.T.T) == (2, 64 + 8 + 4, (64, 2), q)
    assert_same(tk.dequantize(pickle.loads(pickle.dumps(q.T))), tk.dequantize(q).T)
    out = np.empty((64, 2), "f4")
    assert_same(tk.dequantize(q.T, out=out), tk.dequantize(q).T)


def test_tensors():
    torch = pytest.importorskip("torch")
    x, w = torch.arange(6.0).reshape(2, 3), torch.ones(4, 3, dtype=torch.bfloat16)
    want = x @ w.float().T
    assert torch.equal(tk.matmul(x, w.T), want)
    assert torch.equal(x @ tk.quantize(w, "mxfp4").T, want)
    assert torch.equal(x.numpy() @ tk.quantize(w, "mxfp4").T, want)
    assert torch.equal(tk.quantize(w, "mxfp4")[torch.tensor([1])], w[1:2].float())
    out = torch.empty(2, 4)
    assert tk.matmul(x, w.T, out=out) is out
    assert torch.equal(out, want)
    assert out._version


def test_dask_arrays_give_the_same_bits(rng):
    da = pytest.importorskip("dask.array")
    x, w = rng.standard_normal((3, 20, 70), "f4"), rng.standard_normal((1, 70, 30), "f4")
    lazy, q = da.from_array(x, (2, 7, 32)), tk.quantize(w[0].T, "mxfp4")
    assert_same(tk.matmul(lazy, da.from_array(w, 25)).compute(), tk.matmul(x, w))
    assert_same(tk.einsum("bik,bik->i", lazy, x).compute(), tk.einsum("bik,bik->i", x, x))
    assert_same(tk.matmul(lazy, q.T).compute(), x @ q.T)
    with pytest.raises(ValueError, match="do not fit"):
        tk.matmul(lazy, lazy)
    with pytest.raises(IndexError):
        tk.quantize(lazy[0], "mxfp4")[0, 3]
