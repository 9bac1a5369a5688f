"""Compares a compiled loop with the plain one."""

import copy

import jit_harness
import numpy as np
from jit_outcomes import assert_alike

import tilekern as tk


def outcome(function, args):
    try:
        return function(*args), args
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        return repr(error), args


def compiled(function, *args, prepare=copy.deepcopy, entries=1):
    """Return the result and the arguments, having compared them with the plain call's."""
    with jit_harness.counting_loops() as loops, np.errstate(all="ignore"):
        got, want = outcome(tk.jit(function), prepare(args)), outcome(function, prepare(args))
    assert_alike(got, want, is_bitwise=True)
    assert entries is None or loops.count == entries
    return got
