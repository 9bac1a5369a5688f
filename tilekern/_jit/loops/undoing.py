"""Saves the containers, arrays and generators that a compiled loop may change, so that it can be undone."""

import collections
import operator
import random
from collections.abc import Iterable
from typing import Any

import numpy as np

from .items import CONTAINERS, MAPPINGS


class Saved:
    def __init__(self, roots: Iterable[object], generators: Iterable[Any]) -> None:
        found: dict[int, Any] = {}
        pending: list[Any] = [*roots]
        while pending:
            kind = type(each := pending.pop())
            if id(each) not in found and kind in (*CONTAINERS, tuple, np.ndarray):
                found[id(each)] = each
                pending += () if kind is np.ndarray else _contents(each)
        self.arrays = [x for x in found.values() if type(x) is np.ndarray and _is_written(x)]
        self.containers = {n: each for n, each in found.items() if type(each) in CONTAINERS}
        self.generators = [*generators]
        self._elements = [each.copy() for each in self.arrays]
        self._contents = [*map(_contents, self.containers.values())]
        self._states = [*map(state_of, self.generators)]

    def restore(self) -> None:
        """What is unchanged is not touched, since a loop around this one may be going over it."""
        for array, elements in zip(self.arrays, self._elements, strict=True):
            if array.tobytes() != elements.tobytes():
                array[...] = elements
        for container, old in zip(self.containers.values(), self._contents, strict=True):
            if not _are_identical(_contents(container), old):
                _refill(container, old)
        for generator, state in zip(self.generators, self._states, strict=True):
            if type(generator) is random.Random:
                generator.setstate(state)
            elif type(generator) is np.random.RandomState:
                generator.set_state(state)
            else:
                generator.bit_generator.state = state


def state_of(generator: Any) -> Any:
    if type(generator) is random.Random:
        return generator.getstate()
    is_legacy = type(generator) is np.random.RandomState
    return generator.get_state(legacy=False) if is_legacy else generator.bit_generator.state


def _is_written(array: Any) -> bool:
    return array.flags.writeable and not array.dtype.hasobject


def _contents(container: Any) -> list[object]:
    """A dict's keys come first, and then its values."""
    return [*container, *container.values()] if type(container) in MAPPINGS else [*container]


def _are_identical(a: list[object], b: list[object]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def _refill(container: Any, old: list[object]) -> None:
    if type(container) in MAPPINGS:
        keys, values = old[: len(old) // 2], old[len(old) // 2 :]
        if not _are_identical([*container], keys):
            container.clear()
        dict.update(container, zip(keys, values, strict=True))
    elif type(container) is collections.deque and len(container) == len(old):
        for n, item in enumerate(old):  # Unlike `clear`, this does not end its iterators.
            container[n] = item
    else:
        container.clear()
        (container.update if type(container) is set else container.extend)(old)
