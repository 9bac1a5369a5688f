"""From a name in a manifest to its op."""

import sys
from types import FunctionType

from ..._call import import_paths
from ..._fuse.fused import fuse
from ..._ir.catalog import by_any_name
from ..._ir.ops import FusedOp, Op
from ..._ship.selection import is_import_path


def op_named(name: str) -> Op:
    if not is_import_path(name):
        return by_any_name()[name]
    if "" not in sys.path:
        sys.path.insert(0, "")  # as `python -m` has it
    try:
        found = import_paths.imported(name)
        op = import_paths.op_of(fuse(found) if isinstance(found, FunctionType) else found)
    except Exception as error:
        raise ValueError(f"the fused function {name} cannot be imported: {error!r}") from error
    if not isinstance(op, FusedOp):
        raise ValueError(f"{name} is not a fused function, but a {type(found).__name__}")
    return op
