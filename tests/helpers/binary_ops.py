"""The binary ops by kind, and NumPy's results for them."""

import numpy as np

EXTREMA = ["maximum", "minimum", "fmax", "fmin"]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
EXACT = [
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "fmod", "gcd", "lcm"),
    *("copysign", "nextafter", "heaviside", "left_shift", "right_shift"),
    *(f"{family}_{name}" for family in ("bitwise", "logical") for name in ("and", "or", "xor")),
    *EXTREMA,
    *COMPARISONS,
]
INEXACT = ["power", "arctan2", "hypot", "logaddexp", "logaddexp2"]
ON_COMPLEX = ["add", "subtract", "multiply", "divide", "power", "equal", "not_equal"]


def reference(op, *args, **kwargs):
    """NumPy's result, but for the documented differences."""
    want = getattr(np, op)(*args, **kwargs)
    if op == "nextafter":
        a, b = (np.asarray(each).astype(want.dtype) for each in args)
        want = np.where(a == b, b, want)
    if op in ("fmax", "fmin") and want.dtype.kind == "f":  # a signalling NaN counts as a quiet one
        a, b = (np.asarray(each).astype(want.dtype) for each in args)
        want = np.where(a != a, b, np.where(b != b, a, want))
    return want
