"""DataArrays, against xarray's own operators."""

import numpy as np
import pytest

import tilekern as tk

xr = pytest.importorskip("xarray")
GRID = xr.DataArray(
    np.float32([[1, 9, 3], [8, 2, 4]]), {"y": [10, 20], "x": [0, 1, 2], "z": 5}, ("y", "x"), "t"
)


def test_operands_align_by_name():
    other = xr.DataArray(np.arange(6.0).reshape(3, 2), {"x": [2, 1, 7]}, ("x", "w"), "t")
    xr.testing.assert_identical(tk.subtract(GRID, other), GRID - other)
    xr.testing.assert_identical(tk.subtract(1, GRID.T), 1 - GRID.T)
    xr.testing.assert_identical(tk.multiply(GRID, np.arange(3)), GRID * np.arange(3))
    xr.testing.assert_identical(tk.fuse(lambda a, b: a * b + 1)(other, GRID), other * GRID + 1)
    xr.testing.assert_identical(tk.astype(GRID, "f2"), GRID.astype("f2"))
    with xr.set_options(arithmetic_join="outer"):
        xr.testing.assert_identical(tk.add(GRID, other), GRID + other)
    assert tk.multiply(GRID, 2.0).dtype == "f4"


def test_out_and_where_go_by_name_too():
    out = GRID.T.copy()
    assert tk.add(GRID, GRID[0].drop_vars("y"), out=out, where=GRID > 3) is out
    assert out.T.values.tolist() == [[1, 18, 3], [9, 2, 7]]
    with pytest.raises(ValueError, match="exact"):
        tk.add(GRID.assign_coords(y=[20, 10]), 1, out=out)
    with pytest.raises(TypeError, match="out must be one too"):
        tk.add(GRID, 1, out=np.zeros((2, 3)))


def test_reductions_by_name():
    xr.testing.assert_identical(tk.argmax(GRID, dim="x"), GRID.argmax("x"))
    xr.testing.assert_identical(tk.min(GRID, axis=0, keepdims=True), GRID.min("y", keepdims=True))
    value, index = tk.max_with_index(GRID.T, dim=["y", "x"])
    xr.testing.assert_identical(value, GRID.max())
    assert index == 2
    with pytest.raises(ValueError, match="'q' is not among"):
        tk.argmax(GRID, dim="q")
    with pytest.raises(ValueError, match="not both"):
        tk.argmax(GRID, 0, dim="x")
    with pytest.raises(TypeError, match="dim= is for an xarray"):
        tk.argmax(GRID.data, dim="x")


def test_chunked_data_stays_lazy():
    for lazy, want in [
        (tk.add(GRID.chunk(x=2), GRID), 2 * GRID),
        (tk.argmax(GRID.chunk(x=2), dim="x"), GRID.argmax("x")),
    ]:
        assert lazy.chunks
        xr.testing.assert_identical(lazy.compute(), want)


def test_a_refused_operand_is_refused_beside_a_dataarray():
    for other in (np.ma.ones(3), GRID[0].to_series()):
        with pytest.raises(TypeError, match="add: "):
            tk.add(GRID, other)


@pytest.mark.parametrize("cache", [False, True])
def test_an_out_that_is_read_from_a_file(cache, tmp_path):
    pytest.importorskip("scipy")
    GRID[0].to_netcdf(tmp_path / "t.nc", engine="scipy")
    for call, want in [
        (lambda out: tk.max(GRID, dim="y", out=out), [8, 9, 4]),
        (lambda out: tk.add(out, 1, out=out, where=out > 2), [1, 10, 4]),
    ]:
        with xr.open_dataarray(tmp_path / "t.nc", engine="scipy", cache=cache) as out:
            assert call(out) is out
            assert out.values.tolist() == want
    with pytest.raises((TypeError, ValueError), match="out"):
        tk.add(GRID.x, 1, out=GRID.x)


GAPS = GRID.where(GRID != 9).assign_attrs(units="K")


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "std", "max", "cumsum", "argmax"])
def test_reductions_have_xarrays_defaults(name):
    for options in {}, {"skipna": False}, {"keep_attrs": False}:
        got, want = getattr(tk, name)(GAPS, dim="x", **options), getattr(GAPS, name)("x", **options)
        xr.testing.assert_allclose(got, want)
        assert (got.attrs, got.name) == (want.attrs, want.name)


def test_the_other_forms_of_reduction():
    xr.testing.assert_identical(tk.cumsum(GAPS), GAPS.cumsum())
    xr.testing.assert_identical(
        tk.sum(GAPS, dim="y", where=(GAPS > 2).T), GAPS.where(GAPS > 2).sum("y")
    )
    xr.testing.assert_allclose(tk.softmax(GRID, dim="y"), np.exp(GRID) / np.exp(GRID).sum("y"))
    assert tk.argmax(GAPS.where(GAPS > 3), dim="y").values.tolist() == [1, 0, 1]
    assert tk.top_k(GRID, 1, dim="y")[0].values.tolist() == [[8, 9, 4]]
    assert tk.allclose(GRID, GRID.T) is True


def test_datasets():
    data = xr.Dataset(
        {"a": GAPS, "b": GRID[0].drop_vars("y"), "c": ("y", ["p", "q"])}, attrs={"k": 1}
    )
    xr.testing.assert_identical(tk.mean(data, dim="y"), data.mean("y"))
    xr.testing.assert_identical(tk.sum(data), data.sum())
    xr.testing.assert_identical(tk.add(data[["a", "b"]], GRID), data[["a", "b"]] + GRID)


@pytest.mark.parametrize("name", ["max", "min", "mean", "sum", "any", "argmax", "cumsum"])
@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]"])
def test_a_datasets_times_are_refused_and_never_dropped(name, dtype):
    data = xr.Dataset({"a": GRID, "when": ("x", np.arange(3).astype(dtype))})
    with pytest.raises(TypeError, match=rf"{name}: .*'when'.*drop_vars"):
        getattr(tk, name)(data, dim="x")
    xr.testing.assert_identical(tk.max(data, dim="y"), data.max("y"))


@pytest.mark.parametrize("dtype", [str, object])
@pytest.mark.parametrize("name", ["max", "min", "any", "all", "argmin"])
def test_text_is_refused_where_xarray_would_reduce_it(name, dtype):
    data = xr.Dataset({"a": GRID, "label": ("y", np.array(["p", "q"], dtype))})
    with pytest.raises(TypeError, match="'label'"):
        getattr(tk, name)(data, dim="y")
    xr.testing.assert_identical(tk.sum(data, dim="y"), data.sum("y"))


@pytest.mark.parametrize("join", ["inner", "outer", "left", "right"])
def test_datasets_join_their_variables(join):
    first, second = xr.Dataset({"a": GRID, "b": GRID}), xr.Dataset({"b": GRID * 3, "c": GRID})
    with xr.set_options(arithmetic_join=join):
        xr.testing.assert_identical(tk.subtract(first, second), first - second)
        xr.testing.assert_identical(tk.less(first, second), first < second)
        xr.testing.assert_identical(tk.divmod(first, second)[1], first % second)


def test_the_option_that_forbids_broadcasting():
    row = GRID[0].drop_vars("y")
    data = xr.Dataset({"a": GRID, "b": row})
    with xr.set_options(arithmetic_broadcast=False):
        for a, b in (
            (GRID, row),
            (GRID, GRID.T),
            (row.data, GRID),
            (data, GRID),
            (GRID, row.variable),
        ):
            with pytest.raises(ValueError, match="arithmetic_broadcast"):
                a + b if isinstance(a, xr.DataArray | xr.Dataset) else b + a
            with pytest.raises(ValueError, match=r"add: .*arithmetic_broadcast"):
                tk.add(a, b)
        for a, b in (GRID, GRID), (GRID, 2), (GRID, GRID.data), (data, data), (data, 0.5):
            xr.testing.assert_identical(tk.add(a, b), a + b)
