"""`explain` and `profile` run a function on copies, which keep their strides and their aliasing."""

import collections
import dataclasses
import functools
import threading
import types

import numpy as np
import pytest

import tilekern as tk
from tilekern._jit.shielding import shielded


@dataclasses.dataclass(slots=True)
class Slotted:
    w: np.ndarray


class Model:
    def __init__(self, w):
        self.w, self.steps, self.lock = w, 0, threading.Lock()

    def train(self):
        with self.lock:
            self.w += 1
        self.steps += 1

    __call__ = train


class Unpicklable(Model):
    def __reduce_ex__(self, protocol):
        raise TypeError


def closure_over(w):
    return lambda: w


@pytest.mark.parametrize("report", [tk.explain, tk.profile])
@pytest.mark.parametrize(
    ("hold", "get"),
    [
        (lambda w: types.SimpleNamespace(inner=[{"w": w}]), lambda held: held.inner[0]["w"]),
        (lambda w: collections.deque([w]), lambda held: held[0]),
        *((kind, lambda held: held.w) for kind in (Slotted, Model, Unpicklable)),
        (lambda w: np.array([w, None], object), lambda held: held[0]),
        (lambda w: functools.partial(np.asarray, w), lambda held: held()),
        (closure_over, lambda held: held()),
        (memoryview, np.asarray),
        (np.ma.masked_array, lambda held: held),
    ],
)
def test_nothing_that_an_argument_holds_is_changed(report, hold, get):
    def bump(held):
        w = get(held)
        w += 1

    w = np.zeros(1000)
    report(tk.jit(bump), hold(w))
    assert not w.any()


@pytest.mark.parametrize(
    "jitted",
    [tk.jit, lambda model: tk.jit(model.train), lambda model: tk.jit(Model.train).__get__(model)],
)
def test_a_methods_object_is_not_changed(jitted):
    model = Model(np.zeros(1000))
    assert tk.profile(jitted(model)).groups
    assert (model.steps, model.w.any()) == (0, False)


@pytest.mark.parametrize("library", ["pandas", "xarray", "torch"])
def test_other_libraries_arrays_are_not_changed(library):
    def bump(x):
        x += 1

    module = pytest.importorskip(library)
    x = getattr(module, {"pandas": "Series", "xarray": "DataArray", "torch": "tensor"}[library])(
        np.zeros(999)
    )
    tk.profile(tk.jit(bump), x)
    assert not x.any()


def test_a_memory_map_is_not_written(tmp_path):
    x = np.memmap(tmp_path / "data", float, "w+", shape=999)
    tk.explain(tk.jit(lambda x: x[1:].fill(1)), x)
    assert not x.any()


def test_copies_keep_strides_flags_and_aliasing():
    x = np.arange(60.0).reshape(6, 10)
    given = (
        x,
        x,
        x[::-2, 3],
        x.T,
        np.broadcast_to(x[0], (4, 10)),
        x[:0],
        x.copy("F"),
        x[:, ::3].copy()[1:],
    )
    with shielded(given) as copies:
        assert copies[0] is copies[1]
        for copy, array in zip(copies, given, strict=True):
            np.testing.assert_array_equal(copy, array)
            assert (copy.strides, copy.flags.writeable) == (
                array.strides,
                array.flags.writeable,
            ) or not array.size
            assert not np.shares_memory(copy, array)
            assert np.shares_memory(copy, copies[0]) == np.shares_memory(array, x)


def test_a_copy_does_not_close_the_originals_file(tmp_path):
    class Log:
        def __del__(self):
            self.file.close()

    log = Log()
    log.file = (tmp_path / "log").open("w")
    tk.explain(tk.jit(lambda log: None), log)
    assert not log.file.closed
