"""A list that a compiled loop has left as an array. Most go straight to `np.array`, and are never made."""

import abc
from dataclasses import dataclass
from typing import Any

import numpy as np

from .trace import Trace
from .values import Call, Ref, Value, Virtual


class Unlisted(abc.ABC):
    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def as_list(self) -> list[Any]: ...

    @abc.abstractmethod
    def as_array(self) -> Any: ...


@dataclass(eq=False)
class UnmadeList(Virtual):
    """It stands for an `Unlisted` in the block after the loop. No rule but `answer` may be given one."""

    ref: Ref
    kind = list

    def constructor(self) -> Call:
        return Call(_as_list, (self.ref,))


def answer(t: Trace, call: Call) -> Value:
    """Return the result of a call on an unmade list, or NotImplemented if that needs the list."""
    if call.keywords or len(call.args) != 1 or not isinstance(items := call.args[0], UnmadeList):
        return NotImplemented
    function = t.resolve(call.function)
    if function is np.array or function is np.asarray:
        return t.compute(_as_array, items.ref, is_shared=lambda result: False)
    return t.compute(len, items.ref) if function is len else NotImplemented


def _as_list(items: Unlisted) -> object:
    return items.as_list()


def _as_array(items: Unlisted) -> object:
    return items.as_array()
