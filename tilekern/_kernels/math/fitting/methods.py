"""Fits polynomials whose coefficients are floats of a given width."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeAlias

import mpmath as mp
import numpy as np

Function: TypeAlias = Callable[[Any], Any]

PRECISIONS = {32: 24, 64: 53}
_NODES, _ROUNDS, _CENTRES_TRIED = 200, 60, 400


def rounded(value: Any, bits: int) -> Any:
    with mp.workprec(bits):
        return +value


def split(value: Any, *bits: int) -> list[Any]:
    """Parts of these precisions, each holding what those before it have lost."""
    parts: list[Any] = []
    for each in bits:
        parts.append(rounded(value - sum(parts), each))
    return parts


def interpolated(function: Function, interval: Any, count: int) -> list[Any]:
    """At Chebyshev's nodes. The constant term comes first."""
    nudge = mp.ldexp(1, -100)  # the middle node may be where the function is 0/0
    return list(reversed(mp.chebyfit(lambda x: function(x + nudge), interval, count)))


def minimax(
    function: Function, interval: Any, count: int, weight: Function, width: int
) -> list[Any]:
    """The least weighted error. Each coefficient is rounded in turn, and the rest make up for that."""
    low, high = map(mp.mpf, interval)
    nodes = [(low + high + (high - low) * mp.cospi((n + 0.5) / _NODES)) / 2 for n in range(_NODES)]
    wanted, weights = [*map(function, nodes)], np.array([float(abs(weight(x))) for x in nodes])
    scale, fit = max(-low, high), interpolated(function, interval, count)
    powers = np.vander([float(x / scale) for x in nodes], count, increasing=True) * weights[:, None]
    for first in range(count):
        errors = [float(y - mp.polyval(fit[::-1], x)) for x, y in zip(nodes, wanted, strict=True)]
        for n, change in enumerate(_lawson(powers[:, first:], errors * weights), first):
            fit[n] += change / scale**n
        fit[first] = rounded(fit[first], PRECISIONS[width])
    return fit


def _lawson(basis: Any, target: Any) -> Any:
    """Least squares, with ever more emphasis where the error is large."""
    emphasis = np.ones(len(target))
    for _ in range(_ROUNDS):
        root = np.sqrt(emphasis / emphasis.max())
        solution = np.linalg.lstsq(basis * root[:, None], target * root)[0]
        emphasis = root**2 * abs(basis @ solution - target)
    return solution.tolist()


def piecewise(function: Function, limit: float, bits: int, count: int, width: int) -> list[Any]:
    """A table for `piecewise.py`. An odd function's first piece is fitted as `x + x p(x)`."""
    edges = [2 ** (1 + (n >> bits)) * (1 + n % 2**bits / 2**bits) - 2 for n in range(9)]
    slope = rounded(edges[-1] / mp.mpf(limit) * 0.9999, 24)
    pieces = [_piece(function, a / slope, b / slope, count, width) for a, b in pairwise(edges)]
    centres, values, *coefficients = zip(*pieces, strict=True)
    return [(limit, slope, PRECISIONS[width] - 1 - bits), centres, values, coefficients]


def _piece(function: Function, low: Any, high: Any, count: int, width: int) -> list[Any]:
    if not function(low):
        fit = minimax(
            lambda x: function(x) / x - 1, (0, high), count, lambda x: x / function(x), width
        )
        return [0, 0, *fit]
    # Gal's method: a centre at which the function's value is almost a float.
    bits = PRECISIONS[width]
    shares = (0.47 + 0.06 * n / _CENTRES_TRIED for n in range(_CENTRES_TRIED))
    centres = (rounded(low + (high - low) * share, bits) for share in shares)
    centre = min(centres, key=lambda x: abs(split(function(x), bits, bits)[1]))
    value = function(centre)
    fit = minimax(
        lambda t: (function(centre + t) - value) / t,
        (low - centre, high - centre),
        count,
        lambda t: t / function(centre + t),
        width,
    )
    return [centre, rounded(value, bits), *fit]
