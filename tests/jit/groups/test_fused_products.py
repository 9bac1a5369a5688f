"""Products under `jit`: their values, their groups and their memory."""

import jit_harness
import ml_dtypes
import numpy as np
import pytest
from jit_outcomes import assert_alike
from product_cases import check_product, whole_numbers
from support import assert_same, peak_bytes, slow_but_for

import tilekern as tk


def compare(source, *args, groups=None):
    """The function must do what it does plainly. With `groups`, it must have so many, and no break."""
    names = {"np": np, "tk": tk}
    exec(f"def f(a, b):\n    {source}", names)
    jitted, outcomes = tk.jit(names["f"]), []
    for function in names["f"], jitted, jitted:
        own = [each.copy("K") if isinstance(each, np.ndarray) else each for each in args]
        outcomes.append((function(*own), own))
    for each in outcomes[1:]:
        assert_alike(each, outcomes[0])
    if groups is not None:
        found = tk.explain(jitted, *args)
        assert (len(found.groups), found.breaks) == (groups, ())


CALLS = """
    a @ b; np.matmul(a, b, dtype=a.dtype); np.dot(a, b); a.dot(b[0]); np.inner(a, b.T); np.vecdot(a, a[0])
    np.vecdot(a, a, axis=0); np.matvec(a, b[0]); np.vecmat(a[0], b); np.tensordot(a, b, 1)
    np.tensordot(a, a, ([1, 0], [1, 0])); np.tensordot(a, a); np.einsum("ik,kj->ji", a, b); a[0] @ a[1]
    np.einsum("ik,kj,ij->i", a, b, a); np.einsum("ik->k", a); np.einsum("kk", b); np.einsum("ik->ki", a)
    np.einsum("kk->k", b); np.einsum("ik,kj", a.T.copy().T, b); a[:, ::-1] @ b.T; (a + 1) @ (b - 1) * 2
    (a @ b).sum(0); (a @ b).reshape(-1)[::3] + 1; np.full(a.shape, a[0, 0]) @ b; a @ b @ b
    np.repeat(a, 2, 0) @ b; np.concatenate([a, a @ b]); np.matmul(a, b, out=a); a[None] @ np.stack([b, b])
    np.einsum("ik,kj->ij", a, b, optimize=True); np.einsum(a, [0, 1], b, [1, 2]); np.vdot(a, a)
"""


@pytest.mark.parametrize("depth", [3, 40])
@pytest.mark.parametrize("dtype", slow_but_for("float32", "int8", "float16", "bool"))
@pytest.mark.parametrize("mode", [jit_harness.checking, jit_harness.on_numpy])
def test_numpys_functions(depth, dtype, mode, rng):
    a, b = whole_numbers(rng, dtype, (50, depth)), whole_numbers(rng, dtype, (depth, depth))
    with mode(), jit_harness.rule_by_rule():
        for call in CALLS.replace("\n", ";").split(";"):
            if call.strip() and not (dtype == "bool" and " - " in call):
                compare(f"return {call}", a, b)


@pytest.mark.parametrize("form", slow_but_for("mxfp4", None, "fp8", "nvfp4"))
def test_random_calls_of_tilekerns_own(form, rng):
    with jit_harness.checking(), jit_harness.rule_by_rule():
        for n in range(100):
            check_product(rng, ["float32"] * 2, form, n, under_jit=True)


@pytest.mark.parametrize(
    "source",
    [
        "a @= b; return a",
        "a[:] = a @ b + a; return a",
        "a[:, 0] = a @ b[0]; return a @ b",
        "c = a @ b; a[:] = 0; return c",
        "np.einsum('ii->i', b)[:] = 7; return a @ b",
        "c = b * 2; np.einsum('ii->i', c)[:] = 7; return a @ c",
    ],
)
@pytest.mark.parametrize("depth", [3, 40])
def test_writes_beside_a_product(source, depth, rng):
    with jit_harness.rule_by_rule():
        compare(
            source, whole_numbers(rng, "i4", (900, depth)), whole_numbers(rng, "i4", (depth, depth))
        )


def test_a_small_product_fuses_with_its_neighbours(rng):
    rgb, m = whole_numbers(rng, "f8", (20, 30, 3)), whole_numbers(rng, "f8", (3, 3))
    compare("return np.clip(a**2 @ b.T, 0, 1)", rgb, m, groups=1)


def test_an_unrolled_product_has_the_kernels_bits(rng):
    for depth in 3, 11:
        x, w = rng.standard_normal((5000, depth), "f4"), rng.standard_normal((2, depth), "f4")
        jitted = tk.jit(lambda x, w: x @ w.T)
        assert "multiply_add" in tk.explain(jitted, x, w).groups[0].ops
        assert_same(jitted(x, w), tk.matmul(x, w.T))


def test_large_float_products_are_left_to_blas(rng):
    a = rng.standard_normal((200, 200))
    jitted = tk.jit(lambda a: a @ a, strict=True)
    assert_same(jitted(a), a @ a)
    assert [each.reason for each in tk.explain(jitted, a).breaks] == ["a matrix product"]


@pytest.mark.parametrize(
    ("x_shape", "order", "cols", "goes_to_blas"),
    [
        ((20_000, 30), "C", 1, True),
        ((20_000, 6), "C", 1, False),
        ((20_000, 12), "F", 1, False),
        ((1000, 200), "C", 1, False),
        ((1000, 200), "F", 1, True),
        ((30_000, 3), "C", 3, False),
        ((30_000, 4), "C", 4, True),
        ((5000, 40), "C", 16, True),
        ((5000, 40), "C", 200, False),
        ((300, 300), "F", 300, True),
        ((80, 9000), "C", 1, True),
        ((876, 64), "C", 10, False),
        ((877, 64), "C", 10, True),
        ((300, 300), "F", 32, False),
        ((300, 300), "F", 33, True),
        ((1, 511), "C", 300, True),
        ((1, 512), "C", 300, False),
    ],
)
def test_the_extents_and_the_layout_decide_what_is_left_to_blas(
    x_shape, order, cols, goes_to_blas, rng
):
    x = rng.standard_normal(x_shape, "f4").copy(order)
    w = rng.standard_normal((x_shape[1], cols), "f4")
    jitted = tk.jit(lambda x, w: x @ w, strict=True)
    assert_same(jitted(x, w), x @ w if goes_to_blas else tk.matmul(x, w))
    assert bool(tk.explain(jitted, x, w).breaks) == goes_to_blas


@pytest.mark.parametrize(
    ("shape", "dtype", "is_copied", "goes_to_blas"),
    [
        ((64, 8, 33), "f4", True, True),
        ((64, 8, 33), "f4", False, False),
        ((64, 8, 32), "f4", True, False),
        ((64, 17, 33), "f4", True, False),
        ((63, 8, 33), "f4", True, False),
        ((64, 8, 16), "f8", True, False),
        ((64, 8, 17), "f8", True, True),
    ],
)
def test_which_stacks_are_left_to_blas(shape, dtype, is_copied, goes_to_blas, rng):
    x, w = rng.standard_normal(shape, dtype), rng.standard_normal(shape, dtype).mT
    w = w.copy() if is_copied else w
    jitted = tk.jit(lambda x, w: x @ w, strict=True)
    assert_same(jitted(x, w), x @ w if goes_to_blas else tk.matmul(x, w))
    assert bool(tk.explain(jitted, x, w).breaks) == goes_to_blas


def test_a_short_product_still_fuses_with_what_makes_its_factor(rng):
    x, w = rng.standard_normal((30_000, 4)), rng.standard_normal((4, 4))
    assert len(tk.explain(tk.jit(lambda x, w: np.sqrt(abs(x)) @ w), x, w).groups) == 1


@pytest.mark.parametrize("shapes", [((40, 300), (300, 70)), ((3, 50, 64), (64, 50))])
def test_float32_layers_need_no_blas(shapes, rng):
    x, w = (rng.standard_normal(each, "f4") for each in shapes)
    jitted = tk.jit(lambda x, w: np.maximum(x @ w + 1, 0))
    assert_same(jitted(x, w), np.maximum(tk.matmul(x, w) + 1, 0))
    assert [each.ops for each in tk.explain(jitted, x, w).groups] == [("product", "add", "maximum")]


def test_a_sum_of_products_keeps_its_roundings():
    a, b = np.float32([[1 + 2**-12, -1 - 2**-11]] * 300), np.float32([1 + 2**-12, 1])
    assert not tk.jit(lambda a, b: (a * b).sum(-1))(a, b).any()


def test_numpys_einsum_still_refuses_ml_dtypes():
    x = np.ones((2, 2), ml_dtypes.bfloat16)
    with pytest.raises(TypeError):
        tk.jit(lambda x: np.einsum("ij,jk", x, x))(x)


@pytest.fixture(scope="module")
def weights():
    return tk.quantize(whole_numbers(np.random.default_rng(0), "f4", (1024, 1024)), "mxfp4")


@pytest.mark.parametrize(
    ("source", "groups"),
    [
        ("return a @ tk.dequantize(b).T", 1),
        ("return tk.dequantize(b) @ a.T", 1),
        ("return a @ tk.dequantize(b)", 1),
        ("return np.maximum(a @ b.T + a[0], 0)", 1),
        ("return tk.einsum('ik,jk->ij', a, b)", 1),
        ("return a[:, 5:] @ tk.dequantize(b)[::2, 5:].T", 1),
        ("return a @ tk.dequantize(b.T, 'bfloat16')", 1),
        ("return tk.dequantize(b)[np.arange(3)]", None),
        ("return b[a[0, :4].astype(int)]", None),
        ("return tk.dequantize(b)[7]", None),
        ("return b[7], b.ndim, b.T.shape", None),
        ("a[1:] = a[:-1]; return a[0] @ tk.dequantize(b).T", None),
        ("return (a.T * 2).T.copy('F').T.reshape(3, -1) @ tk.dequantize(b).T", None),
    ],
)
def test_a_quantized_matrix_is_never_held(source, groups, weights, rng):
    a = whole_numbers(rng, "f4", (3, 1024))
    compare(source, a, weights, groups=groups)
    names = {"np": np, "tk": tk}
    exec(f"def f(a, b):\n    {source}", names)
    (jitted := tk.jit(names["f"]))(a, weights)
    assert peak_bytes(jitted, a, weights) < 1024 * 1024 * 4 / 2


@pytest.mark.parametrize(
    "source",
    [
        "w = tk.dequantize(b); row = w[0]; return row, w",
        "w = tk.dequantize(b); return w[0], w[:2], w[0][3:]",
        "w = tk.dequantize(b); w[0] = 9; return a @ w.T, w[[0, 1]]",
        "w = tk.dequantize(b); w[0][:] = 9; return w[0]",
    ],
)
def test_a_dequantized_array_is_an_array_of_its_own(source, rng):
    q = tk.quantize(whole_numbers(rng, "f4", (6, 64)), "mxfp4")
    with jit_harness.rule_by_rule():
        compare(source, whole_numbers(rng, "f4", (2, 64)), q)


def test_a_product_reads_the_codes_as_they_were_dequantized():
    def f(x, q):
        w = tk.dequantize(q)
        q.data[...] = 0
        return x @ w.T

    x = np.ones(64, "f4")
    assert tk.jit(f)(x, tk.quantize(np.ones((6, 64)), "mxfp4")).tolist() == [64] * 6


def test_a_row_is_the_same_in_any_batch(rng):
    x, w = rng.standard_normal((70, 700), "f4"), rng.standard_normal((90, 700)).astype("bfloat16")
    jitted = tk.jit(lambda x, w: x @ w.T, strict=True)
    for rows in 70, 1, 3, 12:
        assert_same(jitted(x[:rows], w), tk.matmul(x, w.T)[:rows])


@pytest.mark.parametrize("einsum", [np.einsum, tk.einsum])
@pytest.mark.parametrize("length", [1, 40])
def test_an_intermediate_product_is_not_rounded(einsum, length):
    large, small = np.full(length, 300, "f2"), np.full(length, 2**-10, "f2")
    jitted = tk.jit(lambda a, b: einsum("i,i,i->i", a, a, b))
    assert_same(jitted(large, small), np.full(length, 90_000 / 1024, "f2"))


@pytest.mark.parametrize(
    "source",
    [
        "np.einsum('ijkl,kl->ij', sliding_window_view(a, (9, 9)), b[:9, :9])",
        "np.einsum('ijkl,mkl->ijm', sliding_window_view(a, (9, 9)), b[:2, :81].reshape(2, 9, 9))",
        "np.einsum('ik,jk,lk->ijl', *[a.reshape(10, -1)] * 3)",
        "np.einsum('ij,ji->', a, b)",
        "np.einsum('ij,ij,ij->', a, b, a)",
    ],
)
def test_einsum_holds_no_more_than_its_data(source, rng):
    a, b = whole_numbers(rng, "f8", (2, 400, 400))
    names = {"np": np, "sliding_window_view": np.lib.stride_tricks.sliding_window_view}
    plain = eval(f"lambda a, b: {source}", names)
    assert_same((jitted := tk.jit(plain))(a, b), plain(a, b))
    assert peak_bytes(jitted, a, b) < 2 * peak_bytes(plain, a, b) + a.nbytes / 2


def test_optimize_keeps_numpys_types_and_errors():
    x = np.full((2, 3), 200, "u1")
    compare("return np.einsum('i,i', a, a, optimize=True)", np.ones(3), x)
    compare("return np.einsum('ij,i->i', b, a, optimize=True)", np.ones(2), x)
    with pytest.raises(TypeError):
        tk.jit(lambda a: np.einsum("i,i->i", a, a, optimize=1))(np.ones(3))
    with pytest.raises(KeyError):
        tk.jit(lambda a: np.einsum("ij,jk,k->i", a, a, a[0], optimize="best"))(np.ones((3, 3)))


@pytest.mark.parametrize("source", ["return a @ b", "return np.maximum(a @ b.T.copy().T, 0)"])
def test_a_short_sum_over_many_columns(source, rng):
    compare(source, whole_numbers(rng, "f4", (11, 7)), whole_numbers(rng, "f4", (7, 1301)))
