"""Functions that do what bytecode instructions do, for those that have no function in `operator`.

The decoder turns such an instruction into a call of one of these. It can then be modelled by a rule
like any other call, or else be run as it is.
"""

import ctypes
import functools
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from .._runtime.platform import python_api

Function = TypeVar("Function", bound=Callable[..., object])

# `warnings` and `logging` skip frames whose file name has these two words when they look for a caller.
HIDDEN_FILE = "<tilekern.jit, hidden like importlib._bootstrap>"


class Marker:
    def __init__(self, name: str) -> None:
        self.__name__ = name


NULL = Marker("NULL")
"""An unbound variable, a missing item, or the NULL that CPython puts on its stack."""
DONE = Marker("DONE")
"""What a loop gets from an iterator that has ended."""
INITIALIZING = Marker("INITIALIZING")
"""It lies above a new instance on the caller's stack until `__init__` has returned."""

_set_handled = python_api("PyErr_SetHandledException", None, ctypes.py_object)


def hidden(function: Function) -> Function:
    """Keep a function's frames from counting towards a warning's `stacklevel`."""
    function.__code__ = function.__code__.replace(co_filename=HIDDEN_FILE)
    return function


def build_tuple(*items: object) -> tuple[object, ...]:
    return items


def build_list(*items: object) -> list[object]:
    return [*items]


def build_set(*items: object) -> set[object]:
    return {*items}


def build_dict(*keys_and_values: object) -> dict[object, object]:
    return dict(zip(keys_and_values[::2], keys_and_values[1::2], strict=True))


def build_keyed_dict(keys: tuple[object, ...], *values: object) -> dict[object, object]:
    return dict(zip(keys, values, strict=True))


def build_instance(kind: type, *names_and_values: object) -> object:
    return fill_instance(object.__new__(kind), *names_and_values)


def fill_instance(instance: object, *names_and_values: Any) -> object:
    for n in range(0, len(names_and_values), 2):
        object.__setattr__(instance, names_and_values[n], names_and_values[n + 1])
    return instance


def build_string(*parts: str) -> str:
    return "".join(parts)


def build_function(code: types.CodeType, names: dict[str, Any], **parts: Any) -> object:
    function = types.FunctionType(code, names, None, None, parts.pop("__closure__", None))
    for name, part in parts.items():
        setattr(function, name, build_dict(*part) if name == "__annotations__" else part)
    return function


@hidden
def update(into: dict[object, object], other: Any) -> None:
    into.update({**other})


@hidden
def merge_keywords(into: dict[object, object], other: Any) -> None:
    other = {**other}
    if twice := [name for name in other if name in into]:
        raise TypeError(f"got multiple values for keyword argument {twice[0]!r}")
    into.update(other)


@hidden
def call_unpacked(function: Callable[..., object], args: Any, keywords: Any = NULL) -> object:
    return function(*args) if keywords is NULL else function(*args, **keywords)


@hidden
def unpack(value: Iterable[object], before: int, after: int | None) -> object:
    """Return the items as a tuple. If `after` is given, a list of the rest comes after `before` items."""
    return _unpacker(before, after)(value)


@functools.cache
def _unpacker(before: int, after: int | None) -> Callable[[object], object]:
    """Compile the statement itself, so that its errors are Python's own."""
    names = [f"v{n}, " for n in range(before + (0 if after is None else after + 1))]
    targets = "".join("*" * (n == before) + name for n, name in enumerate(names))
    source = f"def unpack(value):\n [{targets}] = value\n return ({''.join(names)})"
    scope: dict[str, Callable[[object], object]] = {}
    exec(compile(source, HIDDEN_FILE, "exec"), scope)
    return scope["unpack"]


def skipped(iterator: Iterator[object], count: int) -> Iterator[object]:
    for _ in range(count):
        next(iterator, None)
    return iterator


@hidden
def special_method(manager: object, name: str) -> object:
    """Look up `__enter__` or `__exit__` as `with` does: on the class, and never on the instance."""
    for base in type(manager).__mro__:
        if (member := vars(base).get(name, NULL)) is not NULL:
            bind = getattr(type(member), "__get__", None)
            return bind(member, manager, type(manager)) if bind else member
    kind = type(manager).__name__
    missed = " (missed __exit__ method)" * (name == "__exit__")
    raise TypeError(f"{kind!r} object does not support the context manager protocol{missed}")


@hidden
def super_attribute(found: Any, owner: type, instance: object, name: str, has_args: bool) -> object:
    return getattr(found(owner, instance) if has_args or found is super else found(), name)


@hidden
def import_from(module: types.ModuleType, name: str) -> object:
    parent = getattr(module, "__name__", None)
    if (found := getattr(module, name, sys.modules.get(f"{parent}.{name}", NULL))) is NULL:
        raise ImportError(f"cannot import name {name!r} from {parent!r}", name=parent)
    return found


def swap_handled(error: BaseException | None) -> BaseException | None:
    """Set the exception that is being handled, and return the previous one."""
    previous = sys.exception()
    _set_handled(error)
    return previous


def matches(error: BaseException, classes: Any) -> bool:
    """Return whether `except classes:` catches the error. Unlike `isinstance`, it calls no hook."""
    members = classes if isinstance(classes, tuple) else (classes,)
    if not all(isinstance(each, type) and issubclass(each, BaseException) for each in members):
        raise TypeError("catching classes that do not inherit from BaseException is not allowed")
    return any(each is base for each in members for base in type(error).__mro__)
