"""The public functions' signatures, for editors and type checkers."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, Protocol, SupportsIndex, TypeAlias

from numpy.typing import ArrayLike
from numpy.typing import DTypeLike as DTypeLike

Operand: TypeAlias = ArrayLike
Out: TypeAlias = ArrayLike | tuple[ArrayLike | None, ...] | None
Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]
Order: TypeAlias = Literal["K", "A", "C", "F"] | None
Dim: TypeAlias = Hashable | Sequence[Hashable]
Precision: TypeAlias = Literal["high", "fast"]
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
        order: Order = "K",
    ) -> Any: ...


class Unary(Protocol):
    __name__: str

    def __call__(
        self,
        x: Operand,
        /,
        out: Out = None,
        *,
        where: Operand = True,
        casting: Casting = "same_kind",
        dtype: DTypeLike | None = None,
        order: Order = "K",
    ) -> Any: ...


class UnaryWithPrecision(Protocol):
    __name__: str

    def __call__(
        self,
        x: Operand,
        /,
        out: Out = None,
        *,
        where: Operand = True,
        casting: Casting = "same_kind",
        dtype: DTypeLike | None = None,
        order: Order = "K",
        precision: Precision = "high",
    ) -> Any: ...


class WithPrecision(Protocol):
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
        order: Order = "K",
        precision: Precision = "high",
    ) -> Any: ...


class Ternary(Protocol):
    __name__: str

    def __call__(
        self,
        a: Operand,
        b: Operand,
        c: Operand,
        /,
        out: Out = None,
        *,
        where: Operand = True,
        casting: Casting = "same_kind",
        dtype: DTypeLike | None = None,
        order: Order = "K",
    ) -> Any: ...


class Conversion(Protocol):
    __name__: str

    def __call__(
        self,
        x: Operand,
        dtype: DTypeLike,
        /,
        out: Out = None,
        *,
        saturate: bool = False,
        order: Order = "K",
    ) -> Any: ...


class Merge(Protocol):
    __name__: str

    def __call__(
        self,
        v0: Operand,
        i0: Operand,
        v1: Operand,
        i1: Operand,
        /,
        out: Out = None,
        *,
        skip_nan: bool = False,
    ) -> Any: ...


class ArgReduction(Protocol):
    __name__: str

    def __call__(
        self,
        x: Operand,
        /,
        axis: Reduced = None,
        out: Out = None,
        *,
        keepdims: bool = False,
        fill: SupportsIndex | None = None,
        dim: Dim = None,
        skipna: bool | None = None,
        keep_attrs: bool | None = None,
    ) -> Any: ...


class Reduction(Protocol):
    """What follows the axis is as in NumPy's function of that name."""

    __name__: str

    def __call__(self, a: Operand, axis: Reduced = None, *args: Any, **keywords: Any) -> Any: ...
