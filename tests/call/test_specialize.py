"""Functions that accept only one set of dtypes, extents and strides."""

import inspect
import pickle

import numpy as np
import pytest
from support import assert_same, broadcastable, random_shape, relaid, values

import tilekern as tk


@pytest.mark.slow
def test_it_gives_the_general_results(threads, rng):
    for _ in range(12):
        shape = random_shape(rng, rng.choice([200, 200_000]))
        a, b = (relaid(rng, values(rng, "f4", each)) for each in (shape, broadcastable(rng, shape)))
        assert_same(tk.specialize(tk.subtract, a, b)(a, b), np.subtract(a, b))
        assert_same(tk.specialize("argmax", a, axis=-1)(a, axis=-1), np.argmax(a, -1))


def test_values_and_addresses_stay_free():
    x = np.arange(40.0)
    power = tk.specialize(tk.power, x[:30], 2.0, out=x[:30])
    assert_same(x, np.arange(40.0))
    assert inspect.signature(power) == inspect.signature(tk.power)
    assert_same(power(x[10:], 2), x[10:] ** 2)
    want = x[:30] ** 3
    assert_same(power(x[:30], 3.0, out=x[1:31]), want)


@pytest.mark.parametrize(
    ("args", "kwargs"),
    [
        ((np.ones((4, 3)), np.ones(3, "f4")), {}),
        ((np.ones((5, 3)), np.ones(3)), {}),
        ((np.ones((3, 4)).T, np.ones(3)), {}),
        ((np.ones((4, 3)), 1.0), {}),
        ((np.ones((4, 3)), np.ones(3)), {"out": np.ones((4, 6))[:, ::2]}),
        ((np.ones((4, 3)), np.ones(3)), {"dtype": "f4"}),
    ],
)
def test_any_other_geometry_is_refused(args, kwargs):
    add = tk.specialize(tk.add, np.ones((4, 3)), np.ones(3), out=np.ones((4, 3)))
    tk.add(*args, **kwargs)
    with pytest.raises(ValueError, match=r"add: .*specialized for \[float64 \(4, 3\)"):
        add(*args, **kwargs)


@pytest.mark.parametrize("op", [tk.subtract, tk.fuse(lambda a, b: a - b)], ids=["public", "fused"])
def test_it_pickles(op):
    x = np.float32([1, 2, 4])
    function = pickle.loads(pickle.dumps(tk.specialize(op, x, 1)))
    assert_same(function(x, 2), x - 2)
    with pytest.raises(ValueError, match="specialized for"):
        function(x[:2], 2)


def test_a_reduction_of_no_elements_is_specialized_for_its_own_shape():
    empty = np.ones((0, 3))
    assert_same(tk.specialize(tk.sum, empty, axis=0)(empty, axis=0), np.zeros(3))


def test_a_function_of_several_ops_is_refused_as_such():
    with pytest.raises(TypeError, match="median is made of several ops"):
        tk.specialize(tk.median, np.ones(3))
