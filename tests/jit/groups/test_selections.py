"""Selections by masks and indices: compacted where little is selected, and fused where much is."""

from unittest import mock

import jit_harness
import numpy as np
import pytest
from jit_checks import check
from support import peak_bytes

import tilekern as tk
from tilekern._analysis import selecting


def ops_of(function, *args):
    return [group.ops for group in tk.explain(tk.jit(function), *args).groups]


def updated(x, mask):
    x[mask] = x[mask] * 2 + 1


def cleared(x, mask):
    x[mask] = 1.5
    x[~mask, ...] = x[0].copy() if x.ndim > mask.ndim else 3


@pytest.mark.parametrize("share", [0, 0.001, 0.3, 0.99, 1])
@pytest.mark.parametrize(
    ("dtype", "shape", "axes"),
    [
        ("u1", (70_001,), 1),
        ("f2", (300, 301), 2),
        ("f4", (9001, 3), 1),
        ("f8", (300_001,), 1),
        ("c16", (5000, 9), 1),
    ],
)
def test_any_share_of_any_width(dtype, shape, axes, share, threads, rng):
    x, mask = (rng.random(shape) * 100).astype(dtype), rng.random(shape[:axes]) < share
    check(lambda x, mask: (x[mask], x[::-1][mask], np.nonzero(mask), np.argwhere(mask)), x, mask)
    check(updated, x, mask)
    check(cleared, x, mask)


def test_any_step_on_a_selection_is_no_break(rng):
    check(
        lambda x: (x[x > 0].max(), x[x > 1][0], np.concatenate([x[x > 2], x])),
        rng.normal(size=9000),
    )


def test_any_byte_of_a_mask_selects():
    mask = np.tile(np.uint8([0, 2, 128, 1]), 2000).view(bool)
    check(lambda mask: (np.flatnonzero(mask), np.arange(8000)[mask]), mask)


def test_fortran_order_is_selected_in_c_order(rng):
    check(lambda x: (x[x > 1], np.where(x > 1)), np.asfortranarray(rng.normal(size=(90, 80))))


def test_math_costs_in_proportion_to_what_is_selected(rng):
    def corrected(x, mask):
        x[mask] = np.tanh(x[mask])

    x = rng.random(100_000)
    assert ops_of(corrected, x, x > 0.99) == [("compact",), ("tanh",), ("scatter",)]
    assert len(ops_of(corrected, x, x > 0.01)) == 1
    assert ops_of(lambda x: x[x > 0.5].mean(), x) == [("greater", "astype", "mean")]


def test_a_few_rows_take_little_memory():
    x, rows = np.ones((4000, 500)), np.arange(4000) % 200 == 0
    jitted = tk.jit(lambda: x[rows] - 1)
    jitted()
    assert peak_bytes(jitted) < x.nbytes / 20


def test_a_new_count_is_traced_once(rng):
    x, jitted = rng.random(50_000), tk.jit(lambda x, least: np.sqrt(x[x > least]))
    for least in 0.5, 0.6:
        jitted(x, least)
    with jit_harness.counting_traces() as traces:
        for least in 0.1, 0.7, 0.8:
            np.testing.assert_array_equal(jitted(x, least), np.sqrt(x[x > least]))
    assert traces.count == 0


def test_values_of_the_wrong_length_are_numpys_error():
    def filled(x, mask, values):
        x[mask] = values

    x = np.zeros(9000)
    with pytest.raises(ValueError, match="cannot assign 2 input values to the 90 output"):
        tk.jit(filled)(x, np.arange(9000) % 100 == 0, np.ones(2))
    assert not x.any()


@pytest.mark.parametrize("count", [3, 5000])
def test_rows_are_copied_whole(count, threads, rng):
    table, ids = rng.normal(size=(700, 33)), rng.integers(-700, 700, (count, 2))
    check(lambda table, ids: (table[ids], table[::2][ids // 2, :], table.take(ids, 0)), table, ids)
    for wrong in 700, -701:
        ids[-1, -1] = wrong
        with pytest.raises(IndexError, match=f"index {wrong} is out of bounds"):
            tk.jit(lambda table, ids: table[ids])(table, ids)


def test_an_assignment_through_indices_is_no_break(rng):
    def scattered(x, at, values):
        x[at] = values * 2
        x[at] += 1

    check(scattered, np.zeros(500), rng.integers(0, 500, 900), rng.normal(size=900))


@pytest.mark.parametrize("share", [0.3, 0.995])
def test_a_long_mask_is_read_and_written_on_kernels(share, rng):
    """At the larger share, most blocks of the mask are selected whole."""
    x, mask = rng.random(300_001), rng.random(300_001) < share
    wanted, values = x.copy(), -x[mask]
    wanted[mask] = values

    def replaced(x, mask, values):
        old = x[mask]
        x[mask] = values
        return old

    with mock.patch.object(selecting, "run_tasks", wraps=selecting.run_tasks) as started:
        assert np.array_equal(tk.jit(replaced)(x, mask, values), -values)
    assert np.array_equal(x, wanted)
    assert {"compact_8", "expand_8"} <= {call.args[0].name for call in started.call_args_list}
