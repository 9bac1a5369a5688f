"""Functions that a compiled loop calls as they are, and loops that are better left to groups."""

import jit_harness
import numpy as np
import pytest
from loop_outcomes import compiled
from support import run_python

import tilekern as tk


@pytest.fixture(autouse=True)
def _every_loop():
    with jit_harness.every_loop(), jit_harness.never_left_to_python():
        yield


def loop_of(body, **names):
    names["np"] = np
    exec(f"def f(x, m):\n t = 0.0\n for i in range(len(x)):\n  {body}\n return t", names)
    return names["f"]


@pytest.fixture
def arrays(rng):
    return rng.normal(size=(30, 12)), rng.normal(size=(12, 12)) + 9 * np.eye(12)


@pytest.mark.parametrize(
    "body",
    [
        "t += np.polyfit(m[0], x[i], 2)[1]",
        "t += np.linalg.lstsq(m[:, :3], x[i])[0][2] + np.linalg.cond(m + x[i])",
        "t += np.delete(x[i], i % 12)[3] + np.insert(x[i], 2, t)[2] + np.resize(x[i], 20)[15]",
        "t += np.vander(x[i], 3)[4, 0] + np.lexsort((x[i], m[0]))[0]",
        "t += np.dot(x[i, 1:], range(i, i + 11))",
    ],
)
def test_numpys(body, arrays):
    compiled(loop_of(body), *arrays)


@pytest.mark.parametrize(
    "body",
    ["t += linalg.solve(m, x[i])[0] * linalg.det(m + x[i])", "t += fftpack.dct(x[i])[3]"],
)
def test_scipys(body, arrays):
    names = {name: pytest.importorskip(f"scipy.{name}") for name in ("linalg", "fftpack")}
    compiled(loop_of(body, **names), *arrays)


@pytest.mark.parametrize("options", ["overwrite_x=True", "2, None, -1, None, True"])
def test_a_call_that_may_overwrite_its_argument(options, arrays):
    fftpack = pytest.importorskip("scipy.fftpack")
    function, (x, m) = loop_of(f"t += fftpack.dct(x[i], {options})[3]", fftpack=fftpack), arrays
    ours, theirs = x.copy(), x.copy()
    assert tk.jit(function)(ours, m) == function(theirs, m)
    assert np.array_equal(ours, theirs)
    assert not np.array_equal(ours, x)
    assert not tk.explain(tk.jit(function), x, m).loops[0].is_compiled


def test_a_trial_prints_nothing():
    """LAPACK writes to the C library's buffer, which only the end of a process flushes."""
    source = """
        import numpy as np, tilekern as tk

        @tk.jit
        def slopes(x, y):
            total = 0.0
            for i in range(len(x)):
                total += np.polyfit(x[i], y[i], 1)[0]
            return total

        x = np.tile(np.arange(6), (300, 1))
        assert tk.explain(slopes, x, x * 2.0).loops[0].is_compiled
        print(round(slopes(x, x * 2.0)))
    """
    done = run_python(source)
    assert (done.stdout.strip(), done.stderr) == ("600", "")


@pytest.mark.parametrize(("side", "is_compiled"), [(60, True), (120, False)])
@pytest.mark.parametrize("step", ["np.roll(u, i, 0)", "np.concatenate([u[1:], u[:1]])"])
def test_groups_do_large_joins(step, side, is_compiled):
    names = {"np": np}
    exec(f"def f(u, n):\n for i in range(n):\n  u = {step} * 0.5\n return u", names)
    (loop,) = tk.explain(tk.jit(names["f"]), np.ones((side, side)), 50).loops
    assert loop.is_compiled == is_compiled
