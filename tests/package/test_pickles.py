"""Pickles from earlier releases load whole, and new ones name only modules that will not move."""

import copy
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pickled_objects
import pytest
from pickled_objects import X
from support import assert_same, run_python

import tilekern as tk

DATA = Path(__file__).parents[1] / "data"


def check(got, want, folder):
    for loaded, made in zip(got["quantized"], want["quantized"], strict=True):
        assert repr(loaded) == repr(made)
        assert_same(tk.dequantize(loaded), tk.dequantize(made))
    for name in "ops", "functions", "plan", "variant":
        assert got[name] == want[name]
    for args in (X,), (X, 2):
        assert_same(np.stack(got["fused"](*args)), np.stack(want["fused"](*args)))
    assert got["fused"]._op.digest == want["fused"]._op.digest
    multiply, fused = got["specialized"]
    assert_same(multiply(X, X), X * X)
    assert_same(np.stack(fused(X)), np.stack(want["fused"](X)))
    with pytest.raises(ValueError, match="specialized for"):
        multiply(X, X[0])
    for loaded, made in zip(got["jitted"], want["jitted"], strict=True):
        assert type(loaded) is type(made)
        assert_same(loaded(X), made.__wrapped__(X))
    got["recording"].save(folder / "used.toml")
    assert 'add = ["float32"]' in (folder / "used.toml").read_text()
    assert type(got["error"]) is tk.VariantNotBuiltError


@pytest.mark.parametrize("protocol", [2, 5])
def test_what_commit_79c42c8_pickled(protocol, tmp_path):
    path = DATA / f"79c42c8_protocol_{protocol}.pickle"
    check(pickle.loads(path.read_bytes()), pickled_objects.objects(protocol), tmp_path)
    source = f"import pickle; print(len(pickle.load(open({str(path)!r}, 'rb'))))"
    assert run_python(source, cwd=DATA.with_name("scripts")).stdout == "10\n"


@pytest.mark.parametrize("protocol", [2, 5])
def test_a_round_trip(protocol, tmp_path):
    objects = pickled_objects.objects(protocol)
    check(pickle.loads(pickle.dumps(objects, protocol)), objects, tmp_path)
    assert copy.deepcopy(objects["fused"])._op.digest == objects["fused"]._op.digest


def test_new_pickles_name_only_the_stable_modules():
    instructions = pickletools.genops(pickle.dumps([pickled_objects.objects(2), tk.jit], 2))
    modules = {text.split()[0] for code, text, _ in instructions if code.name == "GLOBAL"}
    assert {each for each in modules if "tilekern" in each} == {"tilekern", "tilekern._pickles"}
