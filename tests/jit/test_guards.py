"""A call is repeated from its tape only while all that it depends on is as it was."""

import operator

import numpy as np
import pytest
from jit_outcomes import assert_alike
from support import assert_same

import tilekern as tk


@pytest.fixture
def x(rng):
    return rng.normal(size=(300, 40))


@pytest.mark.parametrize(
    ("change", "kind", "other"),
    [(operator.iadd, list, [1]), (operator.imul, list, 2), (operator.ior, set, {9})],
)
def test_a_container_that_is_changed_in_place(change, kind, other, x):
    jitted = tk.jit(lambda v, items: (change(items, other), v * 2)[1], wide=True)
    for _ in range(3):
        items = kind([1, 2])
        jitted(x, items)
        assert items == change(kind([1, 2]), other)


def test_a_set_that_changes_between_calls(x):
    names = {"a"}
    jitted = tk.jit(lambda v: v * 2 if "b" in names else v * 3, wide=True)
    for factor in 3, 2, 3, 2:
        assert_same(jitted(x), x * factor)
        names ^= {"b"}


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (lambda v, s: np.roll(v, s, 0), np.array),
        (lambda v, s: np.pad(v, s), lambda n: np.array([n, 1])),
        (lambda v, s: np.ones(s) + v[0, 0], lambda n: np.array([n, 1])),
        (lambda v, s: (v + 1).reshape(s), lambda n: np.array([n, -1])),
        (lambda v, s: np.flip(v + 1, (s,)), lambda n: np.array(n % 2)),
        (lambda v, s: v * s.start, lambda n: range(n, n)),
        (lambda v, s: v * s.eps, lambda n: np.finfo(f"f{2**n}")),
    ],
)
def test_options_that_change_between_calls(function, make, x):
    jitted = tk.jit(function, wide=True)
    for n in 1, 1, 2, 3:
        assert_same(jitted(x, make(n)), function(x, make(n)))


def test_each_part_of_an_arrays_layout():
    """The first call of each function sees the whole array, and the second one that differs in one way."""
    x = np.arange(40_000).reshape(200, 200)
    for other in x.T, x[:100], x[:, :100], x[::-1], x.view("u8"), x.view(">i8"), x[None], x[0]:
        for plain in lambda v: v // 7 - 9, lambda v: (v.shape, v.strides, v.dtype):
            jitted = tk.jit(plain)
            jitted(x)
            assert_alike(jitted(other), plain(other), is_bitwise=True)


RESIZED = np


def with_resize(v):
    RESIZED.resize(*((v, 9) if RESIZED is np else (9,)))
    return v * 2


def test_only_a_modules_resize_is_traced(x, monkeypatch):
    jitted = tk.jit(with_resize)
    assert_same(jitted(x), x * 2)
    assert tk.explain(jitted, x).groups
    monkeypatch.setitem(globals(), "RESIZED", np.ones(4))
    try:
        with_resize(x)
    except ValueError:  # On Python 3.14, NumPy 2.5.5 refuses to resize a global.
        with pytest.raises(ValueError, match="cannot resize"):
            jitted(x)
        return
    monkeypatch.setitem(globals(), "RESIZED", np.ones(4))
    assert "may resize" in tk.explain(tk.jit(lambda v: with_resize(v)), x).breaks[0].reason
    monkeypatch.setitem(globals(), "RESIZED", np.ones(4))
    jitted(x)
    assert RESIZED.shape == (9,)
