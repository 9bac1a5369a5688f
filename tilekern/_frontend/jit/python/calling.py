"""Calls. Each is a handler's, or inert, or of a function to trace; or else it is a break."""

import builtins
import dataclasses
import functools
import inspect
import operator
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import inert
from ..arrays import handlers
from ..arrays.pending import Pending
from ..arrays.stand_ins import Decline, Lazy, Selected, Trivial
from ..report import Break, users_place
from ..tape import ARRAYS
from .escapes import STAND_INS, Escapes
from .translating import translated

Prepared = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]
NULL = object()
_CONTAINERS = tuple, list, dict
_OWN_ERRORS = TypeError, ValueError, IndexError, OverflowError, AttributeError


class Method(NamedTuple):
    """An array's or a container's, between its loading and its call."""

    owner: Any
    name: str

    def __call__(self, *args: Any, **named: Any) -> Any:
        return getattr(self.owner, self.name)(*args, **named)


class Super(NamedTuple):
    """`super` in a method, with what it takes if it is given nothing."""

    owner: type
    instance: Any

    def __call__(self, *args: Any) -> Any:
        return builtins.super(*args or self)


class Wrapper:
    """The base of a jitted function, whose original is traced in its place."""

    __wrapped__: Any
    _is_wide: bool


def done(result: Any) -> Prepared:
    return _given, (result,), {}


def _given(result: Any) -> Any:
    return result


def holds_arrays(value: Any) -> bool:
    return type(value) in (*STAND_INS, *ARRAYS) or (
        type(value) in (tuple, list) and any(map(holds_arrays, value[:64]))
    )


def raises_on_floats() -> bool:
    return not {*np.geterr().values()} <= {"ignore", "warn"}


class Calls(Escapes):
    def __init__(self, pending: Pending, home: str) -> None:
        super().__init__(pending)
        self.tape, self._home = pending.tape, home
        self._may_raise: bool | None = False  # under `np.errstate`; None since other code has run

    def prepare(self, first: Any, second: Any, args: tuple[Any, ...], names: Any) -> Prepared:
        """What to call, and with what. The traced frame does that itself, and so is the caller."""
        function = second if first is NULL else first
        args = args if first is NULL or second is NULL else (second, *args)
        if type(names) is dict:
            return self._prepared(function, args, names)
        count = len(args) - len(names)
        return self._prepared(function, args[:count], dict(zip(names, args[count:], strict=True)))

    def apply(self, function: Any, *args: Any) -> Any:
        callee, args, named = self._prepared(function, args, {})
        return callee(*args, **named)

    def _prepared(self, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Prepared:
        kind = type(function)
        if (
            self.tape.has_counters
            and kind is not types.FunctionType
            and kind is not types.MethodType
        ):
            args, named = (
                self.tape.settled(args),
                {k: self.tape.settled(v) for k, v in named.items()},
            )
        if kind is Method:
            return self._method(function, args, named)
        if kind is Super:
            return self._prepared(super, args or (*function,), named)
        if kind is types.MethodType:
            return self._prepared(function.__func__, (function.__self__, *args), named)
        if handler := handlers.handler_of(function):
            values = *args, *named.values()
            is_joining = function in (operator.add, operator.iadd) and all(
                type(each) in (tuple, list) for each in args
            )
            if not is_joining and (holds_arrays(values) or not inert.is_inert_function(function)):
                return self._handled(handler, function, args, named)
        if inert.is_inert_call(function, (*args, *named.values())):
            return done(self._inert(function, args, named))
        if (result := self._on_containers(function, args, named)) is not NULL:
            return done(result)
        if kind is types.FunctionType and inert.is_users(function, self._home):
            return self.traced(function, args, named)
        if isinstance(function, Wrapper) and function._is_wide == self.pending.is_wide:
            self.tape.load(function.__wrapped__, f"{self.tape.name(function)}.__wrapped__")
            return self._prepared(function.__wrapped__, args, named)
        if kind is functools.partial:
            self.tape.drop()
            return self._prepared(function.func, (*function.args, *args), function.keywords | named)
        call = inspect.getattr_static(kind, "__call__", None)
        if type(call) is types.FunctionType and inert.is_users(call, self._home):
            self.tape.load(call, f"{self.tape.constant(kind)}.__call__")
            return self.traced(call, (function, *args), named)
        return self._unknown(function, args, named)

    def _on_containers(self, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _container_method(
        self, method: Method, args: tuple[Any, ...], named: dict[str, Any]
    ) -> Any:
        raise NotImplementedError

    def traced(
        self,
        function: types.FunctionType,
        args: tuple[Any, ...],
        named: dict[str, Any],
        *,
        is_consumed: bool = False,
    ) -> Prepared:
        is_generator = function.__code__.co_flags & inspect.CO_GENERATOR
        translation = (
            "a generator" if is_generator and not is_consumed else translated(function.__code__)
        )
        if isinstance(translation, str):
            return self.outside(
                function, args, named, f"a call of {function.__name__}: {translation}"
            )
        if self.tape.is_on and not self.is_own(function):
            name = self.tape.constant(function)
            self.tape.check(f"{name}.__code__ is {self.tape.constant(function.__code__)}")
            for part in ("__defaults__", "__kwdefaults__"):
                if len(args) < function.__code__.co_argcount + function.__code__.co_kwonlyargcount:
                    self.tape.load(getattr(function, part), f"{name}.{part}")
        callee = types.FunctionType(
            translation.code, function.__globals__, None, function.__defaults__
        )
        callee.__kwdefaults__ = function.__kwdefaults__
        return callee, (self, function, translation.constants, *args), named

    def _inert(self, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Any:
        result = function(*args, **named)
        if not self.tape.is_on:
            return result
        if not named and all(map(inert.is_scalar, args)):
            return self.tape.derived(function, args, result)
        self.tape.pin((args, named))
        if type(result) in (set, np.ndarray):
            self.tape.drop()
        return result

    def _method(self, method: Method, args: tuple[Any, ...], named: dict[str, Any]) -> Prepared:
        owner, name = self.pending.current(method.owner), method.name
        if type(owner) in _CONTAINERS:
            result = self._container_method(method, args, named)
            return (
                done(result)
                if result is not NULL
                else self.outside(Method(self.real(owner), name), args, named, None)
            )
        plain = functools.partial(_call_method, name)
        if name == "dot" and len(args) == 1:
            return self._unknown(np.dot, (owner, *args), named)
        if name in handlers.methods():
            return self._handled(handlers.methods()[name], plain, (owner, *args), named, name)
        return self.outside(plain, (owner, *args), named, f"the method {name}")

    def _handled(
        self,
        handler: Any,
        function: Any,
        args: tuple[Any, ...],
        named: dict[str, Any],
        name: str = "",
    ) -> Prepared:
        pending = self.pending
        if self.raises():
            return self.outside(function, args, named, "an op under an np.errstate that raises")
        pending.operands_used = []
        pending.spent += 9
        try:
            result = handler(pending, *map(pending.current, args), **named)
        except Trivial:
            return self._at_once(function, args, named)
        except Decline as error:
            return self.outside(
                function, args, named, str(error) or _reason(name or function, args)
            )
        except _OWN_ERRORS:
            pass
        else:
            if self.tape.is_on:
                self._pin_options([*args, *named.values()])
            return done(self.own(result) if type(result) is list else result)
        # Most likely the plain step raises, and that error is the one to show.
        callee, args, named = self.outside(function, args, named, None)
        return (
            functools.partial(self._then_break, _reason(name or function, args), callee),
            args,
            named,
        )

    def raises(self) -> bool:
        if self._may_raise is None:
            self._may_raise = raises_on_floats()
        return self._may_raise

    def _then_break(self, reason: str, function: Any, /, *args: Any, **named: Any) -> Any:
        result = function(*args, **named)
        self._note_break(reason)
        return result

    def _pin_options(self, values: list[Any]) -> None:
        used = [*map(id, self.pending.operands_used)]
        for each in map(self.pending.current, values):
            if id(each) in used:
                used.remove(id(each))
            else:
                self.tape.pin(each)

    def _at_once(self, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Prepared:
        """NumPy does a small step. One that makes an array of numbers alone disturbs nothing."""
        args = (*map(self.pending.current, args),)
        if not inert.is_inert((*args, *named.values())):
            return self.outside(function, args, named, None)
        self.tape.pin((args, named))
        return done(
            self.tape.made(function(*args, **named), function, args, named, is_fallible=True)
        )

    def _unknown(self, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Prepared:
        is_hashable = type(function) is np.ufunc or (
            type(function).__module__ in ("numpy", "builtins") and type(function).__hash__
        )
        if is_hashable and function in handlers.MAKERS:
            return self._at_once(function, args, named)
        if function is np.errstate or (args and type(args[0]) is np.errstate):
            self.tape.drop()
            self._may_raise = None
            return function, args, named
        if is_hashable and function in handlers.MATRIX_PRODUCTS:
            return self._product(function, args, named)
        is_record = isinstance(function, type) and (
            hasattr(function, "_fields")
            or dataclasses.is_dataclass(function)
            or issubclass(function, BaseException)
        )
        return self.outside(function, args, named, None if is_record else _reason(function, args))

    def _product(self, function: Any, args: tuple[Any, ...], named: dict[str, Any]) -> Prepared:
        if self.pending.notes:
            self.pending.notes.add(Break("a matrix product", users_place()[1]))
        self.pending.run()
        plain = [self.pending.current(each) for each in args]
        is_pure = all(
            each.dtype.kind != "O" if type(each) in ARRAYS else inert.is_inert(each)
            for each in plain
        ) and inert.is_inert((*named.values(),))
        may_be_view = function is np.einsum and len(args) < 3
        if (
            not is_pure
            or may_be_view
            or (len(args) > 2 and function not in (np.einsum, np.tensordot))
        ):
            return self.outside(function, args, named, None)
        return functools.partial(self._noted, function), (*plain,), named

    def _noted(self, function: Any, /, *args: Any, **named: Any) -> Any:
        """A product of numbers that worked once cannot fail at the same shapes."""
        result = function(*args, **named)
        return self.tape.made(result, function, args, named, may_warn=True)

    def outside(
        self, function: Any, args: tuple[Any, ...], named: dict[str, Any], reason: str | None
    ) -> Prepared:
        """Leave everything as the plain function would have it, for code that may do anything."""
        if reason:
            self._note_break(reason)
        self.tape.drop()
        prepared = self.real(function), self.real(args), {k: self.real(v) for k, v in named.items()}
        self.pending.run()
        self._may_raise = None
        return prepared

    def _note_break(self, reason: str) -> None:
        if self.pending.notes:
            self.pending.notes.add(Break(reason, users_place()[1]))
        if self.pending.is_strict:
            file, line = users_place()
            raise TypeError(
                f"jit: {reason}, at line {line} of {file}, is a break; move it out, or drop strict=True"
            )


def _call_method(name: str, owner: Any, /, *args: Any, **named: Any) -> Any:
    return getattr(owner, name)(*args, **named)


def _reason(function: Any, args: tuple[Any, ...]) -> str:
    if function is builtins.bool:
        return "a branch on the data"
    name = (
        function
        if type(function) is str
        else getattr(function, "__name__", type(function).__name__)
    )
    kinds = [
        type(each).__name__
        for each in args
        if not (type(each) in (Lazy, Selected, *ARRAYS) or inert.is_inert(each))
    ]
    is_operator = getattr(operator, str(name), None) is function
    return (
        f"{'the operator' if is_operator else 'a call of'} {name}"
        + f" on a {''.join(kinds[:1])}" * (bool(kinds) and is_operator)
    )
