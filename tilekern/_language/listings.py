"""The kernel language as a list of typed instructions on scalars, for code that is generated.

`jit` writes a listing for each loop that it compiles. Its text is what a manifest holds, with one
instruction on each line, as in `r7:f64 = mul r5 0.5:f64`. A literal without a type is an int64.

A listing is a C function from a word to a word. Registers are variables, and a label is a natural number.
The instructions between `sweep count` and `end` run once for each index below the count, in order.
In a sweep that has no other access to memory, no `store_item` may change a later `load_item`.
"""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from .elements import Element, boolean, float32, float64, int64

_EIGHT_BITS = """
    float8_e3m4 float8_e4m3 float8_e4m3b11fnuz float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz
    float6_e2m3fn float6_e3m2fn float4_e2m1fn
"""
NARROW_FLOATS = {name: Element(name, 16) for name in ("float16", "bfloat16")} | {
    name: Element(name, 8) for name in _EIGHT_BITS.split()
}
"""These hold stored bits. They can be moved, and converted to and from float32."""
_ELEMENTS = NARROW_FLOATS | {
    f"{each.kind[0]}{each.bits}": each
    for each in (
        *(boolean, float32, float64),
        *(Element(kind, bits) for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    )
}
_NAMES = {element: name for name, element in _ELEMENTS.items()}
LOOP_PREFIX = "loop_"
MOST_INSTRUCTIONS, _MOST_OPERANDS, _MOST_STACK_BYTES = 20_000, 64, 1024


class Register(NamedTuple):
    number: int
    element: Element

    def __str__(self) -> str:
        return f"r{self.number}"


class Literal(NamedTuple):
    element: Element
    text: str  # As text, -0.0 differs from 0.0 and NaN equals NaN.

    @property
    def value(self) -> float:
        return float(self.text) if self.element.kind == "float" else int(self.text)

    def __str__(self) -> str:
        return self.text if self.element == int64 else f"{self.text}:{_NAMES[self.element]}"


Operand: TypeAlias = Register | Literal


class Instruction(NamedTuple):
    op: str
    args: tuple[Operand, ...] = ()
    result: Register | None = None

    def __str__(self) -> str:
        result = self.result and f"{self.result}:{_NAMES[self.result.element]} = "
        return (result or "") + " ".join([self.op, *map(str, self.args)])


_ANY_KIND = " ".join(["bool int uint float", *NARROW_FLOATS])


def _ops(
    names: str, signature: str, kinds: str = "bool int uint float"
) -> dict[str, tuple[str, str]]:
    return dict.fromkeys(names.split(), (signature, kinds))


# Each op has a letter for each argument, and one for its result. `T` is one type of the listed kinds, `b`
# a bool, `w` an int64, `n` an int64 literal, `l` a label, `m` any type but bool and `a` any type.
SIGNATURES = {
    **_ops("add sub mul min max", "TT>T", "int uint float"),
    **_ops("neg abs", "T>T", "int uint float"),
    **_ops("div copysign", "TT>T", "float"),
    **_ops("sqrt floor rint trunc", "T>T", "float"),
    **_ops("fma", "TTT>T", "float"),
    **_ops("quotient remainder shl shr", "TT>T", "int uint"),  # These are as in C.
    **_ops("and or xor", "TT>T", "bool int uint"),
    **_ops("invert", "T>T", "bool int uint"),
    **_ops("eq ne lt le", "TT>b"),
    **_ops("add_overflows sub_overflows mul_overflows", "ww>b"),
    **_ops("trailing_zeros", "w>w"),
    **_ops("select", "bTT>T", _ANY_KIND),
    **_ops("copy", "T>T", _ANY_KIND),
    **_ops("convert", "a>a"),
    **_ops("bitcast", "m>m"),
    **_ops("argument", ">w"),
    **_ops("stack", "n>w"),  # It gives the address of so many bytes.
    **_ops("load load_item", "ww>m"),  # They take an address, and an offset or a stride.
    **_ops("store store_item", "wwm>"),
    **_ops("call", "w*>m"),
    **_ops("label jump", "l>"),
    **_ops("branch", "bll>"),
    **_ops("unless", "bl>"),  # It jumps if the condition is false, which is rare.
    **_ops("poll", "bl>"),  # It is an `unless` that a short loop need only test now and then.
    **_ops("sweep return", "w>"),
    **_ops("end", ">"),
}
_NOT_IN_SWEEPS = "label", "jump", "branch", "return", "sweep"
_LINE = re.compile(r"(?:r(0|[1-9][0-9]{0,8}):(\w+) = )?([a-z_]+)((?: \S+)*)")


class Listing(NamedTuple):
    """It is a kernel like any other, named by its text."""

    text: str

    @classmethod
    def of(cls, instructions: Iterable[Instruction]) -> "Listing":
        return cls("".join(f"{each}\n" for each in instructions))

    @property
    def name(self) -> str:
        return _name(self.text)

    def source(self, target: object) -> "Listing":
        return self

    def instructions(self) -> list[Instruction]:
        """Parse and check the text. Raise a ValueError that names the first wrong line."""
        lines = self.text.splitlines()
        if not 0 < len(lines) <= MOST_INSTRUCTIONS:
            raise ValueError(f"it needs from 1 to {MOST_INSTRUCTIONS} instructions")
        reader = _Reader(lines)
        for number, line in enumerate(lines, 1):
            try:
                reader.read(line)
            except ValueError as error:
                raise ValueError(f"its line {number}, {line[:60]!r}, {error}") from None
        if reader.is_in_sweep or reader.instructions[-1].op not in ("jump", "branch", "return"):
            raise ValueError("its last line is no jump, branch or return")
        return reader.instructions


@functools.lru_cache(256)
def _name(text: str) -> str:
    import hashlib

    return f"{LOOP_PREFIX}{hashlib.sha256(text.encode()).hexdigest()[:40]}"


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.instructions: list[Instruction] = []
        self.is_in_sweep = False
        found = filter(None, map(_LINE.fullmatch, lines))
        self._registers = {
            f"r{each[1]}": Register(int(each[1]), _ELEMENTS[each[2]])
            for each in found
            if each[2] in _ELEMENTS
        }
        self._labels = {line.removeprefix("label ") for line in lines if line.startswith("label ")}
        self._placed: set[Operand] = set()

    def read(self, line: str) -> None:
        found = _LINE.fullmatch(line)
        if not found or found[3] not in SIGNATURES:
            raise ValueError("is no instruction")
        op, args = found[3], tuple(map(self._operand, found[4].split()))
        result = found[1] and self._registers.get(f"r{found[1]}")
        if found[1] and not (result and result.element == _ELEMENTS.get(found[2])):
            raise ValueError("gives a register a wrong type")
        self._check_types(op, args, result or None)
        is_for_sweeps = op in ("end", "load_item", "store_item")
        if op in _NOT_IN_SWEEPS if self.is_in_sweep else is_for_sweeps:
            raise ValueError(f"cannot be {'inside' if self.is_in_sweep else 'outside'} a sweep")
        if op == "label" and args[0] in self._placed:
            raise ValueError("repeats a label")
        self._placed.update(args if op == "label" else ())
        self.is_in_sweep = op == "sweep" or (self.is_in_sweep and op != "end")
        self.instructions.append(Instruction(op, args, result or None))

    def _operand(self, word: str) -> Operand:
        if word in self._registers:
            return self._registers[word]
        text, _, name = word.partition(":")
        try:
            literal = Literal(_ELEMENTS[name or "i64"], text)
            (kind, bits), value = literal.element, literal.value
            low = -(2 ** (bits - 1)) if kind == "int" else 0
            if kind == "float" or low <= value < low + 2**bits:
                return literal
        except (KeyError, ValueError):
            pass
        raise ValueError(f"has {word[:40]!r}, which is neither a register nor a number of its type")

    def _check_types(self, op: str, args: tuple[Operand, ...], result: Register | None) -> None:
        signature, kinds = SIGNATURES[op]
        taken, _, given = signature.partition(">")
        taken = taken.replace("*", "m" * (len(args) - 1))
        if len(taken) != len(args) or len(args) > _MOST_OPERANDS or bool(given) != bool(result):
            raise ValueError("has too many or too few operands")
        pairs = [*zip(taken + given, (*args, result) if result else args, strict=True)]
        types = {each.element for _, each in pairs}
        is_coded = op == "convert" and any(each.kind in NARROW_FLOATS for each in types)
        if (is_coded and float32 not in types) or (
            op == "bitcast" and len({each.bits for each in types}) > 1
        ):
            raise ValueError("has types that do not fit each other")
        common = next((each.element for letter, each in pairs if letter == "T"), None)
        for letter, each in pairs:
            is_number = isinstance(each, Literal) and each.element == int64
            fits = {
                "T": each.element == common and each.element.kind in kinds.split(),
                "b": each.element == boolean,
                "w": each.element == int64,
                "n": is_number and str(each).isdecimal() and int(str(each)) <= _MOST_STACK_BYTES,
                "l": is_number and str(each).isdecimal() and str(each) in self._labels,
                "m": each.element != boolean,
            }
            if not fits.get(letter, True):
                raise ValueError(f"cannot take {each}")
