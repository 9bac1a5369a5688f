"""Does a loop's stores to attributes, items, globals and cells, which it keeps in registers meanwhile.

Signal handlers and other threads run only between bytecodes. So a loop that stores holds the GIL, checks
on entry that each location still holds what was read, and publishes its values before any Python code
runs. Others then find the state of a point that the plain loop passes, and none of their stores is lost.
"""

from collections.abc import Sequence

from ..._language.elements import Element, int32, int64
from ..._language.listings import Operand
from ..._runtime.platform import numpy_constructors
from ..._schedule.groups.nodes import DType
from ..tracer.heap import Entry
from ..tracer.stops import Fallback
from ..tracer.values import Value
from . import foreign, frame
from .code import Term
from .context import Context
from .sweeps import cell
from .values import BOOL, COMPLEX, DTYPES, FLOAT, INT, PYTHON_TYPES, Scalar, View, is_computed

_FROM_C: dict[DType, str] = {
    BOOL: "PyBool_FromLong",
    INT: "PyLong_FromLongLong",
    FLOAT: "PyFloat_FromDouble",
    COMPLEX: "PyComplex_FromDoubles",
}


def require_publishable(cx: Context, value: Value, is_item: bool = False) -> None:
    """Leave a store to Python unless `publish` can make its object."""
    if isinstance(value, View) and not is_item:
        made = cx.code.definitions.get(value.identity)  # type: ignore[arg-type]
        if made and made.op == "add":  # `Context.named` has made it.
            raise Fallback("a store of a view to an attribute, an item or a global")
        cx.check(cx.code.eq(value.identity, 0))
    elif type(value) is tuple:
        for each in value:
            require_publishable(cx, each, True)
    elif is_computed(value) and not isinstance(value, Scalar):
        raise Fallback("a store of this object to an attribute, an item or a global")


def are_unchanged(cx: Context, locations: Sequence[Entry]) -> Operand:
    """Return whether each location holds the object that was last read from it or published."""
    code, found = cx.code, []
    for n, location in enumerate(locations):
        now = _access(cx, "Get", location, int64)
        cx.call_c("Py_DecRef", int64, now)
        with code.otherwise(code.ne(now, 0)):
            cx.call_c("PyErr_Clear", int64)
        found.append(code.eq(now, _published(cx, n)))
    return code.all(*found)


def publish(cx: Context, locations: Sequence[Entry], values: Sequence[Value]) -> None:
    """Store the values. If there is no memory for one, its MemoryError stays set."""
    code, published = cx.code, cx.code.get("load", int64, cx.inputs.frame, frame.PUBLISHED)
    for n, (location, value) in enumerate(zip(locations, values, strict=True)):
        made = _array(cx, value, values[:n]) if isinstance(value, View) else boxed(cx, value)
        with code.when(code.ne(made, 0)):
            _access(cx, "Set", location, int32, made)
            cx.call_c("PyList_SetItem", int32, published, n, made)


def poll(cx: Context, locations: Sequence[Entry], values: Sequence[Value]) -> None:
    """Let Python run now and then. The loop goes on if nobody has changed or kept what it published."""
    code, base = cx.code, cx.inputs.frame
    with code.otherwise(code.le(0, code.read(cx.fuel)), "poll"):
        if not locations:
            cx.serve()
            return
        publish(cx, locations, values)
        code.do("store", base, frame.IS_PUBLISHED, 1)
        cx.check(code.eq(cx.call_c("PyErr_Occurred", int64), 0))
        arrays = [(x, _published(cx, n)) for n, x in enumerate(values) if isinstance(x, View)]
        counts = [code.get("load", int32, made, 0) for _, made in arrays]
        cx.serve()
        cx.check(are_unchanged(cx, locations))
        for (x, made), count in zip(arrays, counts, strict=True):
            with code.when(code.ne(x.slot, 0)):
                cx.check(code.eq(code.get("load", int32, made, 0), count))
                _copy(cx, x, x.address, code.get("load", int64, made, foreign.DATA))
        code.do("store", base, frame.IS_PUBLISHED, 0)


def boxed(cx: Context, value: Value) -> Operand:
    """Return a new reference to a number, an object or a tuple of those. It is 0 if memory runs out."""
    code = cx.code
    if type(value) is tuple and is_computed(value):
        items = [boxed(cx, each) for each in value]
        made = code.variable(code.convert(code.all(*(code.ne(each, 0) for each in items)), int64))
        with code.when(code.ne(code.read(made), 0)):
            code.assign(made, cx.call_c("PyTuple_New", int64, len(items)))
        result = code.read(made)
        with code.when(code.ne(result, 0)):
            for n, each in enumerate(items):
                cx.call_c("PyTuple_SetItem", int32, result, n, each)
        return result
    if not isinstance(value, Scalar):
        return _owned(cx, _object(cx, cx.inputs.place(value)))
    made, is_new = code.register(), code.lt(value.source, 0)
    code.assign(made, 0)
    with code.when(code.not_(is_new)):
        code.assign(made, _owned(cx, _object(cx, value.source)))
    with code.when(code.all(is_new, value.is_numpy)):
        make = cx.inputs.address("PyArray_Scalar", numpy_constructors()[1])
        code.assign(made, code.get("call", int64, make, cell(cx, value), _dtype(cx, value), 0))
    if value.dtype in PYTHON_TYPES:
        with code.when(code.all(is_new, code.not_(value.is_numpy))):
            parts = [code.convert(value.value, int64)] if value.dtype == BOOL else value.parts
            code.assign(made, cx.call_c(_FROM_C[value.dtype], int64, *parts))
    return code.read(made)


def _array(cx: Context, x: View, earlier: Sequence[Value]) -> Operand:
    """Return a new reference to an input, or to a copy of a slot's array that all its locations share."""
    code = cx.code
    made, is_input = code.register(), code.eq(x.slot, 0)
    code.assign(made, 0)
    with code.when(is_input):
        code.assign(made, _object(cx, x.source))
    for n, other in enumerate(earlier):
        if isinstance(other, View):
            with code.when(code.all(code.not_(is_input), code.eq(other.slot, x.slot))):
                code.assign(made, _published(cx, n))
    with code.when(code.eq(_owned(cx, code.read(made)), 0)):
        make = cx.inputs.address("PyArray_NewFromDescr", numpy_constructors()[0])
        kinds = _object(cx, cx.inputs.place(View.kind)), _owned(cx, _dtype(cx, x))
        layout = len(x.shape), cx.on_stack(x.shape), cx.on_stack(x.strides)
        code.assign(made, copy := code.get("call", int64, make, *kinds, *layout, 0, 0, 0))
        with code.when(code.ne(copy, 0)):
            _copy(cx, x, code.get("load", int64, copy, foreign.DATA), x.address)
    return code.read(made)


def _copy(cx: Context, like: View, to: Operand, source: Operand) -> None:
    size = cx.code.product((*like.shape, like.dtype.itemsize))
    cx.call_c("memmove", int64, to, source, size)


def _access(cx: Context, verb: str, location: Entry, result: Element, *value: Operand) -> Operand:
    kind, key = ("Attr", "cell_contents") if location.is_cell else ("Item", location.key)
    objects = (_object(cx, cx.inputs.place(each)) for each in (location.container, key))
    return cx.call_c(f"PyObject_{verb}{kind}", result, *objects, *value)


def _object(cx: Context, place: Term) -> Operand:
    objects = cx.code.get("load", int64, cx.inputs.frame, frame.OBJECTS)
    return cx.call_c("PyTuple_GetItem", int64, objects, place)


def _published(cx: Context, number: int) -> Operand:
    published = cx.code.get("load", int64, cx.inputs.frame, frame.PUBLISHED)
    return cx.call_c("PyList_GetItem", int64, published, number)


def _dtype(cx: Context, x: Scalar | View) -> Operand:
    return _object(cx, cx.inputs.place(DTYPES[x.dtype.type]))


def _owned(cx: Context, reference: Operand) -> Operand:
    cx.call_c("Py_IncRef", int64, reference)
    return reference
