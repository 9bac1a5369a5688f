"""Warm calls of every ordinary kind stay in compiled code, whatever their shapes."""

import pickle
import sys
import tempfile

import numpy as np
import pytest
from support import assert_same, run_python, values

import tilekern as tk
from tilekern._runtime import platform


class Subclass(np.ndarray):
    pass


def python_calls(call):
    """How many of tilekern's Python functions run during a call."""
    names = []
    sys.setprofile(
        lambda frame, event, _: event == "call" and names.append(frame.f_globals["__name__"])
    )
    try:
        call()
    finally:
        sys.setprofile(None)
    return sum(name.startswith("tilekern") for name in names)


def mapped(x):
    with tempfile.TemporaryFile() as file:
        copy = np.memmap(file, x.dtype, "w+", shape=x.shape)
    copy[...] = x
    return copy


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.add(x, x[0]),
        lambda xp, x: xp.add(x.T, x.T.copy(), dtype="float" + str(64)),
        lambda xp, x: xp.add(x, 1, dtype=np.dtype("<f8").newbyteorder().newbyteorder()),
        lambda xp, x: xp.add(pickle.loads(pickle.dumps(x)), np.float16(len(x))),
        lambda xp, x: xp.add(x.astype(">f4"), 1.5, casting="".join(["un", "safe"])),
        lambda xp, x: np.asarray(xp.add(x.view(Subclass), mapped(x))),
        lambda xp, x: xp.add(x[:, 0], x[:, 1], out=(x[:, 2],)),
        lambda xp, x: xp.add(x[:, :2], x[:, 2:4], out=x[:, 4:6]),
        lambda xp, x: xp.less(x.astype("u1"), 256 + len(x)),
        lambda xp, x: xp.multiply(x.astype("u8"), 2**63 + len(x)),
        lambda xp, x: xp.max(x[None], axis=tuple(range(2))),
        lambda xp, x: xp.argmax(x, axis=np.int64(1), keepdims=1),
    ],
)
def test_new_shapes_and_equal_options_need_no_python(call, rng):
    call(tk, rng.random((20, 40), "f4"))
    for shape in [(21, 41), (33, 50)]:
        x = rng.random(shape, "f4")
        assert python_calls(lambda x=x: call(tk, x.copy())) == 0
        assert_same(call(tk, x.copy()), call(np, x.copy()))


def test_options_that_are_equal_only_to_python_are_told_apart():
    x = np.ones((2, 3))
    tk.argmax(x, 1), tk.add(x, x, dtype=float)
    for call in (
        lambda: tk.argmax(x, True),
        lambda: tk.argmax(x, 1.0),
        lambda: tk.add(x, x, dtype=1),
    ):
        with pytest.raises(TypeError):
            call()
    assert tk.add(x, x, **{"".join("dtype"): "f4"}).dtype == "f4"


@pytest.mark.parametrize(
    "shape", [(2,) * 14, (3,) * 8, (900, 4, 4), (5, 7, 2, 3, 2, 5, 3)], ids=str
)
def test_many_short_axes_in_any_order(shape, threads, rng):
    for _ in range(8):
        x, y, out, mask = (
            each.transpose(order := rng.permutation(len(shape))).copy().transpose(np.argsort(order))
            for each in (*rng.integers(0, 9, (3, *shape)).astype("f4"), rng.random(shape) < 0.5)
        )
        y = y[tuple(slice(1) if rng.random() < 0.3 else slice(None) for _ in shape)]
        assert_same(tk.subtract(x, y), x - y)
        want = np.where(mask, x * y, out)
        assert_same(tk.multiply(x, y, out=out, where=mask), want)
        assert_same(tk.add(x, y, out=out), x + y)
        axes = tuple(np.flatnonzero(rng.random(len(shape)) < 0.6).tolist())
        assert_same(tk.max(x, axes), x.max(axes))
        last = np.moveaxis(x, axes, range(-len(axes), 0))
        flat = last.reshape(*last.shape[: x.ndim - len(axes)], -1)
        assert_same(tk.argmax(x, axes), flat.argmax(-1))


@pytest.mark.parametrize("density", [0, 1e-3, 0.03, 1])
def test_sparse_masks(density, threads, rng):
    x, mask = abs(values(rng, "f4", (70, 3001))), rng.random((70, 3001)) < density
    for where in (mask, mask[0], mask[:, :1]):
        assert_same(tk.power(x, x, out=x.copy(), where=where), np.where(where, tk.power(x, x), x))


def test_an_early_end_gives_the_first_winner(threads, rng):
    x = rng.random(2**20 + 5, "f4")
    for places in ([0], [10, 9000], [8191, 8192], [300_000, 900_000], [2**20 + 4], []):
        y = x.copy()
        y[places] = np.nan
        for view in (y, y, y[::-1], y[5:].reshape(1024, 1024).T):
            assert (tk.argmax(view), tk.argmin(view)) == (view.argmax(), view.argmin())
            assert_same(tk.max(view), view.max())


def test_the_layouts_of_objects_are_checked(monkeypatch):
    platform.check_layouts()
    monkeypatch.setattr(platform, "_TUPLE_ITEMS", platform._TUPLE_ITEMS - 8)
    with pytest.raises(RuntimeError, match="lay out their objects"):
        platform.check_layouts()


@pytest.mark.skipif(
    (sys.platform, np.__config__.CONFIG["Machine Information"]["host"]["cpu"])
    != ("linux", "x86_64"),
    reason="sets MXCSR through glibc",
)
def test_another_librarys_float_mode():
    """Flush-to-zero and rounding upwards, from before the workers start and a kernel is compiled."""
    run_python(
        """
        import ctypes
        libm, state = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
        x = np.full(2**20, 3, "u4").view("f4")
        tiny, ones = x[0], np.ones_like(x)
        libm.fegetenv(state)
        state[7] = mode = state[7] & ~0x3F | 0xC040
        libm.fesetenv(state)
        for size in (1, 100, 100, 2**20, 2**20):
            assert (tk.multiply(x[:size], 2).view("u4") == 6).all()
            assert (tk.add(ones[:size], 2.0**-30) == 1).all()
            assert (tk.fuse(lambda v: v + tiny)(x[:size]).view("u4") == 6).all()
            assert tk.greater(x[:size], 0).all() and tk.max(x[:size]).view("u4") == 3
        libm.fegetenv(state)
        assert state[7] & ~0x3F == mode
        """,
        TILEKERN_NUM_THREADS=3,
    )
