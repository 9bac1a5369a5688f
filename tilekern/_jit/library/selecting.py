"""Selections by a mask, and the positions that one selects."""

import numpy as np

from ..._analysis.coordinates import unravelled
from ..launch.alone import compact
from ..tracer.effects import own_namespaces
from .entries import Data, alone, replaces, require

own_namespaces.add(id(unravelled.__globals__))


@replaces(np.nonzero, np.ndarray.nonzero, np.where, examples="v; v > 0", has_stages=True)
def nonzero(a: Data, /) -> tuple[Data, ...]:
    require(a.ndim > 0, "an array without axes")
    if a.ndim == 1:
        return (np.flatnonzero(a),)
    return alone(_columns, _coordinates(a))


@replaces(np.argwhere, examples="v; a > 0; a.T[None]", has_stages=True, is_exact=False)
def argwhere(a: Data) -> Data:
    require(a.ndim > 0, "an array without axes")
    return _coordinates(a).copy("F")


def _coordinates(a: Data) -> Data:
    """Return the index of each element that is not zero, as a row."""
    shape, rest = a.shape, np.flatnonzero(a)
    require(rest.size > 0, None)
    return np.stack(unravelled(rest, shape), 1)


def _columns(table: Data) -> tuple[Data, ...]:
    """Return views of one array, as NumPy does."""
    return tuple(table.T)


@replaces(np.compress, examples="v > 0, a, 1; i.ravel(), a", has_stages=True)
def compress(condition: Data, a: Data, axis: int | None = None) -> Data:
    if axis is None:
        a, axis = a.ravel(), 0
    require(condition.shape == (a.shape[axis],), "a condition of another length")
    return (
        np.take(a, np.flatnonzero(condition), axis)
        if a.ndim > 1
        else alone(compact, a, condition != 0)
    )


@replaces(np.extract, examples="i, a", has_stages=True)
def extract(condition: Data, arr: Data) -> Data:
    return compress(condition.ravel(), arr)
