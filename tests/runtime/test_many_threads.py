"""On large data every loop form has work for 64 threads, and gives the bits that one thread gives."""

import numpy as np
import pytest
from support import assert_same

import tilekern as tk
from tilekern._runtime import threads

pytestmark = pytest.mark.usefixtures("threads_restored")
SIZE = 1 << 24


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


# In these, `x` is a float32 vector, `m` the same as a square, and `i` has int32.
QUICK = ["tk.add(x, 1)", "tk.sum(x)", "tk.sum(m, 0)", "tk.cumsum(i)", "tk.top_k(x, 9)"]
SLOW = """
    tk.add(m, m.T); tk.add(x[::2], 1); tk.multiply(x.reshape(-1, 4), x[:4])
    tk.add(x, 1, x.copy(), where=x > 0)
    tk.astype(x, "float8_e4m3fn"); tk.sum(x[:9_000_000]); tk.sum(m, 1); tk.sum(x.reshape(-1, 4), 0)
    tk.sum(x.reshape(-1, 4), 1); tk.sum(x.reshape(4, -1), 0); tk.sum(x.reshape(4, -1), 1); tk.sum(i)
    tk.sum(x.reshape(64, -1, 64), (0, 2)); tk.var(x); tk.var(m, 0); tk.softmax(m, 0); tk.softmax(m, 1)
    tk.softmax(x); tk.argmax(x); tk.argmax(m, 0); tk.argmax(m, 1); tk.top_k(m, 9); tk.cumsum(m, 1)
    tk.cumsum(x.reshape(-1, 8192), 0); tk.cumsum(i.reshape(-1, 2), 0); tk.matmul(m[:4], m.T)
    tk.quantize(m, "mxfp4").data; tk.quantize(m, "fp8").data
    tk.quantize(m, "fp8", block=(128, 128)).data; tk.matmul(m, m[0]); tk.matmul(m[0], m)
    tk.matmul(m[:64], m.T); tk.matmul(m[:64], m); tk.vecdot(m, m); tk.vecdot(m, m, axis=0)
    tk.matmul(*[x.reshape(-1, 4, 4)] * 2); tk.jit(softmax)(m); tk.jit(lambda m: m[1:] - m[:-1])(m)
"""
CALLS = [
    *QUICK,
    *(
        pytest.param(each.strip(), marks=pytest.mark.slow)
        for each in SLOW.strip().replace("\n", ";").split(";")
    ),
]


@pytest.fixture(scope="module")
def names():
    x = np.random.default_rng(0).standard_normal(SIZE, "f4")
    return {"tk": tk, "softmax": softmax, "x": x, "m": x.reshape(4096, -1), "i": x.view("i4")}


@pytest.fixture
def wanted_threads(monkeypatch):
    """The thread counts of the jobs that ask for more than any before them."""
    counts, provide = [], threads._provide
    monkeypatch.setattr(threads, "_provide", lambda count: (counts.append(count), provide(count)))
    threads._provided.value = 1
    return counts


@pytest.mark.parametrize("call", CALLS)
def test_every_form(call, names, wanted_threads):
    tk.set_num_threads(1)
    alone = eval(call, names)
    tk.set_num_threads(64)
    together = eval(call, names)
    # The parts of a long sum double in length, so that they number from 33 to 64.
    assert wanted_threads[0] >= (33 if "9_000_000" in call else 64)
    for got, want in zip(*(n if type(n) is tuple else [n] for n in (together, alone)), strict=True):
        assert_same(got, want)


SCANS = "multiply maximum minimum fmax gcd bitwise_xor bitwise_and logical_xor logical_or"


@pytest.mark.parametrize(
    "op", ["add", *(pytest.param(each, marks=pytest.mark.slow) for each in SCANS.split())]
)
@pytest.mark.parametrize("dtype", ["int8", "bool"])
def test_a_long_scan_of_integers(op, dtype, rng):
    tk.set_num_threads(7)
    ours, numpys = getattr(tk, op).accumulate, getattr(np, op).accumulate
    dtype = "uint8" if (op, dtype) == ("gcd", "bool") else dtype
    for shape, axis in ((500_003,), 0), ((400_001, 2), 0), ((1, 7 << 16), -1):
        x = (rng.integers(-99, 99, shape) | (op == "multiply")).astype(dtype)
        assert_same(ours(x, axis), numpys(x, axis))
        assert_same(ours(x[::-1], axis), numpys(x[::-1], axis))
        x = x.astype(numpys(x[:1], axis).dtype)
        wanted = numpys(x, axis)
        assert_same(ours(x, axis, out=x), wanted)


def test_a_long_scan_checks_its_out_first(rng):
    tk.set_num_threads(7)
    x = rng.integers(0, 9, 500_003)
    with pytest.raises(ValueError, match="shape"):
        tk.cumsum(x, out=(out := np.zeros(500_004, int)))
    assert not out.any()
    wanted = np.cumsum(x[:-1])
    assert_same(tk.cumsum(x[:-1], out=x[1:]), wanted)
    assert_same(
        tk.cumulative_sum(x, include_initial=True), np.cumulative_sum(x, include_initial=True)
    )


@pytest.mark.parametrize("largest", [True, False])
def test_the_best_of_long_rows_break_ties_by_index(largest, rng):
    tk.set_num_threads(7)
    x = rng.integers(0, 50_000, (2, 900_005)).astype("f4")
    x[1, -1], x[0, 450_000] = 10**6 if largest else -1, np.nan
    keys = np.nan_to_num(x, nan=np.inf)
    wanted = np.argsort(-keys if largest else keys, kind="stable")[:, :30]
    values, indices = tk.top_k(x.T, 30, axis=0, largest=largest)
    assert_same(indices.T, wanted)
    assert_same(values.T, np.take_along_axis(x, wanted, 1))
