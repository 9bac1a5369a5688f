"""The public functions' signatures, for editors and type checkers.

On NumPy's arrays a result has a type. On others it is the other library's, and so `Any`.
"""

from collections.abc import Hashable, Sequence
from typing import (
    Any,
    Literal,
    Protocol,
    SupportsIndex,
    TypeAlias,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import numpy as np
from numpy.typing import ArrayLike, NDArray
from numpy.typing import DTypeLike as DTypeLike

Array: TypeAlias = NDArray[Any]
Pair: TypeAlias = tuple[Array, Array]
Number: TypeAlias = np.number[Any]
Plain: TypeAlias = Array | np.generic | complex | list[Any]
PlainOut: TypeAlias = Array | tuple[Array | None, ...] | None
Out: TypeAlias = ArrayLike | tuple[ArrayLike | None, ...] | None
Order: TypeAlias = Literal["K", "A", "C", "F"] | None
Axes: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...]

Result = TypeVar("Result", covariant=True)
Whole = TypeVar("Whole", covariant=True)  # a reduction's result over all axes


class Keywords(TypedDict, total=False):
    where: ArrayLike
    casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"]
    dtype: DTypeLike | None
    order: Order


class InexactKeywords(Keywords, total=False):
    precision: Literal["high", "fast"]


class CastKeywords(TypedDict, total=False):
    saturate: bool
    order: Order


class SearchKeywords(TypedDict, total=False):
    fill: SupportsIndex | None
    dim: Hashable | Sequence[Hashable]
    skipna: bool | None
    keep_attrs: bool | None


class Named(Protocol):
    __name__: str


class Unary(Named, Protocol[Result]):
    @overload
    def __call__(self, x: Array, /, out: PlainOut = None, **more: Unpack[Keywords]) -> Result: ...
    @overload
    def __call__(self, x: ArrayLike, /, out: Out = None, **more: Unpack[Keywords]) -> Any: ...


class UnaryWithPrecision(Named, Protocol):
    @overload
    def __call__(
        self, x: Array, /, out: PlainOut = None, **more: Unpack[InexactKeywords]
    ) -> Array: ...
    @overload
    def __call__(
        self, x: ArrayLike, /, out: Out = None, **more: Unpack[InexactKeywords]
    ) -> Any: ...


class WithMethods(Named, Protocol):
    """`reduce` and `accumulate` are only on the ops that the docs list."""

    reduce: "Reduction[Array, Any]"
    accumulate: "General[Array]"
    outer: "General[Array]"


class Binary(WithMethods, Protocol[Result]):
    @overload
    def __call__(
        self, x1: Array, x2: Plain, /, out: PlainOut = None, **more: Unpack[Keywords]
    ) -> Result: ...
    @overload
    def __call__(
        self, x1: Plain, x2: Array, /, out: PlainOut = None, **more: Unpack[Keywords]
    ) -> Result: ...
    @overload
    def __call__(
        self, x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **more: Unpack[Keywords]
    ) -> Any: ...


class WithPrecision(WithMethods, Protocol):
    @overload
    def __call__(
        self, x1: Array, x2: Plain, /, out: PlainOut = None, **more: Unpack[InexactKeywords]
    ) -> Array: ...
    @overload
    def __call__(
        self, x1: Plain, x2: Array, /, out: PlainOut = None, **more: Unpack[InexactKeywords]
    ) -> Array: ...
    @overload
    def __call__(
        self, x1: ArrayLike, x2: ArrayLike, /, out: Out = None, **more: Unpack[InexactKeywords]
    ) -> Any: ...


class Ternary(Named, Protocol):
    @overload
    def __call__(
        self, a: Plain, b: Array, c: Plain, /, out: PlainOut = None, **more: Unpack[Keywords]
    ) -> Array: ...
    @overload
    def __call__(
        self, a: Array, b: Plain, c: Plain, /, out: PlainOut = None, **more: Unpack[Keywords]
    ) -> Array: ...
    @overload
    def __call__(
        self, a: ArrayLike, b: ArrayLike, c: ArrayLike, /, out: Out = None, **more: Unpack[Keywords]
    ) -> Any: ...


class Conversion(Named, Protocol):
    @overload
    def __call__(
        self, x: Array, dtype: DTypeLike, /, out: PlainOut = None, **more: Unpack[CastKeywords]
    ) -> Array: ...
    @overload
    def __call__(
        self, x: ArrayLike, dtype: Any, /, out: Out = None, **more: Unpack[CastKeywords]
    ) -> Any: ...


class Choice(Named, Protocol):
    @overload
    def __call__(
        self, condition: Array, x: Plain, y: Plain, /, out: PlainOut = None, *, order: Order = "K"
    ) -> Array: ...
    @overload
    def __call__(self, condition: ArrayLike, /, *args: Any, **more: Any) -> Any: ...


class Merge(Named, Protocol):
    @overload
    def __call__(
        self,
        v0: Array,
        i0: Plain,
        v1: Plain,
        i1: Plain,
        /,
        out: PlainOut = None,
        *,
        skip_nan: bool = False,
    ) -> Pair: ...
    @overload
    def __call__(
        self,
        v0: ArrayLike,
        i0: ArrayLike,
        v1: ArrayLike,
        i1: ArrayLike,
        /,
        out: Out = None,
        *,
        skip_nan: bool = False,
    ) -> Any: ...


class ArgReduction(Named, Protocol[Result, Whole]):
    @overload
    def __call__(self, x: Array, /) -> Whole: ...
    @overload
    def __call__(
        self,
        x: Array,
        /,
        axis: Axes,
        out: PlainOut = None,
        *,
        keepdims: bool = False,
        **more: Unpack[SearchKeywords],
    ) -> Result: ...
    @overload
    def __call__(
        self,
        x: ArrayLike,
        /,
        axis: Axes | None = None,
        out: Out = None,
        *,
        keepdims: bool = False,
        **more: Unpack[SearchKeywords],
    ) -> Any: ...


class Reduction(Named, Protocol[Result, Whole]):
    """What follows the axis is as in NumPy's function of that name."""

    @overload
    def __call__(self, a: Array) -> Whole: ...
    @overload
    def __call__(self, a: Array, axis: Axes, *args: Any, **more: Any) -> Result: ...
    @overload
    def __call__(self, a: ArrayLike, axis: Axes | None = None, *args: Any, **more: Any) -> Any: ...


class General(Named, Protocol[Result]):
    """`help` has its parameters."""

    @overload
    def __call__(self, a: Array, /, *args: Any, **more: Any) -> Result: ...
    @overload
    def __call__(self, *args: Any, **more: Any) -> Any: ...
