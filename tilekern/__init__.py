"""NumPy's answers from vectorized, threaded tile kernels."""

import importlib as _importlib
import pkgutil as _pkgutil
import typing as _typing

from . import ops as _families
from ._calls.declare import OPS as _OPS
from ._calls.inspection import explain as explain
from ._calls.inspection import specialize as specialize
from ._calls.inspection import variants as variants
from ._calls.settings import get_num_threads as get_num_threads
from ._calls.settings import set_num_threads as set_num_threads

__version__ = "0.1.0"

if _typing.TYPE_CHECKING:
    from .ops.argreduce import *  # noqa: F403
    from .ops.arithmetic import *  # noqa: F403
    from .ops.bits import *  # noqa: F403
    from .ops.conversion import *  # noqa: F403
    from .ops.division import *  # noqa: F403
    from .ops.extrema import *  # noqa: F403
    from .ops.floats import *  # noqa: F403
    from .ops.multiply_add import *  # noqa: F403
    from .ops.predicates import *  # noqa: F403
else:
    # At run time a star would also bring in the families' own imports.
    __all__ = ["explain", "get_num_threads", "set_num_threads", "specialize", "variants"]
    for _module in _pkgutil.iter_modules(_families.__path__):
        _family = _importlib.import_module(f"{_families.__name__}.{_module.name}")
        for _name, _value in vars(_family).items():
            if getattr(_value, "__module__", None) == __name__ and _value.__name__ in _OPS:
                globals()[_name] = _value
                __all__.append(_name)
