"""The object that `jit` returns."""

import functools
import importlib
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

from .._call import recording, selecting
from .bytecode.primitives import hidden
from .launch.kernels import MODE
from .policy import Patience
from .report import Report
from .runner import Program
from .tracer.blocks import Settings
from .tracer.calls import Wrapper


class Jitted(Wrapper):
    # The instance's dict has the function's own attributes, which must not hide these.
    __slots__ = "_is_strict", "_is_wide", "_program", "_recorded_program"

    def __init__(self, function: Callable[..., object], is_strict: bool, is_wide: bool) -> None:
        updated = functools.WRAPPER_UPDATES if type(function) is types.FunctionType else ()
        functools.update_wrapper(self, function, updated=updated)
        self._is_strict, self._is_wide = is_strict, is_wide
        self._program: Program | None = None
        self._recorded_program: Program | None = None

    @hidden
    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        program = self._program
        if program is None or recording.active:
            if MODE == "off":
                return self.__wrapped__(*args, **keywords)
            program = self._current_program()
        state = [program.sites.entry, self.__wrapped__, args, keywords]
        return program.run(state) if program.shortcut(state) is None else state[1]

    def _current_program(self) -> Program:
        """A program that is being recorded notes its groups, so it is kept apart."""
        if recording.active:
            self._recorded_program = self._recorded_program or Program(self._settings())
            return self._recorded_program
        self._program = Program(self._settings())
        return self._program

    def _settings(self) -> Settings:
        patience = Patience.ORDINARY
        if self._is_strict or self._is_wide:
            patience = Patience.ENDLESS
        elif recording.is_on() or selecting.current() is not None:
            patience = Patience.SHIPPED
        return Settings(self._is_strict, self._is_wide, patience)

    def _explain(
        self, args: tuple[object, ...], keywords: dict[str, object], is_timed: bool = False
    ) -> Report:
        from .explaining import explained, profiled

        if MODE == "off":
            return Report(
                getattr(self, "__name__", "function"), (), (), "left to Python: TILEKERN_JIT=off"
            )
        return (profiled if is_timed else explained)(
            self.__wrapped__, self._settings(), (args, keywords)
        )

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        """A callable object's attributes stay its own, and can be read through the wrapper."""
        if name == "__wrapped__" or name not in getattr(self.__wrapped__, "__dict__", ()):
            raise AttributeError(f"'Jitted' object has no attribute {name!r}")
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[object, ...]:
        function = self.__wrapped__
        if type(function) is types.FunctionType and _named(function) is self:
            function = self._namesake
        return importlib.import_module("tilekern._pickles").jitted, (
            function,
            self._is_strict,
            self._is_wide,
        )

    @functools.cached_property
    def _namesake(self) -> types.FunctionType:
        """Return a copy of the function that `pickle` can find by name, since the wrapper took its own."""
        old = self.__wrapped__
        assert isinstance(old, types.FunctionType)
        new = types.FunctionType(
            old.__code__, old.__globals__, old.__name__, old.__defaults__, old.__closure__
        )
        new.__kwdefaults__, new.__doc__, new.__module__ = (
            old.__kwdefaults__,
            old.__doc__,
            old.__module__,
        )
        new.__qualname__ = f"{old.__qualname__}._namesake"
        return new

    def __repr__(self) -> str:
        return f"<jitted function {getattr(self, '__qualname__', self.__wrapped__)}>"


def _named(function: types.FunctionType) -> object:
    found: object = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found
