"""Lets a compiled loop call the plain function, for an op that has no compiled form on these arguments.

The function gets read-only views, so a call that would write raises and is left to Python. A trial on
small arrays gives the types of its results, and the loop checks each real result against those.
"""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._language.elements import Element, int32, int64
from ..._language.listings import Operand
from ..._language.records import WORD, fields_of
from ..._runtime.platform import HEADER, WRITEABLE, Array
from ..._schedule.groups.indices import dense_strides
from .. import policy
from ..bytecode.frames import disguised
from ..program.errors import is_from_signal_handler
from ..tracer.pure import plain
from ..tracer.stops import Fallback
from ..tracer.symbols import example_of
from ..tracer.values import Call, Frame, List, Value
from . import frame
from .boxing import applied, borrowed, boxed, copy_bytes
from .code import ONE, integer_of
from .context import Context
from .publishing import letting_python_run
from .sweeps import load, stored
from .values import BOOL, INT, Scalar, View, dtype_of, inside, members, python_number

_FIELDS = {name: HEADER + WORD * n for n, name in enumerate(fields_of(Array))}
_MOST_RESULTS, _USUAL_EXTENT = 8, 3


def by_numpy(cx: Context, caller: Frame, call: Call) -> Value:
    """Return the results, in slots. `caller` has the line that warnings are to name."""
    code, names = cx.code, tuple(call.keywords)
    values = [_private(cx, each) for each in (*call.args, *call.keywords.values())]
    for each in inside(tuple(values)):
        if isinstance(each, View):
            cx.count_pass(each.shape, policy.MOST_CALLED)
    expected = _trial(cx, call.function, values, names)
    cx.keep_gil()
    cx.spend(policy.NUMPY_CALL_FUEL)
    routine = caller.scope.routine
    relay = disguised(_attempted, routine.code, caller.scope.names, routine.origins[caller.pc].line)
    with letting_python_run(cx):
        args = [boxed(cx, each) for each in (is_left_to_python, call.function, *values)]
        result = applied(cx, relay, args, names)
        cx.check(code.ne(result, 0))
        # The list holds the result until the next one, so no exit has to release it.
        published = code.get("load", int64, cx.inputs.frame, frame.PUBLISHED)
        cx.call_c("PyList_SetItem", int32, published, len(cx.stores()[0]), result)
    found = _unboxed(cx, result, expected)
    cx.before_write()  # Python must not repeat a call that may have warned.
    return found


def _attempted(
    is_left: Callable[[BaseException], bool],
    function: Callable[..., object],
    /,
    *args: Any,
    **named: Any,
) -> object:
    """It runs with the user's globals, so it names none of this module's."""
    try:
        return function(*args, **named)
    except BaseException as error:
        del args, named
        if is_left(error):
            return None
        raise


def is_left_to_python(error: BaseException) -> bool:
    """Python repeats a call that fails, and raises its error. A signal handler's error goes on."""
    traceback.clear_frames(error.__traceback__)  # They hold views of slots, which will be freed.
    assert error.__traceback__
    own = error.with_traceback(error.__traceback__.tb_next)
    return isinstance(error, Exception) and not is_from_signal_handler(own)


def _private(cx: Context, value: Value) -> Value:
    """Return an argument of which the callee can change nothing, and in which none of the user's code is."""
    value = stored(cx, cx.imported(value))
    if isinstance(value, View) and value.is_mapped:
        raise Fallback("a memory map")
    if isinstance(value, Scalar | View):
        return value
    if isinstance(value, tuple | slice | List):
        return _like(value, [_private(cx, each) for each in members(value)], List)
    kind = cx.t.type_of(value)
    if kind is list or kind is tuple:
        if (items := cx.items_of(value)) is None:
            raise Fallback(f"a long {kind.__name__} as an argument")
        return _private(cx, List([*items]) if kind is list else tuple(items))
    return cx.t.constant(value) if kind is str else plain(cx.t, value)


def _like(value: Value, items: list[Value], make_list: Callable[[list[Value]], Value]) -> Value:
    if isinstance(value, List):
        return make_list(items)
    return slice(*items) if isinstance(value, slice) else tuple(items)


def _trial(cx: Context, function: Any, values: list[Value], names: tuple[str, ...]) -> object:
    """Return the function's result on samples. The first round's extents may not suit it, or its data."""
    count = len(values) - len(names)
    for least, number in (2, 0), (2, 1), (0, 0), (0, 1):
        samples = [_sample(cx, each, least, number) for each in values]
        try:
            result = function(*samples[:count], **dict(zip(names, samples[count:], strict=True)))
        except Exception as error:
            if is_from_signal_handler(error):
                raise
        else:
            return result
    raise Fallback


def _sample(cx: Context, value: Value, least: int, number: int) -> object:
    """Integers are this number, so that they can be indices, and all else is 1. An array is read-only."""

    def estimated(operand: Operand, otherwise: int) -> int:
        return otherwise if (known := cx.inputs.estimate(operand)) is None else example_of(known)

    if isinstance(value, View):
        shape = [integer_of(n) or max(estimated(n, _USUAL_EXTENT), least) for n in value.shape]
        strides = dense_strides(tuple(shape), value.dtype.itemsize, value.order)
        array = np.ndarray(shape, value.dtype, strides=strides if all(shape) else None)
        array[...] = number if value.dtype.kind in "iu" else 1
        array.flags.writeable = False
        return array
    if isinstance(value, Scalar):
        own = cx.settled(value)
        if (known := own.constant()) is not None:
            return known
        return own.kind(estimated(own.value, number) if own.dtype == INT else 1)
    if isinstance(value, tuple | slice | List):
        return _like(value, [_sample(cx, each, least, number) for each in members(value)], list)
    return cx.t.example(value)


def _unboxed(cx: Context, result: Operand, expected: Any) -> Value:
    code, kind = cx.code, type(expected)
    cx.check(code.eq(code.get("load", int64, result, HEADER - WORD), borrowed(cx, kind)))
    if kind is tuple and len(expected) <= _MOST_RESULTS:
        cx.check(code.eq(cx.call_c("PyTuple_Size", int64, result), len(expected)))
        items = (cx.call_c("PyTuple_GetItem", int64, result, n) for n in range(len(expected)))
        return tuple(_unboxed(cx, *pair) for pair in zip(items, expected, strict=True))
    if (dtype := dtype_of(kind)) is not None:
        return Scalar(dtype, load(code, dtype, result, HEADER))
    if kind is bool:
        return python_number(BOOL, code.eq(result, borrowed(cx, True)))
    if kind is not np.ndarray or not expected.flags.writeable:
        raise Fallback
    return _array(cx, result, expected)


def _array(cx: Context, result: Operand, expected: Any) -> View:
    """Copy a new array to a slot, if it has the dtype and the order of the trial's."""
    code = cx.code

    def field(name: str, element: Element = int64) -> Operand:
        return code.get("load", element, result, _FIELDS[name])

    dtype = expected.dtype
    if id(dtype) != id(dtype_of(dtype.type)):
        raise Fallback(f"the dtype {dtype}")
    order = sorted(range(expected.ndim), key=lambda axis: -expected.strides[axis])
    if not expected.transpose(order).flags.c_contiguous:
        raise Fallback
    cx.check(
        code.eq(field("dtype"), borrowed(cx, dtype)),
        code.eq(field("ndim", int32), expected.ndim),
        # A view of an argument would be read-only.
        code.ne(code.op("and", field("flags", int32), WRITEABLE), 0),
    )
    extents, strides = (
        [code.get("load", int64, words, WORD * n) for n in range(expected.ndim)]
        for words in (field("shape"), field("strides"))
    )
    # An extent of 1 has to be known, since it broadcasts.
    shape = tuple(ONE if n == 1 else each for n, each in zip(expected.shape, extents, strict=True))
    cx.check(*map(code.eq, shape, extents))
    copy = cx.allocate(dtype, shape, order)
    for extent, ours, theirs in zip(shape, copy.strides, strides, strict=True):
        cx.check(
            code.any(code.le(extent, 1), code.eq(code.product(shape), 0), code.eq(ours, theirs))
        )
    copy_bytes(cx, copy, copy.address, field("data"))
    return copy
