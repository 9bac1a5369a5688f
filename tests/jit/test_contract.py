"""`jit` does what the plain function does. Each is called several times: traced, and then from its tape."""

import functools
import pickle
import sys
import threading
import traceback
import types
import warnings
from collections import namedtuple

import numpy as np
import pytest
from jit_checks import check
from support import assert_same, peak_bytes

import tilekern as tk
from tilekern._bytecode import routines
from tilekern._tools.bench import programs

K, LOG = 2, []
Pair = namedtuple("Pair", "first second")


@pytest.fixture
def x(rng):
    return rng.normal(size=(300, 40))


def test_what_changed_since_the_last_call(x, monkeypatch):
    holder, cell = types.SimpleNamespace(w=x + 1, n=[2.0]), 1

    def helper(v, by=1):
        return v + by

    function = lambda v, k: helper(v) * K * holder.w + holder.n[0] * cell + (1 - k)  # noqa: E731
    jitted = tk.jit(function, strict=True)
    for change in [
        lambda: None,
        lambda: monkeypatch.setitem(globals(), "K", 2.5),
        lambda: setattr(holder, "w", x * 2),
        lambda: holder.w.fill(3),
        lambda: holder.n.insert(0, 4.0),
        lambda: setattr(helper, "__defaults__", (5,)),
        lambda: setattr(helper, "__code__", (lambda v, by: v - by).__code__),
    ]:
        change()
        for k in (0.1, 0.2, 1, True):
            cell += k == 1
            assert_same(jitted(x, k), function(x, k))


def test_aliasing_and_the_order_of_writes():
    def scaled(a, b):
        a += 10
        return a * b

    jitted = tk.jit(scaled, strict=True)
    for _ in range(3):
        z = np.array([1, 2, 3])
        assert jitted(z[:2].copy(), z[1:].copy()).tolist() == [22, 36]
        assert (jitted(z[:2], z[1:]).tolist(), z.tolist()) == ([132, 36], [11, 12, 3])

    def shifted(v):
        v[...] = v[::-1] * 2 + v
        v[1:] = v[:-1] + 1

    check(shifted, np.arange(99_999))


def test_results_are_new_or_views_as_they_would_be(x):
    jitted = tk.jit(lambda v: (v * 1.0, v, v[1:], (t := v + 1), t.T, t), strict=True)
    for _ in range(3):
        new, same, view, t, turned, again = jitted(x)
        assert (same is x, view.base is x, turned.base is t, again is t) == (True,) * 4
        assert new.flags.owndata


@pytest.mark.parametrize("dtype", ["f4", "i4", "c8"])
def test_what_numpy_may_return_as_it_is(dtype):
    def same(v):
        return v.conj() is v, v.real.round() is v, np.round(v.real, 1) is v, v.real is v

    check(same, np.ones(9, dtype))


def test_no_algebra_and_numpys_dtypes():
    for k in (1, 1.0, True):
        check(lambda v, k: v + k, np.array([True, False]), k)
    check(lambda v: np.log(np.exp(v)), np.float32([100, -200]))
    check(lambda z: 1 / (z + 0.0), np.array([-0.0]))
    check(lambda v: v.astype("f2").astype("f4") - v, np.float32([2049]))
    check(lambda a, b: a * a - b * b, np.float32([4097]), np.float32([4097]))
    for dtype in ("f4", "bfloat16", "i1"):
        check(
            lambda v: (v**2, v**0.5, v**2 * 3 + 1),
            np.array([-np.inf, -0.0, 9]).astype(dtype),
            slack=1e-3 * (dtype == "i1"),
        )
    half = np.float16([300])
    assert tk.jit(lambda v: v * v / 300, wide=True)(half) == 300


def test_nothing_else_sees_a_stand_in(x):
    def function(v):
        LOG.append(v * 2)
        own = [v + 1, (v + 2,)]
        LOG.append(own)
        own.append(v + 3)
        t = v + 4
        LOG.append(lambda: t)
        LOG.append([*map(type, (each for each in (v + 5, v.sum())))])
        return Pair(isinstance(v + 6, np.ndarray), {"t": t})

    for _ in range(3):
        LOG.clear()
        is_array, named = tk.jit(function)(x)
        found = [LOG[0], LOG[1][0], LOG[1][1][0], LOG[1][2], LOG[2](), named["t"]]
        assert {*map(type, found)} == {np.ndarray}
        assert (is_array, LOG[3]) == (True, [np.ndarray, np.float64])


def test_other_arrays_are_passed_on(x):
    jitted = tk.jit(lambda v: (v * 2).sum())
    masked = np.ma.masked_less(x, 0)
    assert [jitted(x), jitted(masked)] == pytest.approx([(x * 2).sum(), (masked * 2).sum()])


def test_an_error_comes_after_the_writes_before_it_and_shows_its_line():
    def function(v, table, indices):
        v += 1
        found = table[indices] ** indices
        v += 1
        return found

    jitted = tk.jit(function)
    for indices, error in ([1], None), ([1], None), ([7], IndexError), ([-1], ValueError):
        v = np.zeros(9)
        if error is None:
            assert (jitted(v, np.arange(3), np.array(indices)), v[0]) == (1, 2)
            continue
        with pytest.raises(error) as raised:
            jitted(v, np.arange(3), np.array(indices))
        lines = [each.line for each in traceback.extract_tb(raised.tb)]
        assert (v[0], "found = table[indices] ** indices" in lines) == (1, True)


def test_floating_point_states():
    jitted, zero = tk.jit(lambda v: 1 / v), np.zeros(3)
    with np.errstate(all="warn"), warnings.catch_warnings(action="error"):
        assert all(np.isinf(jitted(zero)).all() for _ in range(12))
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        jitted(zero)

    def inner(v, mode):
        with np.errstate(divide=mode):
            return 1 / v + 1

    check(inner, zero, "ignore", groups=1)
    with pytest.raises(FloatingPointError):
        tk.jit(inner)(zero, "raise")


class Base:
    scale = 3

    def forward(self, v):
        return v * self.scale


class Layer(Base):
    def __init__(self):
        self.weights = {"w": np.arange(40.0)}

    @property
    def weight(self):
        return self.weights["w"]

    @staticmethod
    def shifted(v, *others, by=1.0, **named):
        return sum(others, v) + by + named["more"]

    def forward(self, v):
        rows = [each * n for n, each in enumerate([v, v + self.weight])]
        return self.shifted(super().forward(np.asarray(v)), *rows, **{"more": 2})

    __call__ = forward
    jitted = tk.jit(forward, strict=True)


def test_methods_helpers_and_containers_fuse(x):
    check(lambda layer, v: layer(v), Layer(), x, groups=1)
    assert_same(Layer().jitted(x), Layer().forward(x))
    assert len(tk.explain(Layer().jitted, x).groups) == 1


def test_pythons_own_statements(x):
    def function(v, n):
        total, seen = 0, []
        while n := n - 1:
            if n % 2 and not n > 5 or n is None:  # noqa: RUF021
                continue
            total = total + v * n
        else:
            first, *rest = v[:3]
        for key, value in {"a": first, "b": rest[-1]}.items():
            try:
                try:
                    seen.append(f"{key!r:>4}{value.shape}" + {"a": ""}[key])
                finally:
                    v[0] += 1
            except KeyError as error:
                seen.append(repr(sys.exception()) == repr(error))
        del n
        from math import pi

        return total * pi, seen, {k: 1 for k in "ab"} == dict(a=1, b=1)  # noqa: C408, C420

    check(function, x, 9, strict=False)


def layer_norm(v, gain):
    return (v - v.mean(-1, keepdims=True)) / np.sqrt(v.var(-1, keepdims=True) + 1e-5) * gain


def softmax(v):
    e = np.exp(v - v.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def assembled(v):
    out = np.zeros_like(v)
    out[1:-1] = v[2:] - v[:-2]
    out[v > 1] = np.abs(v[v > 1]) + 1
    return out + np.roll(v, 1, 1) + np.pad(v[1:], ((1, 0), (0, 0)))


def step_in_place(w, g, m):
    m *= 0.9
    m += 0.1 * g
    w -= 0.01 * m


@pytest.mark.parametrize(
    "function",
    [
        lambda v: layer_norm(v, v[0]),
        softmax,
        assembled,
        lambda v: (v.mean(1), v.std(1)),
        lambda v: (v + 1, v - 1),
        lambda v: np.linalg.norm(v[:, None, :3] - v[None, :, :3], axis=-1).argmax(1),
        lambda v: tk.sigmoid((v * 2).reshape(-1)[::2]).sum(),
        lambda v: v[np.arange(5)] * 2,
    ],
)
def test_one_group(function, x):
    check(function, x, groups=1, slack=1e-12)


def test_methods_called_with_stars(x):
    options = {"axis": -1}
    check(lambda v: (v + 1).reshape(*v.shape[:1], 4, -1).max(**options), x, groups=1)
    check(lambda v: np.zeros(*v.T[:1].shape[1:]) + (lambda f: f(*[1]))(v.max), x, strict=False)


def test_split(x):
    def gated(v):
        parts = np.split(v + 1, 2, axis=-1)
        return parts[0] * np.flipud(parts[1])

    check(gated, x, groups=1)
    check(lambda v: np.split(v * 2, [3, 1, 999]) + np.split(v, 4, 1), x)


def test_writes_in_place_share_a_group(x):
    check(step_in_place, x, x + 1, x + 2, groups=1)


def test_fused_functions_and_scipy(x):
    special, gate = (
        pytest.importorskip("scipy.special"),
        tk.fuse(lambda a, b: a if a > b else a * b),
    )
    check(
        lambda v: special.softmax(special.expit(gate(v, 0.5)) + special.erf(v), axis=1),
        x,
        groups=1,
        slack=1e-12,
    )


def test_explain_and_strict(x):
    def function(v):
        v += 1
        w = np.real_if_close(v * 2)
        return np.tanh(w @ v.T) if w[0, 0] else w

    before, first = x.copy(), function.__code__.co_firstlineno
    report = tk.explain(tk.jit(function), x)
    assert_same(x, before)
    assert [(each.ops, each.lines) for each in report.groups] == [
        (("add", "multiply"), (first + 1, first + 2)),
        (("tanh",), (first + 3,)),
    ]
    assert [(each.reason, each.line) for each in report.breaks] == [
        ("a call of real_if_close", first + 2),
        ("a matrix product", first + 3),
    ]
    assert report.groups[0].bytes_moved == 3 * x.nbytes
    assert "break  line" in repr(report)
    with pytest.raises(TypeError, match=f"a call of real_if_close, at line {first + 2}"):
        tk.jit(strict=True)(function)(x)
    with pytest.raises(TypeError, match="a branch on the data"):
        tk.jit(lambda v: v if v.sum() > 0 else -v, strict=True)(x)
    check(lambda v: (v + 1) @ v.T * 2, x, slack=1e-12)


def peak_of(function, *args):
    function(*args)
    return peak_bytes(function, *args)


def test_pairs_and_long_loops_take_no_memory(rng):
    def forces(p):
        d = p[None] - p[:, None]
        return (d / ((d * d).sum(-1, keepdims=True) + 1)).sum(1)

    def diffuse(u, steps):
        for _ in range(steps):
            u[1:-1] = (u[2:] + u[:-2]) / 2

    assert peak_of(tk.jit(forces), rng.random((2000, 3))) < 10**6
    jitted, u = tk.jit(diffuse, strict=True), rng.random(70_000)
    assert peak_of(jitted, u, 2000) < 3 * u.nbytes + 10**6
    assert [each.count for each in tk.explain(jitted, u, 2000).groups] == [2000, 2000]


def test_new_lengths_and_numbers_compile_nothing(x):
    from tilekern._runtime import registry

    jitted = tk.jit(lambda v, rate: (v * rate - v.mean()).max(), strict=True)
    for n in (50, 5000):
        jitted(x.ravel()[:n], 0.5)
    count = len(registry._addresses)
    for n in range(60, 400, 3):
        assert jitted(x.ravel()[:n], 1 / n) == pytest.approx(
            (x.ravel()[:n] / n - x.ravel()[:n].mean()).max()
        )
    assert len(registry._addresses) == count


@tk.jit
def decorated(v, by=2):
    """Twice."""
    return v * by


def test_it_is_a_function_like_any_other(x):
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "Twice.")
    for each in decorated, tk.jit(softmax), tk.jit(functools.partial(softmax)):
        assert_same(pickle.loads(pickle.dumps(each))(x), each(x))
    with pytest.raises(TypeError, match="missing"):
        decorated()
    results = {}
    threads = [
        threading.Thread(target=lambda n=n: results.update({n: decorated(x, by=n)}))
        for n in range(8)
    ]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert all((results[n] == x * n).all() for n in range(8))


def test_under_dask_and_xarray(x):
    da, xr = pytest.importorskip("dask.array"), pytest.importorskip("xarray")
    assert_same(da.from_array(x, 100).map_blocks(decorated).compute(), x * 2)
    assert_same(xr.apply_ufunc(decorated, xr.DataArray(x)).data, x * 2)
    assert_same(decorated(xr.DataArray(x)).data, x * 2)


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_programs_from_several_fields(name):
    check(programs.PROGRAMS[name][0], *programs.arguments(name, 5000), slack=1e-9)


def test_on_a_python_whose_bytecode_is_unknown(monkeypatch):
    monkeypatch.setattr(routines, "NEWEST_KNOWN", (3, 0))
    x, jitted = np.arange(10.0**5), tk.jit(lambda v, k=2: np.cos(v) * k)
    for _ in range(3):
        assert_same(jitted(x, k=3), np.cos(x) * 3)
    assert "bytecode is not known" in tk.explain(jitted, x).breaks[0].reason
