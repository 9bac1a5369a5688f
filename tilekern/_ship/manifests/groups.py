"""A jitted function's group in a manifest. It is data: names are looked up, and no text is run."""

import json
import reprlib
from typing import Any

from ..._ir import products
from ..._ir.catalog import OPS
from ..._ir.dtypes.table import DTYPES
from ..._ir.ops import Role
from ..._ir.recipes import (
    CONSTANT,
    ENTRY,
    NUMBERS,
    OPERAND,
    PRIVATE_OPS,
    Recipe,
    Step,
    checked_graph,
)
from ..selection import is_import_path

_MOST_STEPS, _MOST_OPERANDS, _MOST_PARTS = 20_000, 120, 32
_ABSENT = -1
_FIELDS = {
    OPERAND: {"type", "is_kept", "number"},
    CONSTANT: {"type", "value"},
    ENTRY: {"type", "index"},
}


def as_table(recipe: Recipe) -> dict[str, Any]:
    steps = []
    for op, args, options, part, *_ in recipe.steps:
        step = {
            "op": op,
            "args": [_ABSENT if each is None else each for each in args],
            "part": part,
        }
        named = {
            name: str(value) if name == "number" and type(value) is int else value
            for name, value in options
        }
        steps.append({name: value for name, value in step.items() if value} | named)
    return {"wide": recipe.is_wide, "steps": steps, "results": [*map(list, recipe.results)]}


def as_text(recipe: Recipe) -> str:
    return json.dumps(as_table(recipe))


def from_text(text: str) -> Recipe:
    return from_table(json.loads(text))


def as_lines(recipe: Recipe) -> list[str]:
    table = as_table(recipe)
    steps = (
        ", ".join(
            f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in each.items()
        )
        for each in table["steps"]
    )
    return [
        "[[groups]]",
        *["wide = true"] * recipe.is_wide,
        "steps = [",
        *(f"    {{ {each} }}," for each in steps),
        "]",
        f"results = {json.dumps(table['results'])}",
    ]


def from_table(table: Any) -> Recipe:
    _require(
        type(table) is dict and table.keys() <= {"wide", "steps", "results"},
        "a table of steps and results",
        table,
    )
    listed, results, is_wide = table.get("steps"), table.get("results"), table.get("wide", False)
    _require(
        type(listed) is list and 0 < len(listed) <= _MOST_STEPS,
        f"from 1 to {_MOST_STEPS} steps",
        listed,
    )
    _require(type(is_wide) is bool, "true or false for wide", is_wide)
    steps = tuple(_step(n, each) for n, each in enumerate(listed))
    _require(type(results) is list and bool(results), "a list of results", results)
    for each in results:
        is_pair = type(each) is list and [*map(type, each)] == [int, str]
        _require(
            is_pair and 0 <= each[0] < len(steps) and each[1] in DTYPES,
            "a step's number and a dtype",
            each,
        )
    count = len(results) + sum(each.op == OPERAND for each in steps)
    _require(count <= _MOST_OPERANDS, f"at most {_MOST_OPERANDS} operands and results", count)
    recipe = Recipe(steps, tuple(map(tuple, results)), is_wide)
    if not any(is_import_path(each.op) for each in steps):
        checked_graph(recipe)
    return recipe


def _step(number: int, table: Any) -> Step:
    _require(type(table) is dict and type(table.get("op")) is str, "a step with an op", table)
    options = dict(table)
    op, args, part = options.pop("op"), options.pop("args", []), options.pop("part", 0)
    is_earlier = type(args) is list and all(
        type(each) is int and _ABSENT <= each < number for each in args
    )
    _require(is_earlier, "the numbers of earlier steps as args", args)
    _require(type(part) is int and 0 <= part < _MOST_PARTS, "a result's number as part", part)
    _require(
        all(type(each) in (bool, int, float, str) for each in options.values()),
        "plain options",
        options,
    )
    if op in _FIELDS:
        _require(options.keys() <= _FIELDS[op] and not args, f"the fields of an {op}", table)
        options = _operand(options) if op == OPERAND else options
        _require(
            op != CONSTANT or type(options.get("value")) in (int, float), "a number as value", table
        )
        is_entry = (
            options.get("type") in ("python float", "float64") and type(options.get("index")) is int
        )
        _require(
            op != ENTRY or (is_entry and 0 <= options["index"] < _MOST_STEPS),
            "a float at an index",
            table,
        )
    elif is_import_path(op):
        _require(
            all(each.isidentifier() for each in op.replace(":", ".", 1).split(".")),
            "an import path",
            op,
        )
        options = _checked(op, {"dtype"}, options, {})
    elif op == "product":
        _require(options.keys() <= products.OPTIONS, "the options of a product", options)
    elif op == "decode":
        _require(options.keys() == {"format"}, "the format of a quantized array", options)
    else:
        _require(op in OPS or op in PRIVATE_OPS, "an op", op)
        checks = {each.name: each.check for each in OPS[op].named(Role.OPTION)} if op in OPS else {}
        options = _checked(op, {*checks} if op in OPS else {"dtype"}, options, checks)
    return Step(
        op, tuple(None if each == _ABSENT else each for each in args), tuple(options.items()), part
    )


def _operand(options: dict[str, Any]) -> dict[str, Any]:
    kind, number = options.get("type"), options.get("number")
    _require(kind in DTYPES or kind in NUMBERS, "a dtype or a Python number's type", kind)
    _require(type(options.get("is_kept")) is bool, "true or false for is_kept", options)
    if kind == "python int":  # as text, since TOML has only 64 bits
        _require(
            type(number) is str and number.removeprefix("-").isdecimal() and len(number) < 400,
            "an integer as text",
            number,
        )
        return options | {"number": int(str(number))}
    _require(
        number is None or (kind == "python bool" and type(number) is bool), "no number", options
    )
    return options


def _checked(
    op: str, names: set[str], options: dict[str, Any], checks: dict[str, Any]
) -> dict[str, Any]:
    for name, value in options.items():
        _require(name in names, f"an option of {op}", name)
        if name == "dtype":
            _require(value in DTYPES, "a dtype", value)
            continue
        try:
            is_plain = checks[name](op, value) == value
        except (TypeError, ValueError):
            is_plain = False
        _require(is_plain, f"a value for {name}", value)
    return options


def _require(holds: bool, wanted: str, found: Any) -> None:
    if not holds:
        raise ValueError(f"it needs {wanted}, not {reprlib.repr(found)}")
