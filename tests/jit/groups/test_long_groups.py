"""Long groups, short axes and recycled memory: the forms that simulations take."""

import jit_harness
import numpy as np
import pytest
from jit_outcomes import assert_alike
from support import run_command, run_python

import tilekern as tk

SERIES = """
import numpy as np

def series(x, y, weights):
    terms, totals = [x, y], [0.0] * 12
    for row in weights:
        for n, weight in enumerate(row):
            terms.append(terms[-1] * weight - terms[len(terms) // 2] / (n + 2))
            totals[n] = totals[n] + terms[-1]
    y[...] = terms[-1]
    return totals

def arguments(dtype, size, rows=8):
    rng = np.random.default_rng(size)
    return *rng.random((2, size, 2)).astype(dtype)[..., 0], rng.random((rows, 12)).tolist()
"""
exec(SERIES)
series, arguments = globals()["series"], globals()["arguments"]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_hundreds_of_ops_and_numbers_are_one_group_with_numpys_bits(dtype):
    jitted = tk.jit(series, strict=True)
    for size in 70_001, 3000:
        ours, theirs = arguments(dtype, size), arguments(dtype, size)
        assert_alike((jitted(*ours), ours), (series(*theirs), theirs))
    (group,) = tk.explain(jitted, *ours).groups
    assert len(group.ops) >= 4 * 8 * 12
    assert len(group.results) == 13


@pytest.mark.parametrize("way", [jit_harness.on_numpy, jit_harness.checking])
def test_numpy_can_run_a_group_whose_numbers_are_in_a_table(way):
    ours, theirs = arguments(float, 50, 2), arguments(float, 50, 2)
    with way():
        assert_alike(tk.jit(series, strict=True)(*ours), series(*theirs))


def test_a_table_of_numbers_goes_through_a_manifest(tmp_path, monkeypatch):
    call = "import tilekern as tk; args = arguments(float, 999, 2); want = series(*arguments(float, 999, 2))"
    script = f"{SERIES}\n{call}\nassert np.array_equal(tk.jit(series, strict=True)(*args), want)"
    (tmp_path / "script.py").write_text(script)
    run_command("record", "-o", str(tmp_path / "m.toml"), str(tmp_path / "script.py"))
    assert '"entry"' in (tmp_path / "m.toml").read_text()
    monkeypatch.setenv("TILEKERN_MANIFEST", str(tmp_path / "m.toml"))
    run_python(script)


def test_more_arrays_than_a_launch_takes_are_shared_among_few_groups(rng):
    def blend(layers):
        return sum(row[n] * row[n + 1] for row in layers for n in range(len(row) - 1))

    layers = [list(each) for each in rng.random((4, 50, 100))]
    assert_alike(tk.jit(blend, strict=True)(layers), blend(layers))
    assert 2 <= len(tk.explain(tk.jit(blend), layers).groups) <= 4


def solve(lower, middle, load):
    middle, load, x = middle + 2, load * 1, np.zeros_like(load)
    for k in range(1, load.shape[1]):
        ratio = lower[:, k] / middle[:, k - 1]
        middle[:, k] -= ratio * lower[:, k - 1]
        load[:, k] -= ratio * load[:, k - 1]
    x[:, -1] = load[:, -1] / middle[:, -1]
    for k in range(load.shape[1] - 2, -1, -1):
        x[:, k] = (load[:, k] - lower[:, k] * x[:, k + 1]) / middle[:, k]
    return x


@pytest.mark.parametrize("layers", [3, 14, 20])
def test_a_sweep_along_a_short_axis(layers, rng):
    args = rng.random((3, 2000, layers))
    with jit_harness.rule_by_rule():
        assert_alike(tk.jit(solve, strict=True)(*args), solve(*args))
        passes = sum(each.count for each in tk.explain(tk.jit(solve), *args).groups)
    assert passes <= 3 or layers > 16


def test_a_few_columns_are_looked_up_at_any_indices(rng):
    jitted, x = tk.jit(lambda x, order: (x + 1)[:, order] * x, strict=True), rng.random((500, 5))
    with jit_harness.rule_by_rule():
        for order in rng.integers(-5, 5, (6, 5)):
            assert_alike(jitted(x, order), (x + 1)[:, order] * x)
        with pytest.raises(IndexError):
            jitted(x, np.arange(1, 6))


def test_a_small_sum_has_the_same_bits_on_stock_kernels(rng):
    def spread(x):
        return ((x - x.mean(0)) ** 2).sum(), (x * x).sum(-1)

    for shape in (128,), (16, 8), (3, 42):
        x = rng.random(shape, "f4")
        got = tk.jit(spread)(x)
        with jit_harness.never_left_to_python():
            assert_alike(got, tk.jit(spread)(x), is_bitwise=True)


def test_recycled_arrays_own_their_memory_and_never_share_it():
    jitted, x = tk.jit(lambda x, n: x + n), np.zeros(100_000)
    address = jitted(x, 0.0).ctypes.data
    assert np._core.multiarray.get_handler_name(jitted(x, 0.0)) == "tilekern_recycler"
    kept = [jitted(x, float(n)) for n in range(400)]
    assert kept[0].ctypes.data == address
    del kept[::2]
    kept += [jitted(x, -1.0) for _ in range(200)]
    assert [*map(np.unique, kept)] == [*range(1, len(kept), 2), *[-1] * 200]
    last = kept.pop()
    last.resize(200_000, refcheck=False)
    assert last.flags.owndata
    assert last.sum() == -100_000
    assert np._core.multiarray.get_handler_name() == "default_allocator"


def test_profile_puts_the_costliest_first():
    def slow(x):
        return np.sort(x + 1)[::2] * 2

    report = tk.profile(tk.jit(slow), np.ones(1000))
    times = [float(line.split()[0]) for line in repr(report).splitlines()[1:-1]]
    assert len(times) == 3
    assert times == sorted(times, reverse=True)
    assert 0 < sum(each.seconds for each in report.groups + report.breaks) < report.seconds
    assert report.plain_seconds > 0
    with pytest.raises(TypeError, match="is not jitted"):
        tk.profile(slow, np.ones(3))


def test_explain_counts_the_bytes_of_a_table():
    table, indices = np.ones(100, "f4"), np.zeros(5000, "i4")
    (group,) = tk.explain(tk.jit(lambda t, i: t[i] + 1), table, indices).groups
    assert group.bytes_moved == table.nbytes + indices.nbytes + 4 * 5000
    q, v = tk.quantize(np.ones((256, 512), "f4"), "mxfp4"), np.ones(512, "f4")
    report = tk.explain(tk.jit(lambda q, v: (tk.dequantize(q) * v).sum(-1)), q, v)
    stored = q.data.nbytes + q.scales.nbytes
    assert stored < sum(each.bytes_moved for each in report.groups) < 1.3 * stored
