"""The inexact functions of one float: their bounds, their exact values, and inputs that try them."""

import mpmath as mp
import numpy as np
from support import random_bits

EXACT = {
    **{
        name: getattr(mp, name)
        for name in ["exp", "expm1", "log", "log10", "log1p", "sin", "cos", "tan"]
    },
    **{name: getattr(mp, name) for name in ["sinh", "cosh", "tanh", "erf", "erfc"]},
    **{
        f"arc{name}": getattr(mp, f"a{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    "exp2": lambda x: mp.power(2, x),
    "log2": lambda x: mp.log(x, 2),
    "cbrt": lambda x: mp.sign(x) * mp.cbrt(abs(x)),
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
}
BOUNDS = dict.fromkeys(EXACT, 1) | {"erfc": 2, "sigmoid": 2}

# Open intervals. Beyond them the result is NaN, or has long stopped changing.
DOMAINS = {
    **dict.fromkeys(["log", "log2", "log10", "rsqrt"], (0, np.inf)),
    **dict.fromkeys(["arcsin", "arccos", "arctanh"], (-1, 1)),
    **dict.fromkeys(["exp", "exp2", "expm1", "sinh", "cosh", "tanh", "sigmoid"], (-1100, 1100)),
    **dict.fromkeys(["erf", "erfc"], (-30, 30)),
    "log1p": (-1, np.inf),
    "arccosh": (1, np.inf),
}
# The doubles and the floats that are closest to a multiple of pi/2, in several ranges.
NEAR_RIGHT_ANGLES = [6381956970095103 * 2.0**797, 45.553093477052, 252.8982086, 16367173 * 2.0**72]


def inputs(name, dtype, count):
    """Of every size, and dense at zeros, poles and the joins between ranges."""
    rng, info = np.random.default_rng(3), np.finfo(dtype)

    def sizes(least, most):
        return rng.choice([-1, 1], count) * 2 ** rng.uniform(least, most, count)

    def near(points):
        return rng.choice(points, count) * (1 + sizes(-info.nmant - 1, -3))

    ln2, reach = np.log(2), np.array([info.maxexp, info.minexp, info.minexp - info.nmant])
    joins = [
        0.25,
        0.5,
        0.75,
        1,
        1.5,
        2,
        0.5**0.5,
        2**0.5,
        2**0.5 - 1,
        ln2 / 2,
        ln2 / 4,
        3 * ln2 / 2,
    ]
    groups = [
        random_bits(rng, dtype, count),
        sizes(-30, 45),
        sizes(-2, 5),
        rng.uniform(-1, 1, count),
        near([*joins, *np.negative(joins)]),
        near([*reach, *reach * ln2, -reach[0] * ln2, (-reach[1] * ln2) ** 0.5]),
        near([-1, 1, info.smallest_normal, 2.0**12, 2.0**27, 2.0**-12, 2.0**-27]),
        np.round(sizes(0, 42)) * (np.pi / 4),
        NEAR_RIGHT_ANGLES,
    ]
    x = np.concatenate([np.asarray(each).astype(dtype) for each in groups])
    low, high = DOMAINS.get(name, (-np.inf, np.inf))
    return x[(low < x) & (x < high) & (x != 0)]
