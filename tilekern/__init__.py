"""NumPy's answers from vectorized, threaded tile kernels."""

import importlib as _importlib
import pkgutil as _pkgutil
import typing as _typing

from . import ops as _families
from ._api.inspection import explain as explain
from ._api.inspection import specialize as specialize
from ._api.inspection import variants as variants
from ._api.settings import get_num_threads as get_num_threads
from ._api.settings import set_num_threads as set_num_threads
from ._calls import catalog as _catalog
from ._calls.recording import record as record
from ._fusion.fused import fuse as fuse
from ._registry.selection import VariantNotBuiltError as VariantNotBuiltError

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
    __all__ = ["VariantNotBuiltError", "explain", "fuse", "record", "specialize", "variants"]
    __all__ += ["get_num_threads", "set_num_threads"]
    for _module in _pkgutil.iter_modules(_families.__path__):
        _family = _importlib.import_module(f"{_families.__name__}.{_module.name}")
        for _name, _value in vars(_family).items():
            if _catalog.entry_of(_value):
                globals()[_name] = _value
                __all__.append(_name)
                if _name != _value.__name__:
                    _catalog.ALIASES[_name] = _value.__name__
