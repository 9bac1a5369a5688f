"""NumPy's answers from vectorized, threaded tile kernels."""

import importlib as _importlib
import pkgutil as _pkgutil
import typing as _typing

from . import ops as _families
from ._frontend.blocks.functions import dequantize as dequantize
from ._frontend.blocks.functions import pack as pack
from ._frontend.blocks.functions import quantize as quantize
from ._frontend.blocks.functions import unpack as unpack
from ._frontend.blocks.quantized import Quantized as Quantized
from ._frontend.function import Function as _Function
from ._frontend.fusion.fused import fuse as fuse
from ._frontend.inspection import explain as explain
from ._frontend.inspection import specialize as specialize
from ._frontend.inspection import variants as variants
from ._frontend.jit.decorator import jit as jit
from ._frontend.recording import record as record
from ._frontend.settings import get_num_threads as get_num_threads
from ._frontend.settings import set_num_threads as set_num_threads
from ._ir import catalog as _catalog
from ._ship.selection import VariantNotBuiltError as VariantNotBuiltError

__version__ = "0.1.0"

if _typing.TYPE_CHECKING:
    from .ops.argreduce import *  # noqa: F403
    from .ops.arithmetic import *  # noqa: F403
    from .ops.bits import *  # noqa: F403
    from .ops.choosing import *  # noqa: F403
    from .ops.classes import *  # noqa: F403
    from .ops.closeness import *  # noqa: F403
    from .ops.conversion import *  # noqa: F403
    from .ops.cumulative import *  # noqa: F403
    from .ops.division import *  # noqa: F403
    from .ops.exponentials import *  # noqa: F403
    from .ops.extrema import *  # noqa: F403
    from .ops.extremes import *  # noqa: F403
    from .ops.floats import *  # noqa: F403
    from .ops.hyperbolic import *  # noqa: F403
    from .ops.moments import *  # noqa: F403
    from .ops.multiply_add import *  # noqa: F403
    from .ops.parts import *  # noqa: F403
    from .ops.predicates import *  # noqa: F403
    from .ops.ranking import *  # noqa: F403
    from .ops.roots import *  # noqa: F403
    from .ops.rounding import *  # noqa: F403
    from .ops.sigmoids import *  # noqa: F403
    from .ops.signs import *  # noqa: F403
    from .ops.softmax import *  # noqa: F403
    from .ops.sums import *  # noqa: F403
    from .ops.trigonometry import *  # noqa: F403
else:
    _NOT_STARRED = "abs", "all", "any", "divmod", "round", "sum"  # they would hide builtins
    # At run time a star would also bring in the families' own imports.
    __all__ = ["VariantNotBuiltError", "explain", "fuse", "jit", "record", "specialize", "variants"]
    __all__ += ["Quantized", "dequantize", "pack", "quantize", "unpack"]
    __all__ += ["get_num_threads", "set_num_threads"]
    for _module in _pkgutil.iter_modules(_families.__path__):
        _family = _importlib.import_module(f"{_families.__name__}.{_module.name}")
        for _name, _value in vars(_family).items():
            if isinstance(_value, _Function) and not _name.startswith("_"):
                globals()[_name] = _value
                __all__ += [_name] * (_name not in _NOT_STARRED)
                if _name != _value.__name__:
                    _catalog.ALIASES[_name] = _value.__name__
