"""The public functions' signatures, for editors and type checkers."""

from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

__all__ = ["ArgReduction", "Axpy", "Binary", "Casting", "DTypeLike", "Operand", "Out", "Reduced"]

Operand: TypeAlias = ArrayLike
Out: TypeAlias = np.ndarray[Any, Any] | tuple[np.ndarray[Any, Any] | None, ...] | None
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
Reduced: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | None


class Binary(Protocol):
    __name__: str

    def __call__(
        self,
        x1: Operand,
        x2: Operand,
        /,
        out: Out = None,
        *,
        where: Operand = True,
        casting: Casting = "same_kind",
        dtype: DTypeLike | None = None,
    ) -> Any: ...


class Axpy(Protocol):
    __name__: str

    def __call__(
        self,
        alpha: Operand,
        x: Operand,
        y: Operand,
        /,
        out: Out = None,
        *,
        where: Operand = True,
        casting: Casting = "same_kind",
        dtype: DTypeLike | None = None,
    ) -> Any: ...


class ArgReduction(Protocol):
    __name__: str

    def __call__(
        self, x: Operand, /, axis: Reduced = None, out: Out = None, *, keepdims: bool = False
    ) -> Any: ...
