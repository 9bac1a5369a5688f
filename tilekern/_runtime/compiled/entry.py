"""The function that Python calls. It binds the arguments, finds their program and runs it.

A program's key is what Python's planning may depend on: each operand's type and dtype, whether it has
axes and is writable, an integer's sign and bit length, and the value of each option.
"""

from typing import Any

from ..._language.lanes import leading_zeros
from ..._language.memory import address_of, call, on_stack, record_at, span_at
from ..._language.records import WORD
from ..platform import (
    C_INT,
    CALLEE_OFFSET,
    WRITEABLE,
    array_at,
    data_of,
    dtype_word,
    items_of,
    type_of,
    word_at,
)
from . import python
from .calling import are_equal, perform
from .fast_path import DECLINED
from .records import BUCKET_BITS, MAX_OPERANDS, NEW_KEY, Callee, Context, Program

_GOLDEN = 0x61C8864680B583EB  # 2**64 over the golden ratio squared: it mixes into the high bits
_COUNT = 2**63 - 1  # the top bit of a count is a flag
_VALUE_WORDS, _KEY_WORDS = MAX_OPERANDS + 2, 2 * MAX_OPERANDS + 1
LARGEST_OPTION = 2**40  # integers beyond it share a key


def enter(function: int, arguments: int, count: int, names: int) -> Any:
    callee = record_at(Callee, word_at(function + CALLEE_OFFSET))
    context, args = callee.context, span_at(int, arguments, count & _COUNT)
    room = address_of(on_stack(int, _VALUE_WORDS)) + 2 * WORD  # see `consult`
    values = span_at(int, room, len(callee.defaults))
    first = args[0] if len(args) else 0
    if first == context.by_slots or first == context.known_apart:
        for slot in range(len(values)):
            values[slot] = args[slot + 1]
    elif not _bind(callee, args, names, values):
        return python.vectorcall(callee.unbound, arguments, len(args), names)

    key = _key(callee, values, on_stack(int, _KEY_WORDS))
    bucket = _hash(key) >> (64 - BUCKET_BITS) & ((1 << BUCKET_BITS) - 1)
    link = word_at(callee.buckets + WORD * bucket)
    while link != context.none and not are_equal(_program_of(link).key, key):
        link = items_of(link)[1]
    if link != context.none:
        python.hold(link)  # another thread may drop it while this one runs
    else:
        whole = span_at(int, address_of(key), len(key) + 1)
        whole[len(key)] = bucket
        link = python.consult(callee.consult, NEW_KEY, python.new_bytes(whole), values)
        if not link:
            return 0
    program = _program_of(link)
    if program.redirect:
        result = python.vectorcall(program.redirect, room, len(values), 0)
    else:
        result = DECLINED
        if program.try_fast_path:
            result = call(program.try_fast_path, address_of(callee), address_of(program), room)
        if result == DECLINED:
            result = perform(callee, program, values, first == context.known_apart)
    python.drop(link)
    return result


def _program_of(link: int) -> Any:
    return record_at(Program, data_of(items_of(link)[0]))


def _bind(callee: Callee, args: list[int], names: int, values: list[int]) -> bool:
    """Python sees to what is left: mistakes, and keywords that are not interned."""
    parameters, defaults, given = callee.parameters, callee.defaults, len(args)
    if given > callee.positional:
        return False
    for slot in range(len(values)):
        values[slot] = defaults[slot]
    for n in range(given):
        values[parameters[n].slot] = args[n]
    if names:
        keywords = items_of(names)
        for k in range(len(keywords)):
            n = max(given, callee.positional_only)
            while n < len(parameters) and parameters[n].name != keywords[k]:
                n += 1
            if n == len(parameters) or values[parameters[n].slot] != defaults[parameters[n].slot]:
                return False
            values[parameters[n].slot] = args[given + k]
    for n in range(given, callee.required):
        if not values[parameters[n].slot]:
            return False
    out = values[callee.first_out]
    if type_of(out) != callee.context.tuple:
        return callee.results == 1 or out == callee.context.none
    outs = items_of(out)
    if len(outs) != callee.results:
        return False
    for n in range(len(outs)):
        values[callee.first_out + n] = outs[n]
    return True


def _key(callee: Callee, values: list[int], words: list[int]) -> Any:
    context, used = callee.context, 0
    for slot in range(callee.operands):
        value = values[slot]
        kind, detail = type_of(value), 0
        if kind == context.ndarray or _is_subclass(context, value, kind):
            array = array_at(value)
            detail = dtype_word(array.dtype)
            kind |= (array.ndim & C_INT == 0) | (array.flags & WRITEABLE != 0) * 2
            if callee.is_specialized:
                detail += _hash(span_at(int, array.shape, array.ndim & C_INT)) * _GOLDEN
                detail += _hash(span_at(int, array.strides, array.ndim & C_INT))
        elif kind == context.bool:
            detail = value
        elif kind == context.int_type:
            detail = _size_class(value)
        words[used], words[used + 1] = kind, detail
        used += 2
    for slot in range(callee.first_option, len(values)):
        value = values[slot]
        words[used] = 0 if value == callee.defaults[slot] else _option_word(context, value)
        used += 1
    return span_at(int, address_of(words), used)


def _is_subclass(context: Context, value: int, kind: int) -> Any:
    if value == context.none or kind == context.bool or kind == context.float:
        return False
    return python.is_subtype(kind, context.ndarray) & C_INT != 0


def _size_class(integer: int) -> Any:
    overflow = on_stack(int, 1)
    value = python.as_signed(integer, address_of(overflow))
    if overflow[0] & C_INT == 0:
        return leading_zeros(value ^ (value >> 63)) ^ (value >> 63)
    if overflow[0] & C_INT != 1:
        return -128
    python.as_unsigned(integer)
    if not python.error_occurred():
        return 0
    python.clear_error()
    return 128


def _option_word(context: Context, value: int) -> Any:
    """The low bits tell the kinds apart. What has no plain value goes by its type, to be redirected."""
    kind, cell = type_of(value), on_stack(int, 1)
    if kind == context.str:
        cell[0] = value
        python.hold(value)
        python.intern(address_of(cell))
        python.drop(cell[0])
        return cell[0]
    if kind == context.int_type:
        number = python.as_signed(value, address_of(cell))
        if cell[0] & C_INT:
            number = LARGEST_OPTION if cell[0] & C_INT == 1 else -LARGEST_OPTION
        return max(-LARGEST_OPTION, min(number, LARGEST_OPTION)) * 4 + 1
    if python.is_subtype(kind, context.dtype) & C_INT:
        return dtype_word(value) + 2
    if (
        value == context.none
        or kind == context.bool
        or python.is_subtype(kind, context.type) & C_INT
    ):
        return value
    return kind + 3


def _hash(words: list[int]) -> int:
    total = 0
    for n in range(len(words)):
        total = total * 1_000_003 + words[n]
    return total * _GOLDEN
