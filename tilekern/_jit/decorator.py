"""`jit` and `profile`. What they need is imported when they are first used."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar, overload

from .report import Report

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
    from .jitted import Jitted

    plain = function.__wrapped__ if type(function) is Jitted else function
    return Jitted(plain, bool(strict), bool(wide))


def profile(jitted: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Like `explain`, with the time of each group and break, and of the whole call with and without `jit`.

    The function runs four times in each way, on copies of its array arguments. The quickest calls count.
    """
    from .jitted import Jitted

    if isinstance(jitted, types.MethodType):
        args, jitted = (jitted.__self__, *args), jitted.__func__
    if not isinstance(jitted, Jitted):
        raise TypeError(f"profile: {jitted!r} is not jitted; pass tk.jit(function)")
    return jitted._explain(args, kwargs, is_timed=True)
