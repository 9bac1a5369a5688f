"""NumPy's answers from vectorized, threaded tile kernels."""

import importlib as _importlib
import pkgutil as _pkgutil
import typing as _typing

from . import ops as _families
from ._calls.declare import OPS as _OPS
from ._calls.inspection import explain as explain
from ._calls.inspection import variants as variants
from ._calls.settings import get_num_threads as get_num_threads
from ._calls.settings import set_num_threads as set_num_threads

__version__ = "0.1.0"

if _typing.TYPE_CHECKING:
    from .ops.argreduce import *  # noqa: F403
    from .ops.arithmetic import *  # noqa: F403
    from .ops.extrema import *  # noqa: F403
    from .ops.multiply_add import *  # noqa: F403
else:
    # At run time a star would also bring in the families' own imports.
    for _family in _pkgutil.iter_modules(_families.__path__):
        _importlib.import_module(f"{_families.__name__}.{_family.name}")
    globals().update({name: entry.function for name, entry in _OPS.items()})
    __all__ = [*_OPS, "explain", "get_num_threads", "set_num_threads", "variants"]
