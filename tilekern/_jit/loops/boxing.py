"""Makes Python objects of a loop's values, in compiled code that holds the GIL.

A function here that returns a new reference returns 0 instead if memory runs out.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..._language.elements import int32, int64
from ..._language.listings import Operand
from ..._runtime.platform import WRITEABLE, numpy_constructors
from ..._schedule.groups.nodes import DType
from ..tracer.recorder import is_constant
from ..tracer.stops import Fallback
from ..tracer.values import List, Value
from . import frame
from .code import FALSE, Term
from .context import Context
from .sweeps import cell
from .values import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    PYTHON_TYPES,
    Boxed,
    Opaque,
    Packed,
    Scalar,
    TableView,
    View,
    is_computed,
    members,
)

_FROM_C: dict[DType, str] = {
    BOOL: "PyBool_FromLong",
    INT: "PyLong_FromLongLong",
    FLOAT: "PyFloat_FromDouble",
    COMPLEX: "PyComplex_FromDoubles",
}


def boxed(cx: Context, value: Value, of_array: Callable[[View], Operand] | None = None) -> Operand:
    """Return a new reference. By default an array is a read-only view, which must not outlive its slot."""
    if isinstance(value, Scalar):
        return _number(cx, value)
    if isinstance(value, View):
        return of_array(value) if of_array else new_array(cx, value, value.address)
    if isinstance(value, Boxed | Opaque):
        return owned(cx, value.reference)
    if isinstance(value, Packed):
        cx.catalog.require_boxed(value.origin)
    if isinstance(value, TableView):
        return applied(cx, value.method, [boxed(cx, value.table)])
    if not (is_computed(value) or isinstance(value, List)):
        return owned(cx, borrowed(cx, value))
    if not isinstance(value, tuple | slice | List):
        raise Fallback("this object as an argument or an item")
    items = [boxed(cx, each, of_array) for each in members(value)]
    if type(value) is slice:
        return applied(cx, slice, items)
    code, kind = cx.code, "List" if isinstance(value, List) else "Tuple"
    made = code.variable(code.convert(code.all(*(code.ne(each, 0) for each in items)), int64))
    with code.when(code.ne(code.read(made), 0)):
        code.assign(made, cx.call_c(f"Py{kind}_New", int64, len(items)))
    with code.when(code.ne(result := code.read(made), 0)):
        for n, each in enumerate(items):
            cx.call_c(f"Py{kind}_SetItem", int32, result, n, each)
    return result


def _number(cx: Context, x: Scalar) -> Operand:
    code = cx.code
    made, is_new = code.register(), code.lt(x.source, 0)
    code.assign(made, 0)
    if (is_old := code.not_(is_new)) != FALSE:
        with code.when(is_old):
            code.assign(made, owned(cx, object_at(cx, x.source)))
    if (is_numpys := code.all(is_new, x.is_numpy)) != FALSE:
        with code.when(is_numpys):
            make = cx.inputs.address("PyArray_Scalar", numpy_constructors()[1])
            dtype = borrowed(cx, np.dtype(x.dtype.type))
            code.assign(made, code.get("call", int64, make, cell(cx, x), dtype, 0))
    if (is_pythons := code.all(is_new, code.not_(x.is_numpy))) != FALSE and x.dtype in PYTHON_TYPES:
        with code.when(is_pythons):
            parts = [code.convert(x.value, int64)] if x.dtype == BOOL else x.parts
            code.assign(made, cx.call_c(_FROM_C[x.dtype], int64, *parts))
    return code.read(made)


def new_array(cx: Context, x: View, data: Term, *, is_writable: bool = False) -> Operand:
    """Return a new array with this layout. It has memory of its own if `data` is 0."""
    make = cx.inputs.address("PyArray_NewFromDescr", numpy_constructors()[0])
    kinds = borrowed(cx, np.ndarray), owned(cx, borrowed(cx, np.dtype(x.dtype.type)))
    layout = len(x.shape), cx.on_stack(x.shape), cx.on_stack(x.strides)
    return cx.code.get(
        "call", int64, make, *kinds, *layout, data, WRITEABLE if is_writable else 0, 0
    )


def copy_bytes(cx: Context, like: View, to: Operand, source: Operand) -> None:
    cx.call_c("memmove", int64, to, source, cx.code.product((*like.shape, like.dtype.itemsize)))


def applied(
    cx: Context, function: object, args: Sequence[Operand], names: tuple[str, ...] = ()
) -> Operand:
    """Return a new reference, or 0 with an exception set. The arguments' references are given up.

    The last arguments go by these names.
    """
    code, result = cx.code, cx.code.register()
    code.assign(result, 0)
    with code.when(code.all(*(code.ne(each, 0) for each in args))):
        count, keywords = len(args) - len(names), borrowed(cx, names) if names else 0
        call = borrowed(cx, function), cx.on_stack(args), count, keywords
        code.assign(result, cx.call_c("PyObject_Vectorcall", int64, *call))
    for each in args:
        cx.call_c("Py_DecRef", int64, each)
    return code.read(result)


def borrowed(cx: Context, value: Value) -> Operand:
    """Return the address of a constant's or a `Ref`'s object."""
    if not is_constant(value):  # A poll may make it anew, so its address is no input.
        return object_at(cx, cx.inputs.place(value))
    place = cx.inputs.place(value)
    return cx.inputs.address(("object", place), id(cx.inputs.objects[place]))


def object_at(cx: Context, place: Term) -> Operand:
    objects = cx.code.get("load", int64, cx.inputs.frame, frame.OBJECTS)
    return cx.call_c("PyList_GetItem", int64, objects, place)


def owned(cx: Context, reference: Operand) -> Operand:
    cx.call_c("Py_IncRef", int64, reference)
    return reference
