"""tilekern's own manifest, alone or under `[tool.tilekern]`."""

import json
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ..._ir.dtypes.blocks import FORMATS
from ..._ir.dtypes.table import DTYPES
from ..._ir.ops import Op
from ..._language.listings import Listing
from ..selection import Selection, is_import_path

FORMAT = 3
# The keys that format 1 lacks.
_FIRST_FORMATS = {"groups": 2, "grouping": 2, "loops": 3, "kernels": 3}
GROUPING = 4  # It rises whenever `jit` makes other groups and loops than earlier releases did.
# For a key with n dots, tomllib takes about n * (n + 100) words of memory.
_MOST_KEY_WORDS = 2 * 10**6
_DOT_BEFORE_KEY = re.compile(r"""\.[ \t]*[\w"'-]""")
_shown = reprlib.Repr()
_shown.maxstring = 80


def write(selection: Selection) -> str:
    """Use the oldest format that will do."""
    version = 3 if selection.loops or selection.kernels else 2 if selection.has_jitted else 1
    lines = [f"format = {version}"]
    lines += [f"grouping = {GROUPING}"] * selection.has_jitted
    lines += [line("kernels", selection.kernels)] * bool(selection.kernels)
    lines += ["", "[ops]"]
    lines += [line(op, selection[op]) for op in sorted(selection) if not is_import_path(op)]
    if paths := selection.import_paths:
        lines += ["", "[fused]", *(line(path, selection[path]) for path in paths)]
    if selection.groups:
        from .groups import as_lines  # which a wheel without groups lacks

        lines += [
            text for group in sorted(map(as_lines, selection.groups)) for text in ("", *group)
        ]
    lines += [f"\n[[loops]]\nlisting = '''\n{each.text}'''" for each in sorted(selection.loops)]
    return "\n".join(lines) + "\n"


def line(op: str, dtypes: Iterable[str]) -> str:
    key = json.dumps(op, ensure_ascii=False) if not op.isidentifier() else op
    return f"{key} = {json.dumps(sorted(dtypes))}"


def is_manifest_alone(text: str) -> bool:
    """Judge by the shape of its tables, so that a manifest with a misspelt name still counts as one."""
    document = _parsed(text)
    numbers = [document.pop(key, 1) for key in ("format", "grouping")]
    lists = [each for key in ("ops", "fused") for each in _table(document, key).values()]
    return (
        bool(document)
        and document.keys() <= {"ops", "fused", *_FIRST_FORMATS}
        and all(type(each) is int for each in numbers)
        and all(each == "all" or _is_list_of(str, each) for each in lists)
        and all(
            _is_list_of(dict, tables := document.get(key, [])) and all(own in n for n in tables)
            for key, own in (("groups", "steps"), ("loops", "listing"))
        )
    )


def _is_list_of(kind: type, value: Any) -> bool:
    return type(value) is list and all(type(each) is kind for each in value)


def read(text: str, catalog: Mapping[str, Op], into: Selection) -> None:
    document = _parsed(text)
    if document.keys() & {"tool", "project", "build-system"}:
        document = _table(_table(document, "tool"), "tilekern")
        if not document:
            raise ValueError("there is no [tool.tilekern] table; add one, or name a manifest")
    version = document.get("format", 1)
    if type(version) is not int or version < 1:
        raise ValueError(f"format must be a number from 1 to {FORMAT}, not {_shown.repr(version)}")
    if version > FORMAT:
        raise ValueError(
            f"its format is newer than {FORMAT}, which this tilekern reads; upgrade tilekern"
        )
    for key in document:
        _known("key", key, ("format", "ops", "fused", *_FIRST_FORMATS))
        if version < (first := _FIRST_FORMATS.get(key, 1)):
            raise ValueError(
                f"a manifest with {key} needs the line `format = {first}` above its tables"
            )
    _read_jitted(document, into)
    for name, dtypes in _table(document, "ops").items():
        into.add(catalog[_known("op", name, catalog)].name, _dtypes(name, dtypes))
    for path, dtypes in _table(document, "fused").items():
        module, _, attribute = path.partition(":")
        if not all(part.isidentifier() for part in [*module.split("."), *attribute.split(".")]):
            raise ValueError(
                f'{_shown.repr(path)} is not an import path such as "myapp.layers:gate"'
            )
        into.add(path, _dtypes(path, dtypes))


def _read_jitted(document: dict[str, Any], into: Selection) -> None:
    grouping = document.get("grouping", 1)
    if type(grouping) is not int or grouping < 1:
        raise ValueError(f"grouping must be a positive integer, not {_shown.repr(grouping)}")
    into.needs_jit |= "grouping" in document
    if not _is_list_of(str, kernels := document.get("kernels", [])):
        raise ValueError(f"kernels must be a list of names, not {_shown.repr(kernels)}")
    into.kernels.update(kernels)
    readers: dict[str, Callable[[Any], None]] = {
        "groups": lambda table: _read_group(table, grouping, into),
        "loops": lambda table: into.loops.add(_loop(table)),
    }
    for key, read_one in readers.items():
        if not isinstance(tables := document.get(key, []), list):
            raise ValueError(f"{key} must be tables, each under [[{key}]]")
        for n, table in enumerate(tables, 1):
            try:
                read_one(table)
            except ValueError as error:
                raise ValueError(
                    f"{key[:-1]} {n} is malformed: {error}; record the run again"
                ) from None


def _read_group(table: Any, grouping: int, into: Selection) -> None:
    """Before grouping 4, a group decoded quantized arrays by itself. Its stand-ins now need `dequantize`."""
    from .groups import from_table

    steps: Any = table.get("steps") if type(table) is dict and grouping < 4 else None
    texts = {str(n) for step in steps for n in step.values()} if _is_list_of(dict, steps) else set()
    if texts & {"look_up_packed", "float8_e4m3fn", "float8_e5m2", *FORMATS}:
        into.add("dequantize", ["float32"])
    if "look_up_packed" in texts:
        into.needs_jit = True
    else:
        into.groups.add(from_table(table))


def _loop(table: Any) -> Listing:
    """A listing is only ever run in place of a loop that `jit` has translated to the very same text."""
    if type(table) is not dict or [*table] != ["listing"] or type(table["listing"]) is not str:
        raise ValueError(f"it needs a listing as text and nothing else, not {_shown.repr(table)}")
    return Listing.of(Listing(table["listing"]).instructions())


def _parsed(text: str) -> dict[str, Any]:
    import tomllib

    dots = (len(_DOT_BEFORE_KEY.findall(each)) for each in text.split("\n"))
    try:
        if sum(n * (n + 100) for n in dots) <= _MOST_KEY_WORDS:
            return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"malformed TOML: {error}") from None
    except RecursionError:
        pass
    raise ValueError("it is nested too deeply, or has too many dotted keys, for a manifest")


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    table = document.get(key, {})
    if not isinstance(table, dict):
        raise ValueError(f"{key} must be a table, [{key}], not {_shown.repr(table)}")
    return table


def _dtypes(op: str, listed: Any) -> list[str]:
    if listed == "all":
        return list(DTYPES)
    if not _is_list_of(str, listed):
        raise ValueError(f'{op} must be a list of dtype names or "all", not {_shown.repr(listed)}')
    return [_known(f"dtype for {op}", name, DTYPES, _spelled_out) for name in listed]


def _spelled_out(name: str) -> str:
    """NumPy's name for a code such as u2, whose number counts bytes."""
    try:
        return np.dtype(name).name if name.lstrip("<>=").isalnum() else name
    except (TypeError, ValueError):
        return name


def _known(what: str, name: str, names: Iterable[str], meant: Callable[[str], str] = str) -> str:
    if name in names:
        return name
    import difflib

    (nearest,) = difflib.get_close_matches(meant(name[:80]).lower(), list(names), 1, 0)
    raise ValueError(f"unknown {what}: {_shown.repr(name)}; the nearest valid name is {nearest!r}")
