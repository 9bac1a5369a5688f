"""Runs a call of NumPy's or SciPy's under `jit` beside the plain one, and sees which way it took."""

import copy
import warnings
from unittest import mock

import jit_harness
import numpy as np
from guard_pages import guarded
from jit_outcomes import assert_alike

import tilekern as tk
from tilekern._jit.launch import alone


def _outcome(function, args):
    with warnings.catch_warnings(record=True, action="always") as caught, np.errstate(all="ignore"):
        try:
            result = function(*args)
        except (LookupError, OverflowError, RuntimeError, TypeError, ValueError) as error:
            result = repr(error)
    return result, args, [(str(each.message), each.filename) for each in caught]


def checked(source, is_taken=True, tolerance=0, names=(), prepare=copy.deepcopy, **arrays):
    """Compare an expression's results, layouts, errors and warnings. Without a tolerance, compare bits.

    `is_taken` says whether tilekern does the call itself, and is None where either is right.
    """
    plain = eval(f"lambda {', '.join(arrays)}: ({source})", {"np": np, **dict(names)})
    args, threads = tuple(arrays.values()), tk.get_num_threads()
    tk.set_num_threads(3)
    try:
        with (
            jit_harness.on_numpy(),
            jit_harness.never_left_to_python(),
            mock.patch.object(alone, "disguised", wraps=alone.disguised) as declined,
            mock.patch.object(alone, "is_from_signal_handler", return_value=False) as errors,
        ):
            got = _outcome(tk.jit(plain), prepare(args))
            is_declined = declined.called
            if is_taken and is_declined:
                raise errors.call_args.args[0]
            if is_taken:
                assert "runs alone" in str(tk.explain(tk.jit(plain), *prepare(args)))
    finally:
        tk.set_num_threads(threads)
    assert_alike(got, _outcome(plain, prepare(args)), is_bitwise=not tolerance, tolerance=tolerance)
    assert is_taken in (None, not is_declined)
    return got[0]


def against_guard_pages(at_end):
    return lambda args: tuple(guarded(array, at_end) for array in args)
