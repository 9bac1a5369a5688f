"""Python source for each bytecode instruction of CPython 3.11 to 3.15.

The stack's slots are the variables `s0`, `s1` and so on. In a template `{0}` is the top slot, `{1}` the
one below it, `{new}` the one above, and `{k}` the instruction's constant or name. `t` is the trace and
`f` the function. None of the user's text gets into the source.
"""

import dis
import operator
import sys
from collections.abc import Callable
from typing import Any

from ...._fuse.bytecode import common_constant

_SYMBOLS = "+ add - sub * mul / truediv // floordiv % mod ** pow @ matmul"
_SYMBOLS += " << lshift >> rshift & and | or ^ xor"
_BINARY = dict(zip(_SYMBOLS.split()[::2], _SYMBOLS.split()[1::2], strict=True))
_COMPARISONS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}
_CONVERSIONS = None, str, repr, ascii
_FUNCTION_PARTS = "__defaults__", "__kwdefaults__", "__annotations__", "__closure__", "__annotate__"

_TEMPLATES = {
    **dict.fromkeys(["NOP", "RESUME", "PRECALL", "NOT_TAKEN", "EXTENDED_ARG", "KW_NAMES"], ""),
    **dict.fromkeys(["POP_TOP", "END_FOR", "POP_ITER", "COPY_FREE_VARS"], ""),
    # The new code is a generator too, so Python does these for it.
    **dict.fromkeys(["RETURN_GENERATOR", "INTRINSIC_STOPITERATION_ERROR"], ""),
    "YIELD_VALUE": "yield {0}",
    **dict.fromkeys(["LOAD_CONST", "LOAD_SMALL_INT"], "{new} = {k}"),
    "PUSH_NULL": "{new} = t.NULL",
    "RETURN_VALUE": "return {0}",
    "RETURN_CONST": "return {k}",
    "STORE_GLOBAL": "t.store_global(f, {k}, {0})",
    "LOAD_METHOD": "{0} = t.method({0}, {k}); {new} = t.NULL",
    "LOAD_SPECIAL": "{0} = t.special({0}, t.SPECIALS[{arg}]); {new} = t.NULL",
    "STORE_ATTR": "t.store_attribute({0}, {k}, {1})",
    "BINARY_SUBSCR": "{1} = t.item({1}, {0})",
    "BINARY_SLICE": "{2} = t.item({2}, t.slice({1}, {0}))",
    "STORE_SUBSCR": "t.store_item({1}, {0}, {2})",
    "STORE_SLICE": "t.store_item({2}, t.slice({1}, {0}), {3})",
    "DELETE_SUBSCR": "t.apply(t.operator.delitem, {1}, {0})",
    "IS_OP": "{1} = t.are_same({1}, {0}) != {arg}",
    "CONTAINS_OP": "{1} = t.apply(t.operator.contains, {0}, {1}) != {arg}",
    "UNARY_NEGATIVE": "{0} = t.apply(t.operator.neg, {0})",
    "UNARY_INVERT": "{0} = t.apply(t.operator.invert, {0})",
    **dict.fromkeys(
        ["UNARY_POSITIVE", "INTRINSIC_UNARY_POSITIVE"], "{0} = t.apply(t.operator.pos, {0})"
    ),
    "UNARY_NOT": "{0} = not t.truth({0})",
    "TO_BOOL": "{0} = t.truth({0})",
    **dict.fromkeys(["LIST_TO_TUPLE", "INTRINSIC_LIST_TO_TUPLE"], "{0} = (*{0},)"),
    "GET_ITER": "{0} = " + "{new} = " * (sys.version_info >= (3, 15)) + "t.iterate({0})",
    "FORMAT_SIMPLE": "{0} = t.apply(t.builtins.format, {0})",
    "FORMAT_WITH_SPEC": "{1} = t.apply(t.builtins.format, {1}, {0})",
    "CONVERT_VALUE": "{0} = t.apply({k}, {0})",
    "LOAD_ASSERTION_ERROR": "{new} = t.builtins.AssertionError",
    "PUSH_EXC_INFO": "{new} = {0}; {0} = t.start_handling({new})",
    "POP_EXCEPT": "t.start_handling({0})",
    "RERAISE": "t.reraise({0})",
    "CHECK_EXC_MATCH": "{0} = t.matches({1}, {0})",
    "BEFORE_WITH": "{0}, {new} = t.entered({0})",
    "IMPORT_NAME": "{1} = t.imported(f, {k}, {0}, {1})",
}
_CALL = "c, a, k = t.prepare({}, {}, {}, {}); {} = c(*a, **k); c = a = k = None"


class Untranslatable(Exception):
    """Says why."""


def loading_global(value: str, step: dis.Instruction, depth: int) -> str:
    if not (step.arg or 0) & 1:
        return f"s{depth} = {value}"
    first, second = (value, "t.NULL") if sys.version_info >= (3, 13) else ("t.NULL", value)
    return f"s{depth} = {first}; s{depth + 1} = {second}"


def source_of(
    step: dis.Instruction, depth: int, constant: Callable[[Any], str], keywords: Any
) -> str:
    """For an instruction that neither jumps nor touches a variable, with so many slots filled."""
    name, arg = step.argrepr if step.opname == "CALL_INTRINSIC_1" else step.opname, step.arg or 0
    down = [f"s{depth - 1 - n}" for n in range(max(depth, 6))]

    def top(count: int) -> str:
        return "".join(f"{each}, " for each in reversed(down[:count]))

    def called(count: int, args: str, named: str) -> str:
        return _CALL.format(down[count + 1], down[count], args, named, down[count + 1])

    def built(count: int, value: str) -> str:
        return f"s{depth - count} = {value}"

    if name in _TEMPLATES:
        k = constant(step.argval) if "{k}" in _TEMPLATES[name] else ""
        return _TEMPLATES[name].format(*down, new=f"s{depth}", k=k, arg=arg)
    match name:
        case "LOAD_GLOBAL":
            return loading_global(f"t.load_global(f, {constant(step.argval)})", step, depth)
        case "LOAD_ATTR" if sys.version_info >= (3, 12) and arg & 1:
            return f"{down[0]} = t.method({down[0]}, {constant(step.argval)}); s{depth} = t.NULL"
        case "LOAD_ATTR":
            return built(1, f"t.attribute({down[0]}, {constant(step.argval)})")
        case "IMPORT_FROM":
            return built(0, f"t.imported_from({down[0]}, {constant(step.argval)})")
        case "LOAD_SUPER_ATTR":
            found = built(3, f"t.attribute(t.apply({top(3)}), {constant(step.argval)})")
            return found + f"; {down[1]} = t.NULL" * (arg & 1)
        case "LOAD_COMMON_CONSTANT":
            return built(0, constant(common_constant(step)))
        case "BINARY_OP" if step.argrepr == "[]":
            return built(2, f"t.item({top(2)})")
        case "BINARY_OP":
            symbol = step.argrepr.removesuffix("=")
            function = getattr(operator, f"__{'i' * (symbol != step.argrepr)}{_BINARY[symbol]}__")
            return built(2, f"t.binary({constant(function)}, {top(2)})")
        case "COMPARE_OP":
            result = f"t.binary({constant(getattr(operator, _COMPARISONS[step.argval]))}, {top(2)})"
            return built(2, f"t.truth({result})" if step.argrepr.startswith("bool") else result)
        case "CALL" | "CALL_KW":
            skipped = name == "CALL_KW"
            args = "".join(f"{each}, " for each in reversed(down[skipped : arg + skipped]))
            return called(arg + skipped, f"({args})", down[0] if skipped else constant(keywords))
        case "CALL_FUNCTION_EX" if arg & 1 or sys.version_info >= (3, 14):
            return called(2, f"*t.starred({top(2)})", "")
        case "CALL_FUNCTION_EX":
            return called(1, f"*t.starred({down[0]}, t.NULL)", "")
        case "COPY":
            return built(0, down[arg - 1])
        case "SWAP":
            return f"{down[0]}, {down[arg - 1]} = {down[arg - 1]}, {down[0]}"
        case "BUILD_TUPLE":
            return built(arg, f"({top(arg)})")
        case "BUILD_LIST":
            return built(arg, f"t.own([{top(arg)}])")
        case "BUILD_SET":
            return built(arg, f"t.apply(t.builtins.set, ({top(arg)}))")
        case "BUILD_SLICE":
            return built(arg, f"t.slice({top(arg)})")
        case "BUILD_STRING":
            return built(arg, f"''.join(({top(arg)}))")
        case "BUILD_MAP":
            return built(2 * arg, f"t.mapping(({top(2 * arg)})[::2], ({top(2 * arg)})[1::2])")
        case "BUILD_CONST_KEY_MAP":
            return built(arg + 1, f"t.mapping({down[0]}, ({top(arg + 1)})[:-1])")
        case "LIST_APPEND":
            return f"{down[arg]}.append({down[0]})"
        case "LIST_EXTEND":
            return f"{down[arg]}.extend(t.items_of({down[0]}))"
        case "SET_ADD" | "SET_UPDATE":
            return f"t.apply({down[arg]}.{name[4:].lower()}, {down[0]})"
        case "MAP_ADD":
            return f"t.store_item({down[arg + 1]}, {down[1]}, {down[0]})"
        case "DICT_UPDATE" | "DICT_MERGE":
            return f"t.merge({down[arg]}, {down[0]}, {name == 'DICT_MERGE'})"
        case "UNPACK_SEQUENCE" | "UNPACK_EX":
            before, after = (arg, 0) if name == "UNPACK_SEQUENCE" else (arg & 0xFF, (arg >> 8) + 1)
            slots = [f"s{depth - 1 + n}" for n in reversed(range(before + after))]
            targets = ", ".join("*" * (n == before) + each for n, each in enumerate(slots))
            return f"[{targets}] = t.unpacked({down[0]})" + (
                f"; t.own({slots[before]})" if after else ""
            )
        case "FORMAT_VALUE":
            count = 1 + (arg >> 2)
            converted = f"{down[count - 1]} = t.apply({constant(_CONVERSIONS[arg & 3])}, {down[count - 1]}); "
            return converted * bool(arg & 3) + built(
                count, f"t.apply(t.builtins.format, {top(count)})"
            )
        case "MAKE_FUNCTION":
            parts = [each for n, each in enumerate(_FUNCTION_PARTS) if arg >> n & 1]
            return built(
                len(parts) + 1,
                f"t.new_function(f, {constant(tuple(parts))}, {top(len(parts) + 1)})",
            )
        case "SET_FUNCTION_ATTRIBUTE":
            return built(
                2,
                f"t.with_part({down[0]}, {constant(_FUNCTION_PARTS[arg.bit_length() - 1])}, {down[1]})",
            )
        case "RAISE_VARARGS":
            return [
                "raise",
                f"raise t.real({down[0]})",
                f"raise t.real({down[1]}) from t.real({down[0]})",
            ][arg]
        case "WITH_EXCEPT_START":
            leave = down[3 + (sys.version_info >= (3, 14))]
            return built(
                0, f"t.apply({leave}, {down[0]}.__class__, {down[0]}, {down[0]}.__traceback__)"
            )
    raise Untranslatable(f"the instruction {name}")
