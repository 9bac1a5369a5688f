"""`einsum`'s chains, views and sums over several axes, and complex infinities."""

import string

import numpy as np
import pytest
from product_cases import whole_numbers
from support import assert_same, peak_bytes, relaid, run_python

import tilekern as tk
from tilekern._products import computing, planning
from tilekern._products.keywords import OF_EINSUM


def chain(count):
    """Return the subscripts of a vector times so many matrices."""
    letters = string.ascii_letters
    return ",".join(["a", *(letters[n : n + 2] for n in range(count))]) + f"->{letters[count]}"


def under_jit(function):
    return tk.jit(lambda *args: function(*args))


@pytest.mark.parametrize(
    "einsum",
    [
        tk.einsum,
        *(pytest.param(under_jit(n), marks=pytest.mark.slow) for n in (tk.einsum, np.einsum)),
    ],
    ids=["plain", "jitted", "numpy's jitted"],
)
def test_a_boolean_chain_has_more_paths_than_a_float_can_count(einsum):
    edges = np.ones((300, 300), bool)
    edges[:, 0] = False
    assert_same(einsum(chain(20), edges[0], *[edges] * 20), edges[0])


def test_a_boolean_chain_over_pairs_of_axes():
    edges = np.ones((20, 20, 20, 21), bool)[..., :20]
    edges[..., 0] = False
    pairs = [string.ascii_letters[n : n + 2] for n in range(0, 40, 2)]
    subscripts = ",".join(["ab", *map(str.__add__, pairs, pairs[1:])]) + "->" + pairs[-1]
    assert_same(tk.einsum(subscripts, edges[0, 0], *[edges] * 19), edges[0, 0].copy())


def test_a_chain_of_fifty_ends():
    run_python(
        f"""
        import faulthandler
        faulthandler.dump_traceback_later(120, exit=True)
        swap = np.float32([[0, 1], [1, 0]])
        assert tk.einsum({chain(49)!r}, swap[0], *[swap] * 49).tolist() == [1, 0]
        """
    )


def test_the_result_is_laid_out_as_numpys(rng):
    for _ in range(300):
        terms = [
            "".join(rng.choice([*"abcde"], rng.integers(1, 4))) for _ in range(rng.integers(1, 4))
        ]
        labels = rng.permutation(sorted({*"".join(terms)}))
        subscripts = ",".join(terms) + "->" + "".join(labels[: rng.integers(len(labels))])
        arrays = [np.ones((3,) * len(n), "f4").transpose(rng.permutation(len(n))) for n in terms]
        want = np.einsum(subscripts, *arrays)
        described = tuple(computing.operand_of(each).described for each in arrays)
        plan = computing.plan_of("einsum", subscripts, described, None, None, OF_EINSUM)
        assert plan.result.strides == want.strides, subscripts


@pytest.mark.parametrize("stored", [">f4", ">c16", "i2", "bfloat16", "int4", "float8_e5m2"])
@pytest.mark.parametrize("dtype", [None, "c16"])
def test_every_view_of_numpys(stored, dtype):
    x = np.zeros((3, 3, 2), stored)[::-1]
    for each in x, np.broadcast_to(x, x.shape), x[:0, :0]:
        for subscripts in "iij->ji", "ijk", "kji", "...j->j...", "ii...->...i":
            got, want = (n.einsum(subscripts, each, dtype=dtype) for n in (tk, np))
            assert got.dtype == want.dtype
            assert got.__array_interface__ == want.__array_interface__


def with_infinities(rng, dtype, shape):
    x = whole_numbers(rng, dtype, shape)
    parts = x.reshape(-1).view(x.real.dtype)
    parts[rng.integers(parts.size, size=2)] = np.inf, -np.inf
    return x


def assert_same_parts(got, want):
    for part in np.real, np.imag:
        np.testing.assert_array_equal(part(got), part(want), strict=True)


@pytest.mark.parametrize("subscripts", ["ijk->", "ijk->j", "ijk->ik", "iik->k"])
@pytest.mark.parametrize("stored", ["c8", "f4"])
def test_a_sum_keeps_an_infinity_in_its_own_part(subscripts, stored, rng):
    for _ in range(5):
        x = with_infinities(rng, stored, (4, 4, 5))[..., :4]
        assert_same_parts(*(n.einsum(subscripts, x, dtype="c8") for n in (tk, np)))


@pytest.mark.parametrize("subscripts", ["ijk,ljk->il", "ijk,ikj->i", "ijk,ijl->lik", "ijk,lmk->ml"])
@pytest.mark.parametrize(
    "dtypes", [("c8", "c8"), ("c8", "f4"), ("f4", "c8"), ("f4", "f4")], ids="-".join
)
def test_a_real_factor_has_imaginary_parts_of_zero(subscripts, dtypes, rng):
    for _ in range(10):
        a, b = (with_infinities(rng, each, (5, 3, 4))[..., :3] for each in dtypes)
        assert_same_parts(*(n.einsum(subscripts, a, b, dtype="c8") for n in (tk, np)))


@pytest.mark.slow
def test_a_narrow_complex_infinity_times_a_real():
    a = np.complex64([[np.inf, 1], [1, 2]]).astype("complex32")
    got = tk.einsum("ij,j", a, np.ones(2, "f2"), dtype=a.dtype)
    assert_same_parts(got.astype("c8"), np.complex64([complex(np.inf, np.nan), 3]))


def test_a_conjugated_infinity_times_a_real():
    a, b = np.complex64([[complex(1, np.inf), 1], [2j, 1]]), np.float32([2, 3])
    assert_same_parts(tk.vecdot(a, b), np.complex64([complex(np.nan, -np.inf), 3 - 4j]))


@pytest.mark.parametrize("stored", ["mxfp4", "float32"])
def test_the_partial_sums_of_several_axes_are_never_all_held(stored, threads_restored):
    tk.set_num_threads(1)
    x, w = np.ones((256, 16, 64), "f4"), np.ones((512, 16, 64), "f4")
    if stored == "mxfp4":
        w = tk.quantize(w, stored)
    else:  # These overlap, so a copy would be larger still.
        x, w = x[:1], np.lib.stride_tricks.as_strided(w, (2**17, 16, 64), (4, 400, 4))
    result = tk.einsum("thd,ohd->to", x, w)
    assert (result == 1024).all()
    assert peak_bytes(tk.einsum, "thd,ohd->to", x, w) < result.nbytes + (2 << 20)


@pytest.mark.parametrize("subscripts", ["thd,ohd->ot", "thd,ohe->etd", "thd,the->ed"])
def test_the_pieces_of_a_result_change_no_bit(subscripts, rng, monkeypatch):
    x = relaid(rng, rng.standard_normal((7, 3, 70), "f4"))
    q = tk.quantize(rng.standard_normal((7, 3, 70), "f4"), "mxfp4")
    want = tk.einsum(subscripts, x, q)
    np.testing.assert_allclose(want, np.einsum(subscripts, x, tk.dequantize(q)), atol=1e-3)
    for size in 1, 100, 5000:
        monkeypatch.setattr(planning, "_PIECE_BYTES", size)
        computing.plan_of.cache_clear()
        assert_same(tk.einsum(subscripts, x, q), want)
    computing.plan_of.cache_clear()
