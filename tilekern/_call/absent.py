"""What a trimmed wheel has in place of the functions whose Python it leaves out."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .._ir.building import HELD_AS
from .._ship.selection import VariantNotBuiltError
from . import import_paths, selecting


class Absent:
    """An op or a fused function, which refuses every call."""

    __module__ = "tilekern._pickles"

    def __init__(self, name: str, source: object = None) -> None:
        self.__name__, self._source = name, source
        self.__doc__ = "It is not built in this trimmed tilekern."

    def __call__(self, *args: Any, **keywords: Any) -> NoReturn:
        given = *args, keywords.get("out"), keywords.get("dtype")
        dtypes = {name for each in given if (name := _dtype_name(each))}
        dtypes = dtypes or {HELD_AS.get(type(each), HELD_AS[float]).name for each in args[:1]}
        name = self.__name__
        path = import_paths.find(self._source, self._stands_for) if self._source else name
        raise VariantNotBuiltError(selecting.complaint(name, path, dtypes or {"float32"}))

    def _stands_for(self, value: object) -> bool:
        return value is self or value is self._source

    def __getattr__(self, name: str) -> "Absent":
        if name not in ("outer", "reduce", "accumulate"):
            raise AttributeError(name)
        return self if name == "outer" else Absent(f"{self.__name__}.{name}")

    def __reduce__(self) -> Any:
        return Absent, (self.__name__,)


def _dtype_name(value: Any) -> str | None:
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return str(np.dtype(value).name)
    dtype = getattr(np.asarray(value) if type(value) is list else value, "dtype", None)
    return dtype if dtype is None else str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def fuse(function: Any) -> Absent:
    """No fused function is built in this trimmed tilekern."""
    return Absent(function.__name__, function)


def jit(function: Any = None, /, *, strict: bool = False, wide: bool = False) -> Any:
    """No group is built in this trimmed tilekern, so the function runs on NumPy."""
    if function is None:
        return functools.partial(jit, strict=strict, wide=wide)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(jit(function.__func__, strict=strict, wide=wide))

    @functools.wraps(function)
    def plain(*args: Any, **keywords: Any) -> Any:
        selecting.not_built(f"the jitted {getattr(function, '__name__', 'function')}", strict)
        return function(*args, **keywords)

    return plain


def load_weights(path: Any) -> NoReturn:
    """This trimmed tilekern has no `Quantized`, which a checkpoint may hold."""
    remedy = selecting.complaint("dequantize", "dequantize", {"float32"})
    raise VariantNotBuiltError(f"load_weights comes with dequantize, and {remedy}")


def stand_in(name: str) -> Callable[..., Any]:
    return {"fuse": fuse, "jit": jit, "load_weights": load_weights}.get(name) or Absent(name)  # type: ignore[return-value]
