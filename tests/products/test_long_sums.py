"""Products whose sums are so long that they are added in rounds."""

import numpy as np
import pytest
from support import assert_same, on_posix, run_python, slow_but_for

import tilekern as tk


def by_chunks(x, w, chunk):
    """Add in the documented order, from products that are too short for rounds."""
    total = 0
    for first in range(0, x.shape[1], chunk):
        total = total + tk.matmul(x[:, first : first + chunk], w[:, first : first + chunk].T)
    return total


@pytest.mark.parametrize("dtype", slow_but_for("float32", "float64", "int32"))
@pytest.mark.parametrize(
    ("rows", "cols", "depth"), [(150, 200, 9300), (4, 512, 37_000), (1, 500, 56_001)]
)
@pytest.mark.usefixtures("threads")
def test_rounds_change_no_bit(dtype, rows, cols, depth, rng):
    x, w = ((rng.random((n, depth), "f4") * 99).astype(dtype) for n in (rows, cols))
    want = by_chunks(x, w, 256 if dtype == "float64" else 576)
    for each in w.T, w.T.copy():
        assert_same(tk.matmul(x, each), want)
        out = np.empty((rows, 2 * cols), dtype)[:, ::2]
        assert_same(tk.matmul(x, each, out).copy(), want)


@pytest.mark.usefixtures("threads")
def test_rounds_of_results_that_share_no_factor(rng):
    x = rng.random((300, 65_000), "f4")
    want = sum(tk.vecdot(n, n) for n in np.split(x, range(576, x.shape[1], 576), axis=1))
    for each in x, np.asfortranarray(x):
        assert_same(tk.vecdot(each, each), want)


@pytest.mark.slow
@pytest.mark.usefixtures("threads")
def test_what_follows_a_product_runs_once(rng):
    def update(total, x, q):
        total += x @ q.T

    x, w = (rng.standard_normal((n, 10_000), "f4") for n in (150, 600))
    q, total = tk.quantize(w, "mxfp4"), np.ones((150, 600), "f4")
    tk.jit(update)(total, x, q)
    assert_same(total, by_chunks(x, tk.dequantize(q), 576) + 1)
    got, real = tk.matmul(x + 2j * x, (w + 0j).T), by_chunks(x, w, 576)
    assert_same(got, real + 2j * real)


@on_posix
@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_ends_an_endless_sum(threads):
    run_python(
        """
        import faulthandler, signal
        faulthandler.dump_traceback_later(120, exit=True)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        def ones(rows, depth):
            return np.broadcast_to(np.ones((rows, 1), "f4"), (rows, depth))
        def inner(x, w):
            return tk.matmul(x, w.T)
        for call, rows, cols in (inner, 200, 200), (inner, 1, 1), (tk.vecdot, 99, 99):
            assert (call(ones(rows, 10**4), ones(cols, 10**4)) == 10**4).all()
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            try:
                call(ones(rows, 2**48), ones(cols, 2**48))
            except KeyboardInterrupt:
                continue
            raise SystemExit("not interrupted")
        """,
        TILEKERN_NUM_THREADS=threads,
    )
