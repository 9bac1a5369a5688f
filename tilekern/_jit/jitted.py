"""`jit`, the object that it returns, and `profile`."""

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any, TypeVar, overload

from .._bytecode.intrinsics import hidden
from .._call import recording, selecting
from .._ir.caching import cached_property
from .._runtime.uninterruptible import run_uninterruptibly
from .launch.kernels import MODE
from .policy import Patience
from .report import Report
from .runner import Program
from .tracer.blocks import Settings
from .tracer.calls import Wrapper

Wrapped = TypeVar("Wrapped", bound=Callable[..., Any])


@overload
def jit(function: Wrapped, /, *, strict: bool = False, wide: bool = False) -> Wrapped: ...
@overload
def jit(*, strict: bool = False, wide: bool = False) -> Callable[[Wrapped], Wrapped]: ...
def jit(function: Any = None, /, *, strict: bool = False, wide: bool = False) -> Any:
    """The same function, with its NumPy ops fused into a few threaded passes over memory.

    It does what the plain one does on every call. What cannot fuse is a break, which NumPy or Python
    does; with `strict` that is a TypeError. With `wide`, narrow floats stay in float32 from op to op.

    >>> normalized = tk.jit(lambda x: (x - x.mean()) / x.std())
    >>> normalized(np.array([1.0, 3.0]))
    array([-1.,  1.])
    """
    if function is None:
        return functools.partial(jit, strict=strict, wide=wide)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(jit(function.__func__, strict=strict, wide=wide))
    if not callable(function):
        raise TypeError(f"jit: {function!r} is not a function; pass strict= and wide= by name")
    plain = function.__wrapped__ if type(function) is Jitted else function
    return Jitted(plain, bool(strict), bool(wide))


def profile(jitted: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Like `explain`, with the time of each group and break, and of the whole call with and without `jit`.

    The function runs four times in each way, on copies of its arguments. The quickest calls count.
    """
    if isinstance(jitted, types.MethodType):
        args, jitted = (jitted.__self__, *args), jitted.__func__
    if not isinstance(jitted, Jitted):
        raise TypeError(f"profile: {jitted!r} is not jitted; pass tk.jit(function)")
    return jitted._explain(args, kwargs, is_timed=True)


jit.__module__ = "tilekern"  # Pickles name it, and the package never moves.


@functools.cache
def _loop_compiler() -> Any:
    """Most functions have no loop to compile, so their first call does without these modules."""

    def load() -> Any:
        from . import loop_rules  # noqa: F401  (It registers its rules.)
        from .loops.entering import entered

        return entered

    return run_uninterruptibly(load)


def _enter_loop(*args: Any) -> Any:
    return _loop_compiler()(*args)


class Jitted(Wrapper):
    # The instance's dict has the function's own attributes, which must not hide these.
    __slots__ = "_is_strict", "_is_wide", "_own_call", "_program", "_recorded_program"

    def __init__(self, function: Callable[..., object], is_strict: bool, is_wide: bool) -> None:
        updated = functools.WRAPPER_UPDATES if type(function) is types.FunctionType else ()
        functools.update_wrapper(self, function, updated=updated)
        self._is_strict, self._is_wide = is_strict, is_wide
        self._own_call = None if is_strict or is_wide else _name_if_recursive(function)
        self._program: Program | None = None
        self._recorded_program: Program | None = None

    @hidden
    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        # Once Python has taken over a recursion on numbers, entering again would only cost time.
        if self._own_call and sys._getframe(1).f_code.co_qualname is self._own_call:
            for arg in args:
                if type(arg) is not int and type(arg) is not float:
                    break
            else:
                return self.__wrapped__(*args, **keywords)
        program = self._program
        if program is None or recording.active:
            if MODE == "off":
                return self.__wrapped__(*args, **keywords)
            program = self._current_program()
        state = [program.sites.entry, self.__wrapped__, args, keywords]
        return program.run(state) if program.shortcut(state) is None else state[1]

    def _current_program(self) -> Program:
        """A program that is being recorded notes its groups, so it is kept apart."""
        if self._is_strict:
            recording.note_strict_jit()
            if not selecting.has_jit():
                selecting.not_built(f"the jitted {getattr(self, '__name__', 'function')}", True)
        if recording.active:
            self._recorded_program = self._recorded_program or Program(self._settings())
            return self._recorded_program
        self._program = Program(self._settings())
        return self._program

    def _settings(self) -> Settings:
        patience = Patience.ORDINARY
        if self._is_strict or self._is_wide:
            patience = Patience.ENDLESS
        elif recording.is_on():
            patience = Patience.RECORDED
        return Settings(self._is_strict, self._is_wide, patience, _enter_loop)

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
        named = _named(function) if type(function) is types.FunctionType else None
        if isinstance(named, Jitted) and named.__wrapped__ is function:
            function = named._namesake
        return functools.partial(jit, strict=self._is_strict, wide=self._is_wide), (function,)

    @cached_property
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


def _name_if_recursive(function: object) -> str | None:
    if type(function) is not types.FunctionType:
        return None
    code = function.__code__
    return code.co_qualname if code.co_name in (*code.co_names, *code.co_freevars) else None


def _named(function: types.FunctionType) -> object:
    found: object = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found
