"""The forms for many rows, at the edges of their tiles."""

import numpy as np
import pytest
from guard_pages import guarded
from product_cases import check_layouts
from support import assert_same, on_x86, run_python, slow_but_for

import tilekern as tk


@pytest.mark.parametrize("dtype", slow_but_for("float32", "float64", "float16", "int32"))
@pytest.mark.usefixtures("threads")
def test_no_layout_changes_a_bit(dtype, rng):
    check_layouts(rng, dtype)


@pytest.mark.parametrize("depth", [33, 34, 35, 66, 67, 610])
def test_one_row_by_a_matrix_that_lies_across(depth, rng):
    x, w = rng.standard_normal(depth, "f4"), rng.standard_normal((depth, 4200 + depth), "f4")
    assert_same(tk.matmul(x, guarded(w, True)), tk.matmul(x, np.asfortranarray(w)))


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_small_matrices_have_the_bits_of_their_single_rows(dtype, rng):
    for depth in range(15, 35):
        rows, cols = rng.integers(2, 34, 2)
        x = (rng.standard_normal((3, rows, depth)) * 99).astype(dtype)
        w = (rng.standard_normal((3, depth, cols)) * 99).astype(dtype)
        by_rows = np.stack([tk.matmul(x[:, [n]], w)[:, 0] for n in range(rows)], 1)
        assert np.allclose(by_rows, x @ w, atol=0.1)
        assert_same(tk.matmul(guarded(x, True), guarded(w, True)), by_rows)
        assert_same(tk.matmul(x, guarded(w.mT.copy(), True).mT), by_rows)
        assert_same(tk.matmul(x[0], w[0]), by_rows[0])


def test_what_follows_a_row_is_not_multiplied(rng):
    """Rows are read in place only if they need no zeros after them."""
    x, w = np.full((2, 300, 64), np.nan, "f4")
    x[:, :40], w[:, :40] = rng.integers(-3, 4, (2, 300, 40))
    assert np.array_equal(tk.matmul(x[:, :40], w[:, :40].T), x[:, :40] @ w[:, :40].T)


@on_x86
@pytest.mark.slow
@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
def test_the_register_tiles_of_every_cpu(vector_bytes, tmp_path):
    """LLVM splits or narrows the vectors, so one CPU can run what is laid out for another."""
    script = f"""
    from product_cases import check_layouts
    from tilekern._kernels.products.kernels import Multiplier

    source = Multiplier.source
    Multiplier.source = lambda self, cpu: source(self, cpu._replace(vector_bytes={vector_bytes}))
    for dtype in "f4", "f8":
        check_layouts(np.random.default_rng(0), dtype)
    """
    run_python(script, TILEKERN_CACHE_DIR=tmp_path)
