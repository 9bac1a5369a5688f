"""The public functions' short ways for small arrays."""

import tomllib
import warnings

import numpy as np
import pytest
from support import assert_same

import tilekern as tk

CALLS = """
    median(a); median(a, 0); median(a, -1); nanmedian(a); nanmedian(a, 0); nanquantile(a, 0.4, -1)
    quantile(a, 0.3); quantile(a, 1.0, 0); quantile(a, 1); percentile(a, 80, -1); nanpercentile(a, 50)
    quantile(a, 1.5); median(a, 2); median(a, -2); sort(a); sort(a.T, 0); argsort(a, 0, 'stable')
    flatnonzero(a.T); nonzero(a); compress(a.ravel() > 2, a); compress(a.ravel() > 2, a, 0)
    bincount(abs(a)); bincount(abs(a), a * 1.0, 20); histogram(a); histogram(a, 7, (-1.1, 3)); histogram(a, 0)
    histogram(a, 4, (2, 2)); convolve(a, a[:4], 'same'); convolve(a[:4], a); correlate(a, a[:3], 'full')
"""


def outcome(library, call, a):
    try:
        with warnings.catch_warnings(action="ignore"):
            result = eval(f"library.{call}", {"library": library, "a": a})
    except (TypeError, ValueError, IndexError) as error:
        return [np.array(isinstance(error, TypeError))]
    return result if type(result) is tuple else [result]


@pytest.mark.parametrize("shape", [(1,), (8,), (101,), (1500,), (1501,), (6, 9), (1, 4), (2, 3, 4)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i8", "i2", "u1"])
def test_they_give_numpys_results(dtype, shape, rng):
    a = (abs(rng.normal(size=shape)) * 9 - 3 * (dtype != "u1")).astype(dtype)
    odd = np.where(rng.random(shape) < 0.2, np.nan, a).astype(dtype) if dtype[0] == "f" else a
    for call in (each.strip() for line in CALLS.strip().splitlines() for each in line.split(";")):
        for x in a, odd:
            before = x.copy()
            for got, want in zip(outcome(tk, call, x), outcome(np, call, x), strict=True):
                assert type(got) is type(want), call
                assert_same(got, want)
            assert_same(x, before)


def test_integers_do_not_wrap_and_nothing_warns():
    for _ in range(2):
        assert tk.quantile(np.int16([32767, -1]), 0.5) == 16383
        assert tk.quantile(np.int64([2**63 - 1, -(2**63)]), 0.25) == -(2.0**62)
        with warnings.catch_warnings(action="error"):
            assert tk.median(np.full(2, 1e308)) == np.inf
            tk.add.at(totals := np.full(2, 1e308), np.array([1]), 1e308)
        assert totals.tolist() == [1e308, np.inf]


def test_a_read_only_target_is_still_refused():
    tk.add.at(totals := np.zeros(2), np.array([1]), 1.0)
    totals.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        tk.add.at(totals, np.array([1]), 1.0)


def test_a_recording_sees_a_warm_call(tmp_path):
    tk.sort(np.ones(3))
    with tk.record() as recording:
        tk.sort(np.ones(3))
    recording.save(path := tmp_path / "m.toml")
    assert "sort" in tomllib.loads(path.read_text())["ops"]


@pytest.mark.parametrize(
    "call", ["convolve(a.astype('f4'), a[:5].astype('f4'))", "bincount(a.astype(int), a)"]
)
def test_a_first_call_has_the_bits_of_a_later_one(call, rng):
    a = rng.random(20_000 if "convolve" in call else 100_000) * 5
    with tk.record():  # It makes the functions forget their dtypes.
        pass
    first, later = (outcome(tk, call, a)[0] for _ in range(2))
    assert first.tobytes() == later.tobytes()
