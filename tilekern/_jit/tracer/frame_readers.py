"""Finds the callees that read their caller's variables, as the formulas of patsy and statsmodels do.

A block drops the values that its function never reads again. So a function whose names or arguments
lead to such a callee runs as it is. Any other Python callee gets all the variables that its own block has
computed, and an `Unkept` for each that an earlier one has dropped.
"""

import functools
import inspect
import itertools
import types
import weakref
from collections.abc import Iterable, Iterator

from ..._bytecode.frames import is_empty
from .. import policy

_MOST_CALLS, _MOST_ITEMS = 6, 16  # Between a function and the reader, and of a table of callees.
_MOST_ATTRIBUTES = 3  # In a chain such as `module.Class.method`.
_Function = types.FunctionType
_reaches_reader: weakref.WeakKeyDictionary[_Function, dict[int, bool]] = weakref.WeakKeyDictionary()


def reach_a_reader(code: types.CodeType, *objects: object) -> bool:
    """Return whether the code may call a reader through these, which are its function and arguments."""
    return any(map(_leads_to_reader, _functions_in(objects, _names_in(code), _MOST_ATTRIBUTES)))


def _leads_to_reader(function: _Function, calls: int = _MOST_CALLS) -> bool:
    """Return whether it reads a frame's variables, or names a function that does within so many calls."""
    known = _reaches_reader.setdefault(function, {})
    if calls not in known:
        names = _names_in(function.__code__)
        is_searched = calls > 0 and not _is_trusted(function)
        known[calls] = "f_locals" in names or (
            is_searched and any(_leads_to_reader(f, calls - 1) for f in _named_by(function, names))
        )
    return known[calls]


def may_read_frames(callee: object) -> bool:
    """Return whether calling it may run Python code that reads a frame's variables."""
    functions = _functions_in([callee], frozenset(), 2)
    return any(not _is_trusted(each) or _leads_to_reader(each) for each in functions)


def _is_trusted(function: _Function) -> bool:
    """These packages call no reader, though one of their functions may be one, as `np.bmat` is."""
    module = str(function.__globals__.get("__name__"))
    return module.startswith("scipy.") or not policy.is_followed(module)


@functools.lru_cache(4096)
def _names_in(code: types.CodeType) -> frozenset[str]:
    inner = (each for each in code.co_consts if type(each) is types.CodeType)
    return frozenset(code.co_names).union(*map(_names_in, inner))


def _named_by(function: _Function, names: frozenset[str]) -> set[_Function]:
    found = [function.__globals__.get(name) for name in names]
    found += (each.cell_contents for each in function.__closure__ or () if not is_empty(each))
    return {*_functions_in(found, names, _MOST_ATTRIBUTES)}


def _functions_in(
    values: Iterable[object], names: frozenset[str], depth: int
) -> Iterator[_Function]:
    """Yield the functions among some objects and their named attributes. This runs none of their code."""
    for each in values:
        kind, inner = type(each), list[object]()
        if type(each) is _Function:
            yield each
        elif kind in (types.MethodType, classmethod, staticmethod):
            inner = [each.__func__]  # type: ignore[attr-defined]
        elif kind in (tuple, list, dict):
            items = each.values() if type(each) is dict else each
            inner = [*itertools.islice(items, _MOST_ITEMS)]  # type: ignore[call-overload]
        elif issubclass(kind, types.ModuleType):
            members = object.__getattribute__(each, "__dict__")
            inner = [members[name] for name in members.keys() & names]
        else:
            is_class = issubclass(kind, type)
            wanted = names | ({"__new__", "__init__"} if is_class else {"__call__"})
            tables = [*map(vars, inspect.getmro(each if is_class else kind))]  # type: ignore[arg-type]
            own = next((table["__dict__"] for table in tables if "__dict__" in table), None)
            if not is_class and type(own) is types.GetSetDescriptorType:
                tables.append(own.__get__(each))
            inner = [table[name] for table in tables for name in table.keys() & wanted]
        if depth:
            yield from _functions_in(inner, names, depth - 1)
