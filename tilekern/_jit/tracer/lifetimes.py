"""Finds the classes that a block must not be specialized for, since they last only as long as a call.

A block holds the classes that it knows. One that each call makes anew would have the function traced
again on each call, and one whose methods close over arrays would keep those alive.
"""

import inspect
import sys
import types

import numpy as np

from ..._bytecode.frames import is_empty


def classes_made_by(code: types.CodeType) -> list[str]:
    """List the qualified names of a function's `class` statements."""
    bodies = (each for each in code.co_consts if type(each) is types.CodeType)
    return [each.co_qualname for each in bodies if not each.co_flags & inspect.CO_OPTIMIZED]


def is_short_lived(made: set[str], value: object) -> bool:
    """Return whether it is such a class, or an instance of one. `made` has those that the function makes."""
    kind = value if type(value) is type else type(value)
    if type(kind) is not type:
        return False
    if (name := kind.__qualname__) in made:
        module = sys.modules.get(str(vars(kind).get("__module__")))
        return not (type(module) is types.ModuleType and vars(module).get(name) is kind)
    if "<locals>" not in name:
        return False
    methods = (member for member in vars(kind).values() if type(member) is types.FunctionType)
    cells = (cell for method in methods for cell in method.__closure__ or () if not is_empty(cell))
    return any(type(cell.cell_contents) in (np.ndarray, np.memmap) for cell in cells)
