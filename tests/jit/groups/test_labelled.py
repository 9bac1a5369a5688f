"""`Series` and `DataArray` under `jit`, against the same function run by pandas and xarray."""

import itertools
import warnings

import jit_harness
import numpy as np
import pytest

import tilekern as tk

pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")

EXPRESSIONS = """
    a + b; a * 2 - b / 3; 2 ** a; a ** 2; a // b; a % b; -a; abs(a); a > b; a == 1; (a > 0) & ~(b > 0)
    a & b; a | 1; a * np.float64(2); np.float32(2) * a; a + np.ones(a.shape); np.ones(a.shape) - a; a + [1]
    np.sqrt(a); np.maximum(a, b); np.add(a, b); np.hypot(1, a); np.isnan(a); np.logical_and(a, b)
    np.where(a > 0, a, b); np.clip(a, -1, 1); np.clip(a, 1, -1); np.clip(a, np.nan, 1); np.clip(a, b, 1)
    (a + 1).name; (a + 1).shape; (a + b).sum(); bumped(a * 1, b); bumped(1, b); renamed(a + 1) * b
"""


def bumped(x, y):
    alias = x
    x += y
    return x, alias


def renamed(x):
    x.name = "b"
    return x


@pytest.fixture(scope="module", autouse=True)
def _few_kernels():
    with jit_harness.rule_by_rule(), jit_harness.never_left_to_python():
        yield


def series(rng):
    def one(dtype=float, index=range(6), name="a", **attrs):
        made = pd.Series(rng.integers(-2, 3, 6), index, dtype=None, name=name).astype(dtype)
        made.attrs = attrs
        return made

    yield from (
        (one(x), one(y, name="b")) for x, y in itertools.product(["f8", "f4", "i8", bool], repeat=2)
    )
    yield one(), one()
    yield one().where(lambda x: x > 0), one(name=None)
    yield (
        one(index=pd.Index([*"uvwxyz"], name="left")),
        one(index=pd.Index([*"uvwxyz"], name="right")),
    )
    yield one(), one(index=range(1, 7))
    yield one(), one(index=range(5, -1, -1))
    yield one(unit="m"), one(unit="m")
    yield one("Float64"), one()


def data_arrays(rng):
    def one(dims="xy", dtype=float, name="a", shift=0, extra=None, **attrs):
        coords = {each: (each, np.arange(3) + shift, {"axis": each}) for each in dims} | (
            extra or {}
        )
        return xr.DataArray(
            rng.integers(-2, 3, (3,) * len(dims)).astype(dtype), coords, [*dims], name, attrs
        )

    yield from (
        (one(dtype=x), one(dtype=y, name="b"))
        for x, y in [("f8", "f8"), ("f4", "i8"), (bool, bool)]
    )
    yield from (
        (one(x), one(y))
        for x, y in [("xy", "yx"), ("xy", "y"), ("y", "xy"), ("x", "xy"), ("x", "y")]
    )
    yield one(), one(shift=1)
    yield from ((one(unit="m", kind=1), one(unit=unit)) for unit in "ms")
    yield from ((one(extra={"t": 0}), one(extra=extra)) for extra in ({"t": 0}, {"t": 1}, {"u": 0}))


def assert_identical(got, want):
    assert type(got) is type(want)
    if type(want) is tuple:
        for pair in zip(got, want, strict=True):
            assert_identical(*pair)
    elif type(want) is pd.Series:
        pd.testing.assert_series_equal(got, want, rtol=1e-6)
        assert got.attrs == want.attrs
    elif type(want) is xr.DataArray:
        assert got.dtype == want.dtype
        xr.testing.assert_allclose(got, want)
        xr.testing.assert_identical(got.copy(data=want.data), want)
    else:
        assert getattr(got, "dtype", None) == getattr(want, "dtype", None)
        np.testing.assert_equal(got, want)


def outcome(function, args):
    try:
        return function(*args)
    except (TypeError, ValueError, NotImplementedError) as error:
        return type(error).__name__


@pytest.mark.parametrize("pairs", [series, data_arrays])
@pytest.mark.parametrize(
    "expression",
    [each.strip() for line in EXPRESSIONS.strip().splitlines() for each in line.split(";")],
)
def test_labels_come_out_as_the_library_gives_them(expression, pairs, rng):
    plain = eval(f"lambda a, b: {expression}")
    jitted = tk.jit(plain)
    with warnings.catch_warnings(action="ignore"):
        for args in pairs(rng):
            assert_identical(outcome(jitted, args), outcome(plain, args))


@pytest.mark.parametrize("pairs", [series, data_arrays])
def test_elementwise_ops_are_one_group(pairs, rng):
    jitted = tk.jit(lambda a, b: np.clip(renamed(np.cos(a) * 2 + b**2), -1, 1), strict=True)
    assert len(tk.explain(jitted, *next(pairs(rng))).groups) == 1
    jitted(*next(pairs(rng)))


@pytest.mark.parametrize("pairs", [series, data_arrays])
def test_an_attribute_that_was_just_stored_is_passed_on(pairs, rng):
    def doubled(x, attrs):
        attrs["unit"] = "km"
        return (x * 2).attrs

    ours, theirs = (next(pairs(rng))[0] for _ in range(2))
    assert tk.jit(doubled)(ours, ours.attrs) == doubled(theirs, theirs.attrs)


def test_an_error_of_the_library_comes_after_the_earlier_writes():
    def divided(a, b, seen):
        seen += 1
        try:
            return a / b
        except NotImplementedError:
            return None

    flags, seen = pd.Series(np.ones(99, bool)), np.zeros(99)
    assert tk.jit(divided)(flags, flags.copy(), seen) is None
    assert (seen == 1).all()


def labels_of(results, operands):
    """Return each coordinate's index, attributes and encoding, and where else that very object is."""
    everything = [each for x in (*operands, *results) for each in x.coords.variables.values()]
    return [
        (name, name in x.xindexes, own.attrs, own.encoding, [own is each for each in everything])
        for x in results
        for name, own in x.coords.variables.items()
    ]


@pytest.mark.parametrize("keep_attrs", ["default", False, True])
@pytest.mark.parametrize(
    "expression", ["[a * 2 + 1]", "[a + b]", "[np.exp(a)]", "[-a, 2 - b]", "[c := a * b, c + 1]"]
)
def test_coordinates_come_out_as_xarray_gives_them(expression, keep_attrs):
    function = eval(f"lambda a, b: {expression}")
    jitted, bare = tk.jit(function), xr.DataArray(np.ones(99), {"x": np.arange(99.0)})
    described, encoded = bare.assign_coords(x=bare.x.assign_attrs(units="m")), bare.copy()
    encoded.x.encoding["dtype"] = "f4"
    kinds = bare, described, encoded, bare.drop_indexes("x"), bare.assign_coords(t=3)
    with xr.set_options(keep_attrs=keep_attrs):
        for a, b in itertools.product(kinds, repeat=2):
            assert labels_of(jitted(a, b), (a, b)) == labels_of(function(a, b), (a, b))
