"""Random numbers and small systems in compiled loops: the plain loop's numbers, and its state afterwards."""

import random
import threading

import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike
from loop_outcomes import compiled

import tilekern as tk

OF_BOTH = """
    random(); random(3); uniform(); uniform(-i, 2.5, size=(2, 2)); normal(); normal(i, 0.5); normal(0, 2, 3);
    normal(size=9); standard_normal(); exponential(i + 0.5); exponential(size=2); poisson(i); poisson(3.5, 4);
    binomial(i, 0.3); binomial(99, 0.5, 2); choice(7); choice(p); choice(4, p=p); choice(p, 2); gamma(2.0);
    normal(p, 1.0)
"""
CALLS = {
    np.random.default_rng: OF_BOTH
    + "; integers(1); integers(i, 2**40); integers(9, size=3); random(dtype='f4')",
    np.random.RandomState: OF_BOTH
    + "; randint(1); randint(-i, 2**40); randint(0, 9, 3); rand(2); randn(); randn(3)",
    random.Random: "random(); uniform(i, 9); gauss(0, 2); randint(1, 6); randrange(i + 1); expovariate(2.0)",
}


@pytest.fixture(autouse=True)
def _every_loop():
    with jit_harness.every_loop(), jit_harness.never_left_to_python():
        yield


def drawing(body):
    names = {}
    exec(f"def f(g, p):\n out = []\n for i in range(40):\n  {body}\n return out", names)
    return names["f"]


def state_of(generator):
    if isinstance(generator, np.random.Generator):
        return repr(generator.bit_generator.state)
    state = generator.getstate() if isinstance(generator, random.Random) else generator.get_state()
    return [*map(tuple, state[1:2])], state[2:]


def check(function, make, entries=1):
    ours, theirs, p = make(3), make(3), np.array([0.1, 0.2, 0.3, 0.4])
    with jit_harness.counting_loops() as loops:
        assert_alike(tk.jit(function)(ours, p), function(theirs, p), is_bitwise=True)
    assert state_of(ours) == state_of(theirs)
    assert entries in (None, loops.count)


@pytest.mark.parametrize(
    ("make", "call"),
    [(make, call.strip()) for make, calls in CALLS.items() for call in calls.split(";")],
)
def test_the_stream_and_the_state(make, call):
    check(drawing(f"out.append(g.{call}); out.append(g.random())"), make)


def test_the_modules_own_generators():
    def walk(n):
        np.random.seed(1)  # noqa: NPY002
        random.seed(2)
        x = 0
        for _ in range(n):
            x += np.random.normal() + np.random.randint(5) + random.random() + random.randint(0, 3)  # noqa: NPY002
        return x, np.random.rand(), random.random()  # noqa: NPY002

    compiled(walk, 101)


@pytest.mark.parametrize("call", ["integers(2**62)", "choice(2**62)"])
def test_a_draw_is_not_repeated_when_python_takes_over(call):
    check(drawing(f"out.append(int(g.{call}) * 2 ** (i % 5))"), np.random.default_rng, None)


def test_a_bad_parameter_draws_nothing():
    generators = np.random.default_rng(0), np.random.default_rng(0)
    for wrap, generator in zip((tk.jit, lambda f: f), generators, strict=True):
        with pytest.raises(ValueError, match="scale < 0"):
            wrap(drawing("out.append(g.normal(0, 20 - i))"))(generator, None)
    assert state_of(generators[0]) == state_of(generators[1])


def test_a_loop_waits_for_the_generators_lock():
    generator, function, found = (
        np.random.default_rng(0),
        tk.jit(drawing("out.append(g.random())")),
        [],
    )
    function(np.random.default_rng(0), None)
    thread = threading.Thread(target=lambda: found.extend(function(generator, None)))
    with generator.bit_generator.lock:
        before = generator.bit_generator.state
        thread.start()
        thread.join(0.2)
        assert generator.bit_generator.state == before
    thread.join()
    assert found == np.random.default_rng(0).random(40).tolist()


@pytest.mark.parametrize("dtype", ["f8", "f4", "c16", "i8"])
@pytest.mark.parametrize(
    "call",
    ["inv(a)", "det(a)", "solve(a, a[0])", "solve(a.T, a[:, :2] + 1)", "cholesky(a @ a.T.conj())"],
)
def test_small_systems(call, dtype, rng):
    names = {"np": np}
    exec(f"def f(m):\n out = []\n for a in m:\n  out.append(np.linalg.{call})\n return out", names)
    compiled(names["f"], (rng.normal(size=(30, 3, 3)) * 9 + 40 * np.eye(3)).astype(dtype))


def test_a_singular_matrix_raises_in_its_own_round():
    def inverted(m, out):
        for i in range(len(m)):
            sign, size = np.linalg.slogdet(m[i])
            out[i] = np.linalg.inv(m[i]) * sign + size + np.linalg.slogdet(m[i]).sign

    m = np.arange(40.0).reshape(10, 2, 2)
    m[6] = 1
    error, (_, out) = compiled(inverted, m, np.zeros_like(m))
    assert "Singular" in error
    assert out[5].all()
    assert not out[6].any()
