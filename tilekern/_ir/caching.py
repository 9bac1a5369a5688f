"""A cached property that takes no lock.

On Python 3.11 the standard library's holds one lock for all instances of a class. A process that is
forked meanwhile inherits it locked, and hangs. Here two threads may both compute the value.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


class cached_property(Generic[Result]):
    def __init__(self, function: Callable[[Any], Result]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        value: Result = vars(instance).setdefault(self._function.__name__, self._function(instance))
        return value
