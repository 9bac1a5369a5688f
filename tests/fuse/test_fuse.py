"""Fused functions, against NumPy's ops one after another."""

import math
import pickle

import accuracy
import mpmath as mp
import numpy as np
import pytest
from support import (
    ALL_REALS,
    assert_same,
    broadcastable,
    is_float,
    random_bits,
    random_shape,
    relaid,
    run_python,
    specials,
    values,
)

import tilekern as tk

SCALE, TENTH = 3, np.float32(0.1)


@pytest.mark.matrix(["polynomial"], ALL_REALS)
def test_every_real_dtype(name, dtype, rng):
    a, b, c = (values(rng, dtype, 3001) for _ in "abc")
    wide = [
        each.astype("f4") if is_float(dtype) and dtype != "float64" else each for each in (a, b, c)
    ]
    want = ((wide[0] + wide[1]) * wide[2] + wide[0] * wide[0]).astype(dtype)
    assert_same(tk.fuse(lambda a, b, c: (a + b) * c + a * a)(a, b, c), want)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a // b + a % b,
        lambda a, b: (a - 1) / (b * 2.5),
        lambda a, b: (a < b) | (a == 3) & (b != 0),
        lambda a, b: -a * abs(b),
        lambda a, b: (a << 2) ^ (b >> 1),
        lambda a, b: a * TENTH + b,
        lambda a, b: (a > 300) ^ (b >= -1) ^ (a < 2**70),
    ],
)
@pytest.mark.parametrize("dtypes", ["i1 u1", "i4 f4", "f8 i8", "u8 i8"])
def test_each_operator_has_its_ops_dtype_and_results(function, dtypes, rng):
    a, b = (values(rng, dtype, 999) for dtype in dtypes.split())
    try:
        want = function(a, b)
    except TypeError:
        with pytest.raises(TypeError, match=r"(shift|xor) does not take"):
            tk.fuse(function)(a, b)
    else:
        assert_same(tk.fuse(function)(a, b), want)


def branching(x, y):
    if x > 2 and not y:
        return x
    total, other = x + y, x - y
    if -1 < x <= 3 or y > 4:
        total *= 2
    elif y == 1:
        return 7
    else:
        total, other = other, total
    if SCALE > 5:
        return [total]
    return (x and total) + (y or other) + min(x, y, 1) + max(x, 0) + (1 if x < y else -2)


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_control_flow(dtype, rng):
    x, y = rng.integers(-6, 7, (2, 2000)).astype(dtype)
    want = [branching(*pair) for pair in zip(x.tolist(), y.tolist(), strict=True)]
    assert_same(tk.fuse(branching)(x, y), np.array(want, dtype))


def test_broadcasts_layouts_out_and_where(threads, rng):
    def formula(a, b, c):
        return (a - b) / c

    fused = tk.fuse(formula)
    for _ in range(60):
        shape = random_shape(rng, 100_000)
        args = [relaid(rng, values(rng, "f4", broadcastable(rng, shape))) for _ in "abc"]
        assert_same(fused(*args), formula(*args))
        out, mask = np.zeros(shape), np.asarray(rng.random(shape) < 0.5)
        assert fused(*args, out, where=mask) is out
        assert_same(out, np.where(mask, formula(*args), 0).astype("f8"))


def test_python_numbers_stay_weak():
    x, mix = np.float16([1, 2, 3]), tk.fuse(lambda x, t, n=2: x * (1 - t) + n)
    assert_same(mix(x, 0.1), (x.astype("f4") * (1 - np.float32(0.1)) + 2).astype("f2"))
    assert_same(mix(x, True, 1), np.float16([1, 1, 1]))
    assert_same(mix(np.int8([100]), 3, 1), np.int8([57]))
    assert_same(mix(np.int8([100]), 0.5), np.float64([52]))
    assert_same(mix(x, 0.5, dtype="f8"), np.float64([2.5, 3, 3.5]))
    assert_same(tk.fuse(lambda x, n: x * (n & 3))(x, 6), x * 2)
    assert_same(tk.fuse(lambda x, n: x < n)(np.uint8([255]), 256), np.array([True]))
    assert_same(tk.fuse(lambda a, b: a // b)(1, 0), np.int64(0))
    for call in (
        lambda: mix(np.int8([1]), 0, 300),
        lambda: tk.fuse(lambda x: x + SCALE * 100)(np.int8([1])),
    ):
        with pytest.raises(OverflowError, match=r"300.*int8"):
            call()


def test_eight_operands(rng):
    def formula(a, b, c, d, e, f, g, h):
        return a * b + c * d - e * f + g * h

    args = [*rng.random((5, 40, 50), "f4"), 0.5, rng.random((40, 1), "f4"), 3]
    assert_same(tk.fuse(formula)(*args), formula(*args))


def test_ops_and_other_fused_functions(rng):
    x, y = values(rng, "f2", 999), values(rng, "f2", 999)
    inner = tk.fuse(lambda x, y=2: tk.copysign(tk.fma(x, y, 1), y))
    wide = x.astype("f4")
    assert_same(
        tk.fuse(lambda x: inner(x) - inner(x, -1))(x),
        (abs(wide * 2 + 1) + abs(1 - wide)).astype("f2"),
    )
    assert_same(tk.fuse(lambda x, y: tk.nextafter(x, y))(x, y), tk.nextafter(x, y))
    assert_same(
        tk.fuse(lambda x: tk.astype(x * 99, "i1", saturate=True))(x),
        tk.astype(wide * 99, "i1", saturate=True),
    )
    assert_same(
        tk.fuse(lambda x: tk.pow(x, 1.5, precision="fast"))(x), tk.power(x, 1.5, precision="fast")
    )


def test_a_negative_integer_exponent_is_refused_where_it_is_reached():
    x, out = np.arange(-1, 999), np.zeros(1000, "i8")
    with pytest.raises(ValueError, match="negative integer powers"):
        tk.fuse(lambda x: 2 ** (x - x // 2 * 3))(x, out)
    assert not out.any()
    assert tk.fuse(lambda x: 2**x if x >= 0 else 0)(x)[:4].tolist() == [0, 1, 2, 4]
    assert tk.fuse(lambda x: 2**x)(x, out, where=x >= 0)[:4].tolist() == [0, 1, 2, 4]


def of_math(name):
    function = getattr(math, name)
    return tk.fuse(lambda x: function(x))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("name", ["sqrt", "floor", "ceil", "trunc", "isnan", "isinf", "isfinite"])
def test_exact_math(name, dtype, rng):
    x = values(rng, dtype, 5000)
    keeps_integers = dtype == "int32" and name in ("floor", "ceil", "trunc")
    assert_same(of_math(name)(x), x if keeps_integers else getattr(np, name)(x))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["exp", "log", "log1p", "tanh", "erf"])
def test_inexact_math(name, dtype, rng, request):
    count = 50_000 if request.config.getoption("full") else 2000
    x = np.concatenate(
        [rng.uniform(-1.1, 2.1, count), rng.uniform(-7, 7, count), rng.uniform(-800, 800, 999)]
    )
    x = np.concatenate([x.astype(dtype), random_bits(rng, dtype, count)])
    x = x[np.isfinite(x) & (x > {"log": 0, "log1p": -1}.get(name, -np.inf))]
    x = x if name.startswith("log") else x[abs(x) < 1000]
    errors = accuracy.ulp_errors(
        of_math(name)(x), [[getattr(mp, name)(each)] for each in x.tolist()]
    )
    assert errors.max() <= 2, x[errors.argmax()]
    x = specials(dtype)
    want = np.vectorize(math.erf)(x).astype(dtype) if name == "erf" else getattr(np, name)(x)
    is_special = ~np.isfinite(want) | (want == 0) | ~np.isfinite(x)
    assert_same(of_math(name)(x)[is_special], want[is_special])


def test_captured_values_never_go_stale(monkeypatch):
    def scaled(offset):
        return tk.fuse(lambda x: x * SCALE + offset)

    before, x = scaled(1), np.int32([1])
    monkeypatch.setitem(globals(), "SCALE", 10)
    assert [each(x).tolist() for each in (before, scaled(1), scaled(2), scaled(2.5))] == [
        [4],
        [11],
        [12],
        [12.5],
    ]
    for zero in ("0.0", "-0.0"):  # as at a prompt: there is no source, and the cache is shared
        assert run_python(f"print(tk.fuse(lambda x: x * {zero})(1.0))").stdout == f"{zero}\n"


def test_it_is_an_op_like_the_others():
    x, double = np.ones((4, 3), "f4"), tk.fuse(lambda x: 2 * x)
    assert_same(pickle.loads(pickle.dumps(double))(x), 2 * x)
    assert_same(tk.specialize(double, x)(x), 2 * x)
    assert len(tk.explain(double, x).steps) == 1
    for call, message in [
        (lambda: double(), "takes 1 operands"),
        (lambda: double(x * 1j), "complex64 is not supported"),
        (lambda: double(x, out=np.ones((4, 3), "i4")), "out of dtype int32"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()


@pytest.mark.parametrize(
    ("body", "what"),
    {
        "for _ in (1, 2): x += 1": "a loop",
        "while x > 0: x -= 1": "a loop",
        "x = math.gamma(x)": "a call of 'gamma'",
        "x = math.remainder(x, 2)": "a call of 'remainder'",
        "x = np.sort(x)": "a call of 'sort'",
        "x = tk.argmax(x)": "a call of 'argmax'",
        "x = math.log(x, 2)": "a call of 'log' with these arguments",
        "x = tk.add(x, 1, out=x)": "out= or where= of 'add'",
        "x = x[0]": "indexing",
        "x = x.real": "the attribute 'real'",
        "x = x @ x": "the operator @",
        "x = x + table": "type ndarray",
        "x = x + 1j": "type complex",
        "x = x + absent": "the name 'absent'",
        "x = [x]": "a list",
        "return x, (x, x)": "returning a value of type tuple",
        "if x: return": "returning None",
        "if x: raise ValueError": "raise",
        "x = (x and (y := 1)) + y": "reading 'y'",
    }.items(),
)
def test_unsupported_constructs(body, what):
    names = {"math": math, "np": np, "tk": tk, "table": np.ones(3)}
    exec(f"def f(x):\n    x = x + 1\n    {body}\n    return x", names)
    with pytest.raises(TypeError, match=f"{what}.* in f at line 3") as caught:
        tk.fuse(names["f"])
    assert len(str(caught.value)) < 250


@pytest.mark.parametrize("function", [lambda: 1, lambda *x: 1, lambda x, **y: 1, abs, tk.add, 3])
def test_unsupported_functions(function):
    with pytest.raises(TypeError, match="fuse: "):
        tk.fuse(function)


def test_the_constants_that_newer_pythons_keep_in_a_table():
    fused = tk.fuse(lambda v: (v * -1, True if v > 1 else False))  # noqa: SIM210
    assert [each.tolist() for each in fused(np.int8([1, 2]))] == [[-1, -2], [False, True]]
