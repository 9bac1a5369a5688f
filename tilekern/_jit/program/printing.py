"""Writes operands and pure instructions as Python expressions, and whole blocks for people."""

import keyword
import operator
import os
from collections.abc import Callable

from ..._ir.recipes import op_names
from .instructions import (
    Allocate,
    Block,
    Build,
    Call,
    Compute,
    Confirm,
    Constant,
    Defer,
    Exit,
    Guard,
    Instruction,
    Jump,
    Keywords,
    Launch,
    Operand,
    Pipeline,
    Polynomial,
    Register,
    Relation,
    Release,
    Return,
    RunLoop,
    Store,
)
from .layouts import ExactLayout

_NEGATIONS = {
    Relation.IS: "is not",
    Relation.EQUALS: "!=",
    Relation.LESS: ">=",
    Relation.IN: "not in",
}
_INFIX = {
    id(getattr(operator, prefix + name)): symbol
    for name, symbol in {
        "add": "+",
        "sub": "-",
        "mul": "*",
        "truediv": "/",
        "floordiv": "//",
    }.items()
    for prefix in ("", "i")  # A `Compute` changes nothing, so the two forms mean the same.
}


class Writer:
    """`name` gives the text for a constant, which is all that the printer and the compiler differ in."""

    def __init__(self, name: Callable[[object], str]) -> None:
        self.name = name

    def operand(self, operand: Operand) -> str:
        if isinstance(operand, Register):
            return f"r{operand.number}"
        if isinstance(operand, Constant):
            return self.name(operand.value)
        if isinstance(operand, Polynomial):
            terms = [
                "*".join(
                    [self.name(factor)] * (factor != 1 or not numbers) + [f"r{n}" for n in numbers]
                )
                for numbers, factor in operand.terms
            ]
            return (
                terms[0]
                if terms[0].isidentifier() and len(terms) == 1
                else f"({' + '.join(terms)})"
            )
        return f"({self.listed(operand)}{',' * (len(operand) == 1)})"

    def listed(self, operands: tuple[Operand, ...]) -> str:
        return ", ".join(map(self.operand, operands))

    def mapping(self, keywords: Keywords) -> str:
        items = (f"{self.name(name)}: {self.operand(each)}" for name, each in keywords)
        return f"{{{', '.join(items)}}}"

    def call(self, function: object, args: tuple[Operand, ...], keywords: Keywords = ()) -> str:
        texts = [*map(self.operand, args), *[f"**{self.mapping(keywords)}"] * bool(keywords)]
        if len(args) == len(texts) == 2 and isinstance(args[0], Register):
            name = args[1].value if isinstance(args[1], Constant) else None
            if function is getattr and _is_plain_name(name):
                return f"{texts[0]}.{name}"
            if id(function) in _INFIX:
                return f"{texts[0]} {_INFIX[id(function)]} {texts[1]}"
        if function is operator.getitem and len(texts) == 2:
            return f"{texts[0]}[{texts[1]}]"
        return f"{self.name(function)}({', '.join(texts)})"

    def condition(self, guard: Guard) -> str:
        relation = guard.relation.value if guard.holds else _NEGATIONS[guard.relation]
        return f"{self.operand(guard.left)} {relation} {self.operand(guard.right)}"


def _is_plain_name(name: object) -> bool:
    """Return whether it can be written after a dot. Any other text stays a constant."""
    return (
        type(name) is str and name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    )


def _described(value: object) -> str:
    if type(value) is dict:
        return f"vars({value.get('__name__', '...')})"
    if hasattr(value, "co_qualname"):
        return f"<code {value.co_qualname}>"
    if type(value) is ExactLayout:
        return repr(value)
    name = getattr(value, "__name__", None)
    return name if type(name) is str else repr(value) if len(repr(value)) < 40 else "<constant>"


def printed(block: Block) -> str:
    writer, site = Writer(_described), block.site
    where = "the start" if site.number == 0 else "the end"
    if site.positions:
        scope, pc, *_ = site.positions[-1]
        file = os.path.basename(scope.routine.code.co_filename)
        where = f"line {scope.routine.origins[pc].line} of {file}"
    inputs = ", ".join(f"r{n}" for n in range(site.size))
    lines = [_line(writer, each) for each in (*block.instructions, block.exit)]
    return "\n    ".join([f"site {site.number}({inputs}), at {where}:", *lines])


def _line(writer: Writer, instruction: Instruction | Exit) -> str:
    text, listed = writer.operand, writer.listed
    match instruction:
        case Compute(result, function, args, keywords):
            return f"{text(result)} = {writer.call(function, args, keywords)}"
        case Guard():
            return f"guard {writer.condition(instruction)}"
        case Allocate(result, shape, dtype):
            return f"{text(result)} = allocate {dtype}{text(shape)}"
        case Launch(recipe, args):
            ops = " ".join(op_names(recipe))
            count = len(args) - len(recipe.results)
            return f"launch [{ops}] {listed(args[:count])} -> {listed(args[count:])}"
        case Defer(result, launch):
            return f"{text(result)} = deferred {_line(writer, launch)}"
        case Pipeline(launches):
            return "\n        ".join(["in slabs:", *(_line(writer, each) for each in launches)])
        case Release(buffer):
            return f"release {text(buffer)}"
        case Build(result, function, args, keywords):
            return f"{text(result)} = build {writer.call(function, args, keywords)}"
        case Confirm(read):
            return f"confirm {_line(writer, read)}"
        case Store(function, args):
            return f"store {writer.call(function, args)}"
        case Jump(site, values):
            return f"jump to site {site.number}({listed(values)})"
        case Call(site, values, function, args, keywords):
            named = f", **{writer.mapping(keywords)}" * bool(keywords)
            then = f"site {site.number}({listed(values)}{', ' * bool(values)}result)"
            return f"call {text(function)}({listed(args)}{named}), then {then}"
        case RunLoop(_, listing, args):
            return f"run {listing.name}({listed(args)})"
        case Return(value):
            return f"return {text(value)}"
