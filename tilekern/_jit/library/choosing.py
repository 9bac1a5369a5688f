"""Choices among arrays, and tests of them."""

import numpy as np

from .entries import Arrays, Data, as_bool, at_once, replaces, require


@replaces(np.select, examples="[i == 0, i < 2], [a, v]; [i > 0], [1.5], a; [i.T > 0], [a.T], 2")
def select(condlist: Arrays, choicelist: Arrays, default: Data | float = 0) -> Data:
    require(
        len(condlist) > 0 and all(each.dtype == bool for each in condlist),
        "conditions that are not boolean",
    )
    choices = [
        v if type(v) in (int, float, complex) else np.asarray(v) for v in (*choicelist, default)
    ]
    dtype = np.result_type(*choices)
    result = np.asarray(choices.pop(), dtype)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = np.where(condition, np.asarray(choice, dtype), result)
    return np.asarray(result, order="C")


@replaces(np.choose, np.ndarray.choose, examples="i, [a, b, v]; i > 0, (a, b); i, [1, 2.5, a]")
def choose(a: Data, choices: Arrays) -> Data:
    require(len(choices) > 1 and a.ndim > 0, "one choice, or one index")
    require(
        a.dtype == bool or (np.can_cast(a.dtype, np.intp) and at_once(_are_below, a, len(choices))),
        "indices out of range",
    )
    return select([a == n for n in range(len(choices) - 1)], choices[:-1], choices[-1])


def _are_below(indices: Data, count: int) -> Data:
    return (indices.min() >= 0) & (indices.max() < count)


@replaces(np.isposinf, examples="a")
def isposinf(x: Data) -> Data:
    return np.isinf(x) & ~np.signbit(x)


@replaces(np.isneginf, examples="a")
def isneginf(x: Data) -> Data:
    return np.isinf(x) & np.signbit(x)


@replaces(np.array_equal, examples="a, a; a, b; a, v", then=as_bool)
def array_equal(a1: Data, a2: Data) -> object:
    a1, a2 = np.asarray(a1), np.asarray(a2)
    return a1.shape == a2.shape and (a1 == a2).all()


@replaces(np.allclose, examples="a, a; a, b, 0.1, equal_nan=True", then=as_bool)
def allclose(
    a: Data, b: Data, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> object:
    return np.isclose(a, b, rtol, atol, equal_nan).all()


@replaces(np.tril, examples="a; a.T[None], -1")
def tril(m: Data, k: int = 0) -> Data:
    return _triangle(m, np.arange(m.shape[-1]) <= np.arange(m.shape[-2])[:, None] + k)


@replaces(np.triu, examples="a; a.T[None], 1")
def triu(m: Data, k: int = 0) -> Data:
    return _triangle(m, np.arange(m.shape[-1]) >= np.arange(m.shape[-2])[:, None] + k)


def _triangle(m: Data, is_kept: Data) -> Data:
    return np.where(is_kept, m, np.zeros((), m.dtype))
