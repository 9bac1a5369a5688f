"""Dask arrays, on threads and on worker processes."""

import numpy as np
import pytest
from support import ALL_REALS, assert_same, random_shape, run_python, values

import tilekern as tk

da, distributed = pytest.importorskip("dask.array"), pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
REDUCTIONS = ["argmax", "argmin", "nanargmax", "nanargmin", "max", "min_with_index", "argminmax"]


def chunked(rng, x):
    """Uneven chunks, some of them empty."""
    cuts = (np.sort(rng.integers(0, n + 1, rng.integers(0, 4) * (n > 1))) for n in x.shape)
    return da.from_array(
        x,
        tuple(tuple(np.diff([0, *cut, n]).tolist()) for cut, n in zip(cuts, x.shape, strict=True)),
    )


def assert_computes(lazy, want):
    for got, each in zip(*((r if type(r) is tuple else (r,)) for r in (lazy, want)), strict=True):
        assert (type(got), got.dtype, got.shape) == (da.Array, each.dtype, each.shape)
        assert_same(np.asarray(got.compute()), np.asarray(each))


def test_elementwise_ops_are_lazy(rng):
    x, y = values(rng, "f2", (30, 40)), values(rng, "f4", 40)
    assert_computes(tk.subtract(chunked(rng, x), chunked(rng, y)), x - y)
    assert_computes(tk.multiply(0.1, chunked(rng, x)), 0.1 * x)
    assert_computes(tk.add(x[:, :1], chunked(rng, x), dtype="f8"), x[:, :1].astype("f8") + x)
    assert_computes(
        tk.astype(chunked(rng, x), "i1", saturate=True), tk.astype(x, "i1", saturate=True)
    )
    assert_computes(tk.merge_argmin(chunked(rng, x), 1, y, 0), tk.merge_argmin(x, 1, y, 0))
    for k in (1, 2):
        assert_computes(tk.fuse(lambda x, y, k=k: x * k - y)(chunked(rng, y), 0.5), y * k - 0.5)
    never = da.ones(3).map_blocks(lambda _: 1 / 0, meta=np.ones(0))
    assert tk.argmax(tk.add(never, 1)).dtype == np.intp


def test_reductions_over_any_chunking(rng):
    for n in range(140):
        shape = random_shape(rng, 500)[:3]
        x = np.asarray(
            rng.choice([0, 1, 1, -0.0, -np.inf, np.nan], shape, p=[0.3, 0.2, 0.2, 0.1, 0.15, 0.05]),
            "f4",
        )
        axes = (
            tuple(rng.permutation(x.ndim)[: rng.integers(x.ndim + 1)].tolist()) if n % 3 else None
        )
        function, keepdims = getattr(tk, REDUCTIONS[n % 7]), n % 5 == 0
        lazy = function(chunked(rng, x), axes, keepdims=keepdims)
        if function.__name__.startswith("nan") and np.isnan(x).all(axes).any():
            with pytest.raises(ValueError, match="All-NaN"):
                lazy.compute()
        else:
            assert_computes(lazy, function(x, axes, keepdims=keepdims))
    x = rng.integers(0, 9, (50, 60))
    assert_computes(tk.argmax(da.from_array(x, (3, 7))), x.argmax())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: tk.add(x, np.ones(3)), ValueError, "broadcast"),
        (lambda x: tk.gcd(x, 1), TypeError, "gcd"),
        (lambda x: tk.add(x, 1, out=np.ones(4)), TypeError, "lazy"),
        (lambda x: tk.add(da.ma.masked_less(x, 0), 1), TypeError, "masked"),
        (lambda x: tk.argmax(x[x > 0]), ValueError, "compute_chunk_sizes"),
        (lambda x: tk.argmax(x[:0]), ValueError, "empty"),
        (lambda x: tk.argmax(x, 1), np.exceptions.AxisError, "axis 1"),
    ],
)
def test_errors_come_at_the_call(call, error, message):
    with pytest.raises(error, match=message):
        call(da.ones(4, chunks=2))


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.xdist_group("cluster")  # each takes the same port
def test_on_worker_processes(rng):
    def native_threads():
        import os
        import threading

        return len(os.listdir("/proc/self/task")) - threading.active_count()

    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(**settings, env={"TILEKERN_NUM_THREADS": "4"}) as cluster,
        distributed.Client(cluster) as client,
    ):
        # The chunks are made on the workers, so only tilekern's results move.
        for dtype in ALL_REALS:
            x = values(rng, dtype, (6, 50))
            lazy = da.from_array(x.view(f"u{x.itemsize}"), (2, 20)).map_blocks(
                lambda bits, name=dtype: bits.view(__import__("ml_dtypes") and name), meta=x[:0, :0]
            )
            assert_computes(tk.argmax(lazy, 1), tk.argmax(x, 1))
        before, scale = client.run(native_threads), 3
        big = da.arange(2**22, chunks=2**20, dtype="f4")
        assert tk.argmin(tk.fuse(lambda x: abs(x * scale - 6e6))(big)).compute() == 2e6
        assert client.run(native_threads) == before


@pytest.mark.parametrize(
    "call", [tk.max, tk.argmin, lambda x: tk.add(x, 1), tk.fuse(lambda x: x * 2)], ids=range(4)
)
def test_chunks_that_are_not_what_the_array_declares(call):
    x = da.arange(4, chunks=2)
    with pytest.raises(TypeError, match="masked"):
        call(x.map_blocks(np.ma.masked_less, 1, meta=x._meta)).compute()
    with pytest.raises(TypeError, match=r"float64.*declares int64"):
        call(x.map_blocks(np.float64, dtype=x.dtype)).compute()


@pytest.mark.parametrize(
    "name", ["sum", "nanmean", "var", "nanstd", "prod", "any", "softmax", "logsumexp"]
)
def test_sums_merge_across_any_chunks(name, rng):
    for axis in (None, 0, (0, 2), 1):
        x = 1 + rng.normal(size=(9, 20, 7)) / 1e7  # a variance that would cancel
        x[rng.random(x.shape) < 0.3 * name.startswith("nan")] = np.nan
        options = [{}, {"where": x[0] > 1}] if name in ("sum", "var") else [{}]
        for each in options:
            lazy, want = (getattr(tk, name)(array, axis, **each) for array in (chunked(rng, x), x))
            assert (lazy.dtype, lazy.shape) == (want.dtype, want.shape)
            np.testing.assert_allclose(lazy.compute(), want, 1e-12)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_what_keeps_its_axis_has_the_bits_of_one_array(dtype, rng):
    x = values(rng, dtype, (30, 41))
    for axis in (0, 1):
        assert_computes(tk.nancumsum(chunked(rng, x), axis), tk.nancumsum(x, axis))
        assert_computes(tk.top_k(da.from_array(x, 2), 5, axis), tk.top_k(x, 5, axis))
    options = {"axis": 1, "include_initial": True}
    assert_computes(
        tk.cumulative_prod(chunked(rng, x), **options), tk.cumulative_prod(x, **options)
    )
    assert tk.allclose(chunked(rng, x), x, equal_nan=True) is True


@pytest.mark.xdist_group("cluster")  # each takes the same port
def test_a_deviation_over_more_data_than_the_workers_memory():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "600MB"}
    spilling = dict.fromkeys(
        ["distributed.worker.memory.target", "distributed.worker.memory.spill"], False
    )
    chunk = np.tile(np.float32([1, 3, np.nan, np.nan]), 2**10)
    with (
        dask.config.set(spilling),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        distributed.Client(cluster),
    ):
        x = da.ones((2**17, chunk.size), dtype="f4", chunks=(2**9, -1)) * chunk
        assert x.nbytes > 2e9
        assert tk.nanstd(x).compute() == 1


def test_a_result_without_axes_computes_to_a_scalar():
    x = np.float32([[3, 1, 4], [1, 5, 9]])
    for function in [
        *(tk.sum, tk.var, tk.argmax, tk.any, tk.max_with_index, tk.logsumexp),
        lambda x: tk.sum(x[:0]),
        lambda x: tk.mean(x, (0, 1)),
        lambda x: tk.add(x[0, 0], 1),
        lambda x: tk.modf(tk.max(x)),
    ]:
        (got,), want = dask.compute(function(da.from_array(x, 2))), function(x)
        for pair in zip(got, want, strict=True) if type(want) is tuple else [(got, want)]:
            assert type(pair[0]) is type(pair[1])
            np.testing.assert_allclose(*pair, 1e-6)


@pytest.mark.skipif(not hasattr(da, "array_expr_enabled"), reason="needs Dask's query planning")
def test_query_planning_is_refused_by_name():
    pytest.importorskip("xarray")
    source = """
        import dask.array as da, pytest, xarray as xr
        x = da.ones((4, 32), chunks=2)
        for call in [
            lambda: tk.add(x, 1), lambda: tk.sum(x), lambda: tk.var(x), lambda: tk.cumsum(x, 0),
            lambda: tk.allclose(x, x), lambda: tk.quantize(x, "mxfp4"),
            lambda: tk.unpack(x.astype("u1"), "int4"), lambda: tk.add(xr.DataArray(np.ones((4, 32))), x),
        ]:
            with pytest.raises(TypeError, match="array.query-planning"):
                call()
        print("refused")
        """
    assert run_python(source, DASK_ARRAY__QUERY_PLANNING="True").stdout == "refused\n"
