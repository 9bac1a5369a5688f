"""Lets a compiled loop call the plain function, for an op that has no compiled form on these arguments.

The function gets read-only views, so a call that would write raises and is left to Python. A trial on
small arrays gives the types of its results, and the loop checks each real result against those.
"""

import enum
import functools
import inspect
import itertools
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._bytecode.frames import disguised
from ..._language.listings import Operand
from ..._schedule.groups.indices import dense_strides
from .. import policy
from ..program.errors import is_from_signal_handler
from ..tracer.pure import plain
from ..tracer.stops import Fallback
from ..tracer.symbols import example_of
from ..tracer.values import Call, List, Value
from .boxing import applied, borrowed, boxed
from .code import FALSE, TRUE, integer_of, literal
from .context import Context
from .items import ItemType, sampled
from .publishing import letting_python_run
from .sweeps import stored
from .unboxing import unboxed
from .values import (
    INT,
    Container,
    Opaque,
    Range,
    Scalar,
    View,
    inside,
    members,
    python_number,
)

_USUAL_EXTENT = 3


class _Fill(enum.Enum):
    """What a trial's arrays hold."""

    PLAIN = enum.auto()  # Integers are 0, so that they can be indices, and other numbers are 1.
    SHARES = enum.auto()  # Integers are 1, and other numbers sum to 1, as probabilities must.
    VARIED = enum.auto()  # A fit needs distinct points, and a system a nonsingular matrix.


def by_numpy(cx: Context, call: Call, generator: tuple[Value, object] | None = None) -> Value:
    """Return the result of a function that only reads, or of a generator's method, which also draws.

    `generator` has the method's owner, and another of its kind to try the method on.
    """
    code, names, caller = cx.code, tuple(call.keywords), cx.frame()
    if _may_overwrite(call):
        raise Fallback
    values = [_private(cx, arg) for arg in (*call.args, *call.keywords.values())]
    for array in (part for part in inside(tuple(values)) if isinstance(part, View)):
        cx.count_pass(array.shape, policy.MOST_CALLED)
    function: Any = call.function
    tried = functools.partial(function, generator[1]) if generator else function
    expected = _trial(cx, tried, values, names)
    if isinstance(expected, np.ndarray):
        cx.count_pass(tuple(map(literal, expected.shape)), policy.MOST_CALLED)
    if not _is_readable(item := sampled(expected)):
        raise Fallback
    if item.units == (True,):
        # The length of a vector may follow the data, as that of `unique` does.
        item = item._replace(units=(False,))
    cx.keep_gil()
    cx.spend(policy.NUMPY_CALL_FUEL, saves=False)
    if generator and cx.stores()[0]:
        cx.commit()
    # Python must not repeat a call that may have warned. In a generator it has to.
    if generator or not cx.is_frozen():
        cx.before_write()
    routine = caller.scope.routine
    relay = disguised(_attempted, routine.code, caller.scope.names, routine.origins[caller.pc].line)
    with letting_python_run(cx):
        given = is_left_to_python, call.function, *(generator or ())[:1], *values
        result = applied(cx, relay, [_boxed(cx, arg) for arg in given], names)
        slot = cx.slots.keep(result)
        cx.check(code.ne(result, 0), code.ne(result, borrowed(cx, None)))
        if generator:
            cx.finish_with(Opaque(result, slot))
    return _settled(cx, unboxed(cx, lambda: result, [item]), expected)


def _boxed(cx: Context, value: Value) -> Operand:
    """Rebuild a range from its bounds. The callee keeps no argument, so its identity does not matter."""
    if not isinstance(value, Range):
        return boxed(cx, value)
    numbers = (python_number(INT, each) for each in (value.start, value.stop, value.stride))
    return applied(cx, range, [boxed(cx, each) for each in numbers])


def _may_overwrite(call: Call) -> bool:
    """SciPy's compiled code may then write to an argument, whether or not that is read-only."""
    if not inspect.isfunction(call.function):
        return False
    given = *[*inspect.signature(call.function).parameters][: len(call.args)], *call.keywords
    return any(name.startswith("overwrite") for name in given)


def _is_readable(item: ItemType) -> bool:
    return all(map(_is_readable, item.members)) if item.kind is tuple else item.dtype is not None


def _settled(cx: Context, value: Value, expected: Any) -> Value:
    """Check that each number is Python's or NumPy's as in the trial."""
    if type(value) is tuple:
        return tuple(map(functools.partial(_settled, cx), value, expected))
    if not isinstance(value, Scalar):
        return value
    is_numpy = TRUE if isinstance(expected, np.generic) else FALSE
    cx.check(cx.code.eq(value.is_numpy, is_numpy))
    return Scalar(value.dtype, value.parts, is_numpy)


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
    if isinstance(value, Container):
        raise Fallback(f"a {value.type.__name__} as an argument")
    if isinstance(value, View) and value.is_mapped:
        raise Fallback("a memory map")
    if isinstance(value, Scalar | View | Range):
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
    for least, fill in itertools.product((2, 0), _Fill):
        samples = [_sample(cx, each, least, fill) for each in values]
        try:
            # LAPACK prints a complaint if it is given a NaN.
            with np.errstate(invalid="raise"):
                result = function(
                    *samples[:count], **dict(zip(names, samples[count:], strict=True))
                )
        except Exception as error:
            if is_from_signal_handler(error):
                raise
        else:
            return result
    raise Fallback


def _sample(cx: Context, value: Value, least: int, fill: _Fill) -> object:
    """An array is read-only, and has extents of at least `least` where they are not constants."""
    number = int(fill is not _Fill.PLAIN)

    def estimated(operand: Operand, otherwise: int) -> int:
        return otherwise if (known := cx.inputs.estimate(operand)) is None else example_of(known)

    if isinstance(value, View):
        shape = [integer_of(n) or max(estimated(n, _USUAL_EXTENT), least) for n in value.shape]
        strides = dense_strides(tuple(shape), value.dtype.itemsize, value.order)
        array = np.ndarray(shape, value.dtype, strides=strides if all(shape) else None)
        share = 1 / array.size if number and array.size else 1
        array[...] = number if value.dtype.kind in "iu" else share
        if fill is _Fill.VARIED:
            array[...] = 8 + 7 * np.sin(np.arange(array.size) ** 2.0).reshape(shape)
        array.flags.writeable = False
        return array
    if isinstance(value, Scalar):
        own = cx.settled(value)
        if (known := own.constant()) is not None:
            return known
        return own.kind(estimated(own.value, number * (1 + least)) if own.dtype == INT else 1)
    if isinstance(value, Range):
        return range(
            estimated(value.start, 0),
            estimated(value.stop, _USUAL_EXTENT),
            estimated(value.stride, 1),
        )
    if isinstance(value, tuple | slice | List):
        return _like(value, [_sample(cx, each, least, fill) for each in members(value)], list)
    return cx.t.example(value)
