"""Translates the bytecode of each CPython release into one small set of stack operations.

An instruction that computes something becomes `APPLY` of a function. One that is not listed here
becomes `NATIVE`, at which CPython takes over the frame. The stack is the same as CPython's between
any two instructions, which is what makes that possible.
"""

import dis
import enum
import operator
import sys
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from . import intrinsics
from .intrinsics import DONE, NULL

_VERSION = sys.version_info[:2]
_LOOP_SLOTS = 2 if _VERSION >= (3, 15) else 1  # The lower one holds the iterator.


class Kind(enum.Enum):
    """The comments say what `Operation.number` and `Operation.value` hold."""

    PUSH = enum.auto()  # The value.
    POP = enum.auto()
    COPY = enum.auto()  # The depth, counted from 1.
    SWAP = enum.auto()  # The depth.
    SPREAD = enum.auto()  # It replaces a tuple by its items, the first on top.
    LOAD = enum.auto()  # The variable's number, as for the next six.
    TAKE = enum.auto()  # It loads a variable, even an unbound one, and unbinds it.
    STORE = enum.auto()
    DELETE = enum.auto()
    MAKE_CELL = enum.auto()
    LOAD_CELL = enum.auto()
    STORE_CELL = enum.auto()
    GLOBALS = enum.auto()  # It pushes the dict of globals.
    LOAD_GLOBAL = enum.auto()  # The name.
    MAKE_FUNCTION = enum.auto()
    SET_FUNCTION_PART = enum.auto()  # The attribute's name.
    APPLY = enum.auto()  # How many slots it pops, and an `StackCall`.
    CALL = enum.auto()  # How many arguments it has. Their keywords are on top of the stack.
    JUMP = enum.auto()  # The target, as for the next two.
    JUMP_IF = enum.auto()  # It pops a bool, and jumps if that is the value.
    JUMP_IF_DONE = enum.auto()  # How many slots it pops if it jumps.
    RETURN = enum.auto()
    START_GENERATOR = enum.auto()
    YIELD = enum.auto()
    NATIVE = enum.auto()  # The instruction's name.


class StackCall(NamedTuple):
    function: Callable[..., object]
    depths: tuple[int, ...]  # Where its arguments are on the stack, counted from 1.
    constants: tuple[object, ...]  # Further arguments.


class Operation(NamedTuple):
    kind: Kind
    number: int = 0
    value: object = None


Operations: TypeAlias = list[Operation]

_POP = Operation(Kind.POP)
_SYMBOLS = "+ - * / // % ** @ << >> & | ^".split()  # noqa: SIM905
_NAMES = "add sub mul truediv floordiv mod pow matmul lshift rshift and or xor".split()  # noqa: SIM905
_OPERATORS = {
    **{symbol: f"__{name}__" for symbol, name in zip(_SYMBOLS, _NAMES, strict=True)},
    **{f"{symbol}=": f"__i{name}__" for symbol, name in zip(_SYMBOLS, _NAMES, strict=True)},
    **{"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge", "[]": "getitem"},
}
_FUNCTION_PARTS = "__defaults__", "__kwdefaults__", "__annotations__", "__closure__", "__annotate__"
_CONVERSIONS = str, repr, ascii
_BUILDERS: dict[str, Callable[..., object]] = {
    "BUILD_TUPLE": intrinsics.build_tuple,
    "BUILD_LIST": intrinsics.build_list,
    "BUILD_SET": intrinsics.build_set,
    "BUILD_SLICE": slice,
    "BUILD_STRING": intrinsics.build_string,
}
_ADDERS: dict[str, Callable[..., object]] = {
    "LIST_APPEND": list.append,
    "LIST_EXTEND": list.extend,
    "SET_ADD": set.add,
    "SET_UPDATE": set.update,
    "DICT_UPDATE": intrinsics.update,
    "DICT_MERGE": intrinsics.merge_keywords,
}
_VARIABLE_KINDS = {
    "LOAD_FAST_AND_CLEAR": Kind.TAKE,
    "LOAD_CLOSURE": Kind.LOAD,
    "MAKE_CELL": Kind.MAKE_CELL,
    "LOAD_DEREF": Kind.LOAD_CELL,
    "STORE_DEREF": Kind.STORE_CELL,
}


def _push(value: object) -> Operation:
    return Operation(Kind.PUSH, 0, value)


def _apply(function: Callable[..., object], count: int, *constants: object) -> Operation:
    """Replace the top slots by the function of them, taken in the order in which they were pushed."""
    return _picking(function, count, tuple(range(count, 0, -1)), *constants)


def _picking(
    function: Callable[..., object], pops: int, depths: tuple[int, ...], *constants: object
) -> Operation:
    return Operation(Kind.APPLY, pops, StackCall(function, depths, constants))


def _with_null(is_callee: int) -> Operations:
    """Add the NULL that goes with a callee that has no `self`."""
    swap = [Operation(Kind.SWAP, 2)] if _VERSION < (3, 13) else []
    return [_push(NULL), *swap] if is_callee else []


_STORE_ITEM = [_picking(operator.setitem, 3, (2, 1, 3)), _POP]
_FIXED: dict[str, Operations] = {
    **{name: [] for name in ("NOP", "RESUME", "PRECALL", "NOT_TAKEN", "EXTENDED_ARG", "KW_NAMES")},
    "COPY_FREE_VARS": [],  # A frame starts with its free variables in place.
    "POP_TOP": [_POP],
    "END_FOR": [_POP] * (2 if _VERSION == (3, 12) else 1),
    "POP_ITER": [_POP] * _LOOP_SLOTS,
    "PUSH_NULL": [_push(NULL)],
    "LOAD_ASSERTION_ERROR": [_push(AssertionError)],
    "RETURN_VALUE": [Operation(Kind.RETURN)],
    "RETURN_GENERATOR": [Operation(Kind.START_GENERATOR), _push(None)],
    "YIELD_VALUE": [Operation(Kind.YIELD), _push(None)],
    "BINARY_SUBSCR": [_apply(operator.getitem, 2)],
    "BINARY_SLICE": [_apply(slice, 2), _apply(operator.getitem, 2)],
    "STORE_SUBSCR": _STORE_ITEM,
    "STORE_SLICE": [_apply(slice, 2), *_STORE_ITEM],
    "DELETE_SUBSCR": [_apply(operator.delitem, 2), _POP],
    "UNARY_NEGATIVE": [_apply(operator.neg, 1)],
    "UNARY_POSITIVE": [_apply(operator.pos, 1)],
    "UNARY_INVERT": [_apply(operator.invert, 1)],
    "UNARY_NOT": [_apply(bool, 1), _apply(operator.not_, 1)],
    "TO_BOOL": [_apply(bool, 1)],
    "LIST_TO_TUPLE": [_apply(tuple, 1)],
    "GET_ITER": [_apply(iter, 1), *[_push(NULL)] * (_LOOP_SLOTS - 1)],
    "FORMAT_SIMPLE": [_apply(format, 1)],
    "FORMAT_WITH_SPEC": [_apply(format, 2)],
    "PUSH_EXC_INFO": [_picking(intrinsics.swap_handled, 0, (1,)), Operation(Kind.SWAP, 2)],
    "POP_EXCEPT": [_apply(intrinsics.swap_handled, 1), _POP],
    "CHECK_EXC_MATCH": [_picking(intrinsics.matches, 1, (2, 1))],
    "BEFORE_WITH": [
        _picking(intrinsics.special_method, 0, (1,), "__enter__"),
        Operation(Kind.SWAP, 2),
        _apply(intrinsics.special_method, 1, "__exit__"),
        Operation(Kind.SWAP, 2),
        _apply(operator.call, 1),
    ],
}


def decode(step: dis.Instruction, keywords: tuple[str, ...]) -> Operations:
    """Return an instruction's operations. Jumps have byte offsets as their targets.

    `keywords` are those of the last KW_NAMES, which belong to the next CALL.
    """
    name, arg, value = step.opname, step.arg or 0, step.argval
    name = step.argrepr.removeprefix("INTRINSIC_") if name == "CALL_INTRINSIC_1" else name
    if name in _FIXED and not (name == "GET_ITER" and arg):
        return _FIXED[name]
    if name in _BUILDERS:
        return [_apply(_BUILDERS[name], arg)]
    if name in _ADDERS:
        return [_picking(_ADDERS[name], 1, (arg + 1, 1)), _POP]
    if name in _VARIABLE_KINDS:
        return [Operation(_VARIABLE_KINDS[name], arg)]
    if "_FAST" in name:
        kinds = [Kind[word] for word in name.split("_") if word in ("LOAD", "STORE", "DELETE")]
        return [*map(Operation, kinds, [arg] if len(kinds) == 1 else [arg >> 4, arg & 15])]
    if "JUMP" in name:
        return _jump(name, value)
    match name:
        case "LOAD_CONST" | "LOAD_SMALL_INT":
            return [_push(value)]
        case "LOAD_COMMON_CONSTANT":
            return [_push(vars(dis)["_common_constants"][arg])]
        case "RETURN_CONST":
            return [_push(value), Operation(Kind.RETURN)]
        case "COPY" | "SWAP":
            return [Operation(Kind[name], arg)]
        case "LOAD_GLOBAL":
            return [Operation(Kind.LOAD_GLOBAL, 0, value), *_with_null(arg & 1)]
        case "STORE_GLOBAL":
            return [Operation(Kind.GLOBALS), _push(value), *_STORE_ITEM]
        case "LOAD_ATTR" | "LOAD_METHOD":
            is_callee = arg & 1 if _VERSION >= (3, 12) else name == "LOAD_METHOD"
            return [_apply(getattr, 1, value), *_with_null(is_callee)]
        case "LOAD_SUPER_ATTR":
            return [
                _apply(intrinsics.super_attribute, 3, value, bool(arg & 2)),
                *_with_null(arg & 1),
            ]
        case "LOAD_SPECIAL" if arg < 2:
            return [
                _apply(intrinsics.special_method, 1, ("__enter__", "__exit__")[arg]),
                _push(NULL),
            ]
        case "STORE_ATTR":
            return [_push(value), _picking(setattr, 3, (2, 1, 3)), _POP]
        case "DELETE_ATTR":
            return [_apply(delattr, 1, value), _POP]
        case "BINARY_OP":
            return [_apply(getattr(operator, _OPERATORS[step.argrepr]), 2)]
        case "COMPARE_OP":
            as_bool = [_apply(bool, 1)] if step.argrepr.startswith("bool") else []
            return [_apply(getattr(operator, _OPERATORS[value]), 2), *as_bool]
        case "IS_OP":
            return [_apply(operator.is_, 2), *[_apply(operator.not_, 1)] * arg]
        case "CONTAINS_OP":
            return [_picking(operator.contains, 2, (1, 2)), *[_apply(operator.not_, 1)] * arg]
        case "CALL":
            return [_push(keywords), Operation(Kind.CALL, arg)]
        case "CALL_KW":
            return [Operation(Kind.CALL, arg)]
        case "CALL_FUNCTION_EX":
            count = 2 if arg & 1 or _VERSION >= (3, 14) else 1
            callee = count + (2 if _VERSION >= (3, 13) else 1)
            return [_picking(intrinsics.call_unpacked, count + 2, (callee, *range(count, 0, -1)))]
        case "FOR_ITER":
            ended = Operation(Kind.JUMP_IF_DONE, value, 2 if _VERSION < (3, 12) else 0)
            return [_picking(next, 0, (_LOOP_SLOTS,), DONE), ended]
        case "BUILD_MAP":
            return [_apply(intrinsics.build_dict, 2 * arg)]
        case "BUILD_CONST_KEY_MAP":
            return [_picking(intrinsics.build_keyed_dict, arg + 1, (1, *range(arg + 1, 1, -1)))]
        case "MAP_ADD":
            return [_picking(operator.setitem, 2, (arg + 2, 2, 1)), _POP]
        case "UNPACK_SEQUENCE":
            return [_apply(intrinsics.unpack, 1, arg, None), Operation(Kind.SPREAD)]
        case "UNPACK_EX":
            return [_apply(intrinsics.unpack, 1, arg & 255, arg >> 8), Operation(Kind.SPREAD)]
        case "CONVERT_VALUE":
            return [_apply(_CONVERSIONS[arg - 1], 1)]
        case "FORMAT_VALUE":
            swap = [Operation(Kind.SWAP, 2)] * (arg >> 2)
            converted = [*swap, _apply(_CONVERSIONS[(arg & 3) - 1], 1), *swap] if arg & 3 else []
            return [*converted, _apply(format, 1 + (arg >> 2))]
        case "MAKE_FUNCTION" | "SET_FUNCTION_ATTRIBUTE":
            parts = [each for n, each in enumerate(_FUNCTION_PARTS) if arg >> n & 1]
            made = [Operation(Kind.MAKE_FUNCTION)] if name == "MAKE_FUNCTION" else []
            return made + [Operation(Kind.SET_FUNCTION_PART, 0, each) for each in reversed(parts)]
        case "IMPORT_NAME":
            context = [_push(value), Operation(Kind.GLOBALS), _push(None)]
            return [*context, _picking(__import__, 5, (3, 2, 1, 4, 5))]
        case "IMPORT_FROM":
            return [_picking(intrinsics.import_from, 0, (1,), value)]
    return [Operation(Kind.NATIVE, 0, name)]


def _jump(name: str, target: int) -> Operations:
    if "_IF_" not in name:
        return [Operation(Kind.JUMP, target)]
    test = _apply(operator.is_, 1, None) if "NONE" in name else _apply(bool, 1)
    jump = Operation(Kind.JUMP_IF, target, not ("FALSE" in name or "NOT_NONE" in name))
    return [Operation(Kind.COPY, 1), test, jump, _POP] if "OR_POP" in name else [test, jump]
