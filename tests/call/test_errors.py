"""Bad input raises NumPy's error type, names the cause and leaves `out` as it was."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import tilekern as tk

X = np.ones((2, 3), "f4")


class Labelled:
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


class OnGpu:
    def __dlpack_device__(self):
        return 2, 0


@pytest.mark.parametrize(
    ("args", "kwargs", "error", "message"),
    [
        ((X, np.ones(4)), {}, ValueError, r"add: .*broadcast.*\(2, 3\) \(4,\)"),
        ((X, np.ones((5, 2, 3))), {}, ValueError, r"add: .*\(2, 3\).*\(5, 2, 3\)"),
        ((X, np.ones(3, object)), {}, TypeError, "add: dtype object"),
        ((X, None), {}, TypeError, "add: dtype object"),
        ((X, "text"), {}, TypeError, "add: dtype <U4"),
        ((X, np.ones(3, "M8[s]")), {}, TypeError, "add: dtype datetime64"),
        ((X, np.ones(3, "f4,f4")), {}, TypeError, "add: dtype"),
        ((X, np.ma.ones(3)), {}, TypeError, "add: .*masked.*filled"),
        ((X, Labelled()), {}, TypeError, "add: Labelled.*np.asarray"),
        ((X, OnGpu()), {}, TypeError, "add: .*GPU"),
        ((X, X), {"dtype": object}, TypeError, "add: dtype object"),
        ((X, X), {"dtype": "int8"}, TypeError, "'add' input 0.*float32.*int8"),
        ((X, X.astype("f8")), {"casting": "safe"}, TypeError, "'add' output.*float64.*float32"),
        ((X, X), {"casting": "lax"}, ValueError, "add: casting.*'lax'"),
        ((X, X), {"casting": None}, TypeError, "add: casting"),
        ((X, X), {"where": np.ones(3)}, TypeError, "add: where.*bool"),
        ((X, X), {"where": np.ones(4, bool)}, ValueError, "add: .*broadcast"),
        ((X.astype("u1"), 300), {}, OverflowError, "add: .*300.*uint8"),
        ((X, 10**400), {}, OverflowError, "add: .*too large"),
    ],
)
def test_bad_operands(args, kwargs, error, message):
    out = np.full((2, 3), 7, "f4")
    with pytest.raises(error, match=message):
        tk.add(*args, out=out, **kwargs)
    assert (out == 7).all()


@pytest.mark.skipif(np.dtype("g").itemsize == 8, reason="longdouble is float64 here")
def test_longdouble():
    with pytest.raises(TypeError, match="add: dtype float"):
        tk.add(np.ones(3, "g"), 1)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.zeros(3, "f4"), ValueError, r"add: .*\(3,\).*\(2, 3\)"),
        (np.zeros((2, 3), "i4"), TypeError, "'add' output.*int32"),
        (np.zeros((2, 3), object), TypeError, "add: dtype object"),
        (np.frombuffer(bytes(24), "f4").reshape(2, 3), ValueError, "add: .*read-only"),
        (as_strided(np.zeros(9, "f4"), (2, 3), (0, 4)), ValueError, "add: .*overlaps itself"),
        (as_strided(np.zeros(9, "f4"), (2, 3), (8, 4)), ValueError, "add: .*overlaps itself"),
        (as_strided(np.zeros(9, "f4"), (2, 3), (12, 2)), ValueError, "add: .*overlaps itself"),
        (np.ma.zeros((2, 3)), TypeError, "add: .*masked"),
        ([[0] * 3] * 2, TypeError, "add: out must be a NumPy array"),
        ((np.zeros((2, 3)),) * 2, ValueError, "add: out must be a tuple with one entry"),
    ],
)
def test_bad_out(out, error, message):
    with pytest.raises(error, match=message):
        tk.add(X, X, out=out)
    assert not np.any(out)


def test_an_out_whose_axes_interleave_is_accepted():
    out = as_strided(np.zeros(9, "f4"), (2, 3), (12, 8))
    assert (tk.add(X, X, out=out) == 2).all()


def test_an_out_that_has_become_read_only():
    out = tk.add(X, X, out=np.empty_like(X))
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        tk.add(X, X, out=out)


def test_where_needs_out():
    with pytest.raises(ValueError, match="where= needs an out"):
        tk.add(X, X, where=X > 0)


def test_a_result_too_large():
    column = np.broadcast_to(np.float32(1), (2**28, 1))
    with pytest.raises(MemoryError):
        tk.add(column, column.T)
    column = np.broadcast_to(np.float32(1), (2**40, 1))
    with pytest.raises(ValueError, match="too big"):
        tk.add(column, column.T)


@pytest.mark.parametrize(
    ("x", "kwargs", "error", "message"),
    [
        (X, {"axis": 2}, np.exceptions.AxisError, "argmax: axis 2 .* dimension 2"),
        (X, {"axis": -3}, np.exceptions.AxisError, "argmax: axis -3"),
        (X, {"axis": 1.0}, TypeError, "argmax: axis must be"),
        (X, {"axis": True}, TypeError, "argmax: axis must be"),
        (X, {"axis": 0}, ValueError, r"argmax: out has shape \(2,\).*\(3,\)"),
        (X[:, :0], {"axis": 1}, ValueError, r"argmax: .*empty.*\(2, 0\)"),
        (X.astype(object), {"axis": 1}, TypeError, "argmax: dtype object"),
        (np.ma.array(X), {"axis": 1}, TypeError, "argmax: .*masked"),
        (np.ones((2, 200)), {"axis": 1}, TypeError, "argmax: .*int8 cannot hold the index 199"),
    ],
)
def test_bad_reductions(x, kwargs, error, message):
    out = np.full(2, 7, "i1")
    with pytest.raises(error, match=message):
        tk.argmax(x, out=out, **kwargs)
    assert (out == 7).all()


def test_indices_do_not_go_into_floats():
    with pytest.raises(TypeError, match=r"argmax: .*float64.*intp"):
        tk.argmax(X, 1, np.zeros(2))
