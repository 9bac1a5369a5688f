"""Calls a function with and without `jit`: traced first, and then replayed."""

import copy

import numpy as np
from support import assert_same

import tilekern as tk


def _flat(value):
    if type(value) in (tuple, list):
        return [each for item in value for each in _flat(item)]
    return [value]


def check(function, *args, groups=None, strict=True, slack=0, **keywords):
    """The results and what is left of the arguments are those of the plain function."""
    jitted = tk.jit(function, strict=strict)
    for _ in range(3):
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        got, want = jitted(*ours, **keywords), function(*theirs, **keywords)
        assert type(got) is type(want)
        for x, y in zip(*map(_flat, ([got, ours], [want, theirs])), strict=True):
            if isinstance(y, np.ndarray | np.generic) and slack:
                np.testing.assert_allclose(x, y, slack, slack, strict=True)
            elif isinstance(y, np.ndarray | np.generic):
                assert_same(x, y)
                assert x.strides == y.strides or 1 in y.shape
            elif not hasattr(y, "__dict__"):
                assert x == y
    assert groups in (None, len(tk.explain(jitted, *args, **keywords).groups))
