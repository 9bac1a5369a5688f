"""Finds the classes that a block must not be specialized for, since they last only as long as a call.

A block holds the classes that it knows. One that each call makes anew would have the function traced
again on each call, and one whose methods close over arrays would keep those alive.
"""

import inspect
import sys
import types

import numpy as np

from ..._bytecode.frames import is_empty

_made_in_calls: set[str] = set()  # Qualified names.


def note_class(name: str) -> None:
    """Note that traced code makes a class of this qualified name."""
    _made_in_calls.add(name)


def note_class_statements(code: types.CodeType) -> None:
    for each in code.co_consts:
        if type(each) is types.CodeType and not each.co_flags & inspect.CO_OPTIMIZED:
            note_class(each.co_qualname)


def is_short_lived(value: object) -> bool:
    """Return whether it is such a class, or an instance of one."""
    kind = value if type(value) is type else type(value)
    if type(kind) is not type:
        return False
    if (name := kind.__qualname__) in _made_in_calls:
        module = sys.modules.get(str(vars(kind).get("__module__")))
        return not (type(module) is types.ModuleType and vars(module).get(name) is kind)
    if "<locals>" not in name:
        return False
    methods = (member for member in vars(kind).values() if type(member) is types.FunctionType)
    cells = (cell for method in methods for cell in method.__closure__ or () if not is_empty(cell))
    return any(type(cell.cell_contents) in (np.ndarray, np.memmap) for cell in cells)
