"""The hooks that a translated function calls: one for each kind of step that Python has."""

import builtins
import ctypes
import operator
import sys
import types
from typing import Any

import numpy as np

from ...._fuse.bytecode import global_value
from ...._runtime.platform import python_api
from .. import inert
from ..arrays import indexing
from ..arrays.stand_ins import Lazy, Selected
from ..counters import Counter, replaced
from ..tape import ARRAYS
from .calling import NULL, Method, Super
from .containers import SEQUENCES
from .escapes import STAND_INS, is_empty
from .looping import Loops

_NUMBERS = {int, float, bool}
_DESCRIBING = {"shape", "dtype", "ndim", "size", "strides"}
_VIEWING = {name: operator.attrgetter(name) for name in ("T", "mT")}
_PLAIN_DESCRIPTORS = {
    "function",
    "staticmethod",
    "classmethod",
    "member_descriptor",
    "_tuplegetter",
}
_PLAIN_GETTERS = {
    object.__getattribute__,
    tuple.__getattribute__,
    types.SimpleNamespace.__getattribute__,
}
_set_handled = python_api("PyErr_SetHandledException", None, ctypes.py_object)


class Trace(Loops):
    NULL, STAND_INS, SPECIALS = NULL, STAND_INS, ("__enter__", "__exit__")
    builtins, operator = builtins, operator

    # Operators.

    def binary(self, function: Any, a: Any, b: Any) -> Any:
        if type(a) in _NUMBERS and type(b) in _NUMBERS and not self.tape.is_on:
            return function(a, b)
        if type(a) is Counter or type(b) is Counter:
            plain = replaced((a, b))
            if (
                all(type(each) in _NUMBERS or isinstance(each, np.number) for each in plain)
                and not self.raises()
            ):
                result = function(*plain)
                return self.tape.derived(function, (a, b), result) if self.tape.is_on else result
            if function not in (operator.pow, operator.ipow):
                a, b = self._beside(a, b), self._beside(b, a)
        return self.apply(function, a, b)

    def _beside(self, value: Any, array: Any) -> Any:
        is_operand = type(value) is Counter and indexing.is_array(array)
        return self.tape.as_scalar(value, array.dtype) if is_operand else value

    def truth(self, value: Any) -> Any:
        if type(value) in (bool, int, type(None), str, *SEQUENCES, dict):
            return bool(value)
        return self.apply(bool, value)

    def are_same(self, a: Any, b: Any) -> bool:
        if a is not None and b is not None and Counter in (type(a), type(b)):
            self.tape.drop()
            return a is b or replaced(a) is replaced(b)
        if (
            self.tape.is_on
            and a is not None
            and b is not None
            and (self.tape.register_of(a) or self.tape.register_of(b))
        ):
            self.tape.drop()
        if type(a) is float is type(b) and a is not b:  # a tape follows a float as a copy
            return self.tape.original(a) is self.tape.original(b)
        return self.pending.current(a) is self.pending.current(b)

    def slice(self, *bounds: Any) -> Any:
        return (
            builtins.slice(*bounds)
            if all(each is None or type(each) in (int, Counter) for each in bounds)
            else self._slice(bounds)
        )

    def _slice(self, bounds: Any) -> Any:
        bounds = self.tape.settled(bounds)
        if not inert.is_inert(bounds):
            bounds = self.outside(None, bounds, {}, "a slice that depends on the data")[1]
            return builtins.slice(*bounds)
        self.tape.pin(bounds)
        return builtins.slice(*bounds)

    def item(self, owner: Any, index: Any) -> Any:
        if (
            type(owner) in ARRAYS
            and self.pending.is_frugal
            and not self.pending.nodes
            and _is_basic(index)
        ):
            return owner[index]
        if self.tape.has_counters:
            owner, index = self._moved(owner, index)
        is_indexed = type(owner) in (*SEQUENCES, dict) or (
            isinstance(owner, tuple) and type(owner).__getitem__ is tuple.__getitem__
        )
        if not (is_indexed and inert.is_inert(index)):
            return self.apply(operator.getitem, owner, index)
        self.tape.pin(index)
        return (
            self.own(owner[index])
            if type(owner) is list and type(index) is builtins.slice
            else owner[index]
        )

    def store_item(self, owner: Any, index: Any, value: Any) -> None:
        if (
            type(owner) in ARRAYS
            and self.pending.is_frugal
            and not self.pending.nodes
            and inert.is_scalar(value)
            and _is_basic(index)
        ):
            owner[index] = value
            return
        if self.tape.has_counters:
            value, (owner, index) = self._beside(value, owner), self._moved(owner, index)
        if type(owner) not in (list, dict):
            self.apply(operator.setitem, owner, index, value)
        elif self.is_own(owner) and inert.is_inert(index) and type(index) is not builtins.slice:
            self.tape.pin(index)
            owner[index] = value
        else:
            operator.setitem(*self.outside(None, (owner, index, value), {}, None)[1])

    def _moved(self, owner: Any, index: Any) -> tuple[Any, Any]:
        """The same item, by an index without counters."""
        if replaced(index) is index:
            return owner, index
        moved = indexing.moving_view(self.pending, self.pending.current(owner), index)
        return moved or (owner, self.tape.settled(index))

    # Names.

    def load_global(self, function: Any, name: str) -> Any:
        names, tape = function.__globals__, self.tape
        if type(names) is not dict:
            self.outside(None, (), {}, None)
        try:
            value = global_value(names, name)
        except KeyError:
            if tape.is_on:
                tape.check(f"{tape.constant(name)} not in {tape.constant(names)}")
            names, value = function.__builtins__, function.__builtins__.get(name, NULL)
        if value is NULL:
            raise NameError(f"name {name!r} is not defined", name=name)
        return (
            tape.load(value, f"{tape.constant(names)}[{tape.constant(name)}]")
            if tape.is_on
            else value
        )

    def store_global(self, function: Any, name: str, value: Any) -> None:
        (function.__globals__[name],) = self.outside(None, (value,), {}, None)[1]

    def cell(self, *contents: Any) -> Any:
        return self.own(types.CellType(*contents))

    def load_cell(self, cell: Any, name: str, is_free: bool) -> Any:
        if is_empty(cell):
            raise (NameError if is_free else UnboundLocalError)(
                f"cannot access the variable {name!r}, which has no value"
            )
        if self.tape.is_on and not self.is_own(cell):
            return self.tape.load(cell.cell_contents, f"{self.tape.constant(cell)}.cell_contents")
        return cell.cell_contents

    def store_cell(self, cell: Any, value: Any) -> None:
        cell.cell_contents = (
            value if self.is_own(cell) else self.outside(None, (value,), {}, None)[1][0]
        )

    def new_function(self, outer: Any, names: tuple[str, ...], *values: Any) -> Any:
        *parts, code = values
        cells = tuple(types.CellType() for _ in code.co_freevars)
        function = types.FunctionType(code, outer.__globals__, None, None, cells)
        for name, part in zip(names, parts, strict=True):
            function = self.with_part(function, name, part)
        return self.own(function)

    def with_part(self, function: Any, name: str, part: Any) -> Any:
        if name == "__closure__":
            new = types.FunctionType(
                function.__code__, function.__globals__, None, function.__defaults__, part
            )
            new.__kwdefaults__, new.__annotations__ = (
                function.__kwdefaults__,
                function.__annotations__,
            )
            return self.own(new)
        part = self.real(part)
        setattr(
            function,
            name,
            dict(zip(part[::2], part[1::2], strict=True)) if name == "__annotations__" else part,
        )
        return function

    def super_of(self, function: Any, owner: Any, instance: Any) -> Any:
        found = self.load_global(function, "super")
        return Super(owner.cell_contents, instance) if found is super else found

    def imported(self, function: Any, name: str, names: Any, level: int) -> Any:
        if level or name not in sys.modules:
            self.outside(None, (), {}, None)
        return __import__(name, function.__globals__, None, names, level)

    def imported_from(self, module: Any, name: str) -> Any:
        try:
            return self.attribute(module, name)
        except AttributeError:
            raise ImportError(f"cannot import name {name!r} from {module.__name__!r}") from None

    # Attributes.

    def method(self, owner: Any, name: str) -> Any:
        kind = np.ndarray if type(owner) in STAND_INS else type(owner)
        if kind in (*ARRAYS, *SEQUENCES, dict) and callable(getattr(kind, name, None)):
            return Method(owner, name)
        return self.attribute(owner, name)

    def special(self, owner: Any, name: str) -> Any:
        owner = self.real(owner)
        if not hasattr(type(owner), name):
            raise TypeError(
                f"{type(owner).__name__!r} object does not support the context manager protocol"
            )
        return getattr(type(owner), name).__get__(owner)

    def entered(self, manager: Any) -> tuple[Any, Any]:
        enter, leave = (self.special(manager, name) for name in self.SPECIALS)
        return leave, self.apply(enter)

    def attribute(self, owner: Any, name: str) -> Any:
        owner, tape = self.pending.current(owner), self.tape
        kind = type(owner)
        if kind is Lazy or kind in ARRAYS:
            return self._of_array(owner, name)
        if kind is Selected and name == "dtype":
            return owner.values.dtype
        if inert.is_scalar(owner) and kind is not type:
            tape.pin(owner)
            return getattr(owner, name)
        member = _member(owner if kind is type else kind, name)
        if (
            kind is not type
            and type(member) is property
            and type(member.fget) is types.FunctionType
            and not hasattr(kind, "__getattr__")
        ):
            tape.load(member.fget, f"getattr({tape.constant(kind)}, {tape.constant(name)}).fget")
            return self.apply(member.fget, owner)
        if self.is_own(owner) or not _is_plainly_there(owner, name, member):
            is_described = kind is Selected and name in _DESCRIBING
            return getattr(
                *self.outside(
                    None, (owner, name), {}, "the length of a selection" if is_described else None
                )[1]
            )
        value = getattr(owner, name)
        if not tape.is_on or (type(value) is types.BuiltinFunctionType and kind is np.ufunc):
            return value
        return tape.load(value, f"getattr({tape.name(owner)}, {tape.constant(name)})")

    def _of_array(self, array: Any, name: str) -> Any:
        if name == "shape":
            self.asked(*array.shape)
        if name in _DESCRIBING:
            return getattr(array, name)
        if name in ("itemsize", "nbytes"):
            return array.dtype.itemsize * (array.size if name == "nbytes" else 1)
        if name in _VIEWING and array.ndim > (name == "mT"):
            return indexing.view(self.pending, _VIEWING[name], array)
        if name in ("real", "imag"):
            return self.apply(getattr(np, name), array)
        return getattr(*self.outside(None, (array, name), {}, None)[1])

    def store_attribute(self, owner: Any, name: str, value: Any) -> None:
        setattr(*self.outside(None, (owner, name, value), {}, None)[1])

    # Exceptions.

    def start_handling(self, error: Any) -> Any:
        """Returns the one that was being handled."""
        self.tape.drop()
        before = sys.exception()
        _set_handled(error)
        return before

    def reraise(self, error: BaseException) -> None:
        context = error.__context__
        try:
            raise error
        finally:
            error.__context__ = context

    def matches(self, error: BaseException, classes: Any) -> bool:
        try:
            self.reraise(error)
        except classes:
            return True
        except BaseException as other:
            if other is not error:
                raise
        return False


def _is_basic(index: Any) -> bool:
    return type(index) is int or (
        type(index) is tuple and all(type(each) in (int, slice) for each in index)
    )


def _member(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), NULL)


def _is_plainly_there(owner: Any, name: str, member: Any) -> bool:
    """Whether getting the attribute runs no code of the user's."""
    kind = type(owner)
    if kind is types.ModuleType:
        return name in vars(owner) or (owner.__name__ == "tilekern" and hasattr(owner, name))
    if kind is np.ufunc or (
        kind is super and type(getattr(owner.__thisclass__, name, None)) is types.FunctionType
    ):
        return True
    is_plain = not hasattr(type(member), "__get__") or type(member).__name__ in _PLAIN_DESCRIPTORS
    if kind is type:
        return is_plain and member is not NULL
    is_found = (
        member is not NULL or name in getattr(owner, "__dict__", ())
        if kind.__getattribute__ in _PLAIN_GETTERS  # type: ignore[comparison-overlap]
        else False
    )
    return (
        is_plain
        and is_found
        and not (type(member).__name__ == "member_descriptor" and hasattr(kind, "__getattr__"))
    )
