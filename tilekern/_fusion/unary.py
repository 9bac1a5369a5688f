"""The functions of one value that only fused functions have."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._language.elements import Lanes
from .._language.lanes import floor, sqrt, trunc
from .._math import exponential, sigmoids
from .._math.floats import INF, is_finite


class Unary(NamedTuple):
    ufunc: np.ufunc | None  # whose dtype rule it has; None keeps the dtype
    rule: Callable[[Lanes], Lanes]
    on_integers: Callable[[Lanes], Lanes] | None = None  # and on bool, where that differs
    cost: int = 0


def _same(x: Lanes) -> Lanes:
    return x


def _never(x: Lanes) -> Lanes:
    return x != x


FROM_MATH = {
    "sqrt": Unary(np.sqrt, sqrt, cost=8),
    "floor": Unary(None, floor, _same),
    "ceil": Unary(None, lambda x: -floor(-x), _same),
    "trunc": Unary(None, trunc, _same),
    "isnan": Unary(np.isnan, lambda x: x != x),
    "isinf": Unary(np.isnan, lambda x: abs(x) == INF, _never),
    "isfinite": Unary(np.isnan, is_finite, lambda x: x == x),
    "exp": Unary(np.exp, exponential.exp, cost=24),
    "log": Unary(np.exp, exponential.log, cost=24),
    "log1p": Unary(np.exp, exponential.log1p, cost=32),
    "tanh": Unary(np.exp, sigmoids.tanh, cost=40),
    "erf": Unary(np.exp, sigmoids.erf, cost=48),
}
UNARY: dict[str, Any] = FROM_MATH | {
    "negative": Unary(np.negative, lambda x: -x),
    "absolute": Unary(None, abs),
    "truth": Unary(np.isnan, lambda x: x != 0),
    "logical_not": Unary(np.isnan, lambda x: x == 0),
    "result": Unary(None, _same),
}
