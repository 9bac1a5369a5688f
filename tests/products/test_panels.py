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
