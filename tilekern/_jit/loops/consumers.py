"""Python's functions that consume an iterable, as loops that the translator can follow.

No exit lies inside one, so Python never sees their frames. It repeats the whole call instead.
"""

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

from ..tracer.effects import lowers, own_namespaces
from ..tracer.stops import silently
from ..tracer.values import Value

own_namespaces.add(id(globals()))
_COMPENSATES, _COMPENSATES_ALL = sys.version_info >= (3, 12), sys.version_info >= (3, 14)
_LONGEST = 2**31  # CPython adds a larger integer in another way on some platforms.


def _give_up() -> None:
    """Leave the call to Python."""


@lowers(_give_up)
def _giving_up(cx: object) -> Value:
    raise silently()


def _plain_sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


def _compensated_sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    """From Python 3.12, a sum of its own floats keeps their rounding errors, by Neumaier's method."""
    if type(start) is bool or type(start) is complex:  # CPython has other ways for these.
        _give_up()
    error = 0.0
    for item in items:
        is_float = type(item) is float
        if type(start) is float and (is_float or type(item) is int or type(item) is bool):
            if not is_float and abs(item) >= _LONGEST:
                _give_up()
            total = start + item
            if is_float or _COMPENSATES_ALL:
                error += (
                    (start - total) + item if abs(start) >= abs(item) else (item - total) + start
                )
            start = total
        else:
            if error or (_COMPENSATES_ALL and type(item) is complex):
                _give_up()
            start = start + item
    return start + error if error and math.isfinite(error) else start


def _any(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def _all(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def _least(items: Iterable[Any], /, *, key: Any = None) -> Any:
    best = rank = None
    for item in items:
        own = item if key is None else key(item)
        if own is None:
            _give_up()
        if rank is None or own < rank:
            best, rank = item, own
    if rank is None:
        _give_up()
    return best


def _greatest(items: Iterable[Any], /, *, key: Any = None) -> Any:
    best = rank = None
    for item in items:
        own = item if key is None else key(item)
        if own is None:
            _give_up()
        if rank is None or own > rank:
            best, rank = item, own
    if rank is None:
        _give_up()
    return best


def _list(items: Iterable[Any], /) -> list[Any]:
    found = []
    for item in items:
        found.append(item)
    return found


def _set(items: Iterable[Any], /) -> set[Any]:
    found = set()
    for item in items:
        found.add(item)
    return found


def _sorted(items: Iterable[Any], /) -> list[Any]:
    return sorted(_list(items))


def contains(items: Iterable[Any], wanted: Any, /) -> bool:
    """A NaN would be found by its identity."""
    if wanted != wanted:
        _give_up()
    for item in items:  # noqa: SIM110
        if item == wanted:
            return True
    return False


CONSUMERS: dict[int, Callable[..., Any]] = {
    id(sum): _compensated_sum if _COMPENSATES else _plain_sum,
    id(any): _any,
    id(all): _all,
    id(min): _least,
    id(max): _greatest,
    id(list): _list,
    id(set): _set,
    id(sorted): _sorted,
}
