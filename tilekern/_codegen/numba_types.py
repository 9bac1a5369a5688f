"""The kernel language's values as Numba types, and the translation both ways."""

from typing import Any

from numba.core import cgutils, types
from numba.core.datamodel import models, register_default

from .._language.elements import Vector
from .values import BOOL, FLOAT, INTEGER, Value, as_value, llvm_type

_SCALARS = {INTEGER: types.int64, FLOAT: types.float64, BOOL: types.boolean}
NOTHING = cgutils.voidptr_t(None)
"""What stands at run time for a constant."""


class Native(types.Type):  # type: ignore[misc]
    """Lanes, a record, a span or a loop."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        super().__init__(str(kind))

    @property
    def key(self) -> Any:
        return self.kind

    def unify(self, context: Any, other: Any) -> Any:
        is_scalar = isinstance(other, (types.Number, types.Boolean))
        return self if is_scalar and isinstance(self.kind, Vector) else None


class Constant(types.Dummy):  # type: ignore[misc]
    """A Python object known at compile time: a function, a type or a tuple."""

    def __init__(self, value: Any) -> None:
        self.value = value
        super().__init__(getattr(value, "__name__", type(value).__name__))

    @property
    def key(self) -> Any:
        return self.value, repr(self.value)  # by value alone, 1 is 1.0 and 0.0 is -0.0


@register_default(Native)
class _NativeModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, native: Native) -> None:
        super().__init__(manager, native, llvm_type(native.kind))


register_default(Constant)(models.OpaqueModel)


def type_of(value: Any) -> Any:
    """The Numba type of what an emitter takes or returns."""
    if isinstance(value, Value):
        return _SCALARS.get(value.type) or Native(value.type)
    if type(value) is tuple:
        return types.BaseTuple.from_types([type_of(item) for item in value])
    return types.none if value is None else Constant(value)


def unpack(builder: Any, numba_type: Any, llvm: Any) -> Any:
    """From Numba's (type, LLVM value) to an emitter's argument."""
    if isinstance(numba_type, Constant):
        return numba_type.value
    if isinstance(numba_type, types.Literal):
        return as_value(numba_type.literal_value)
    if isinstance(numba_type, types.BaseTuple):
        items = enumerate(numba_type)
        return tuple(unpack(builder, item, builder.extract_value(llvm, n)) for n, item in items)
    if isinstance(numba_type, Native):
        return Value(numba_type.kind, llvm)
    if numba_type == types.none:
        return None
    is_float, is_bool = numba_type == types.float64, numba_type == types.boolean
    return Value(FLOAT if is_float else BOOL if is_bool else INTEGER, llvm)


def pack(context: Any, builder: Any, value: Any) -> Any:
    """From an emitter's result to the LLVM value that Numba keeps for `type_of` it."""
    if type(value) is tuple:
        items = [pack(context, builder, item) for item in value]
        return context.make_tuple(builder, type_of(value), items)
    return value.llvm if isinstance(value, Value) else NOTHING
