"""NumPy's answers from vectorized, threaded tile kernels."""

import importlib as _importlib
import typing as _typing

from ._call import dispatch as _dispatch
from ._call import function as _function
from ._interop.adapters import adapter_for as _adapter_for
from ._ir import catalog as _catalog
from ._runtime.prebuilt import build as _build
from ._runtime.uninterruptible import run_uninterruptibly as _run_uninterruptibly

# This module notes the state of the source files. Python never defers an import under `try`.
try:  # noqa: SIM105
    from ._runtime import sources as _sources  # noqa: F401
except ImportError:  # A trimmed wheel compiles nothing, and leaves the module out.
    pass

__version__ = "0.2.0"


def _reduce_by_value(function: _typing.Any) -> _typing.Any:
    from ._pickles import reduced

    return reduced(function)


# The lower layers get these from here, since importing them would make a circle.
_catalog.run_whole = _run_uninterruptibly
_dispatch.adapter_for = _adapter_for
_function.reduce_by_value = _reduce_by_value

# Each name is imported when it is first asked for. The ops are found by the catalog.
_HOMES = {
    "Quantized": "_blocks.quantized",
    "VariantNotBuiltError": "_ship.selection",
    "fuse": "_fuse.fused",
    **dict.fromkeys(("jit", "profile"), "_jit.jitted"),
    "load_weights": "_weights.loading",
    "record": "_call.recording",
    **dict.fromkeys(("explain", "specialize", "variants"), "_call.inspection"),
    **dict.fromkeys(("get_num_threads", "set_num_threads"), "_call.settings"),
}
_NOT_STARRED = "abs", "all", "any", "divmod", "round", "sum"  # they would hide builtins

if _typing.TYPE_CHECKING:
    from ._blocks.quantized import Quantized as Quantized
    from ._call.inspection import explain as explain
    from ._call.inspection import specialize as specialize
    from ._call.inspection import variants as variants
    from ._call.recording import record as record
    from ._call.settings import get_num_threads as get_num_threads
    from ._call.settings import set_num_threads as set_num_threads
    from ._fuse.fused import fuse as fuse
    from ._jit.jitted import jit as jit
    from ._jit.jitted import profile as profile
    from ._ship.selection import VariantNotBuiltError as VariantNotBuiltError
    from ._weights.loading import load_weights as load_weights
    from .ops.argreduce import *  # noqa: F403
    from .ops.arithmetic import *  # noqa: F403
    from .ops.bits import *  # noqa: F403
    from .ops.blocks import *  # noqa: F403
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
    from .ops.products import *  # noqa: F403
    from .ops.ranking import *  # noqa: F403
    from .ops.roots import *  # noqa: F403
    from .ops.rounding import *  # noqa: F403
    from .ops.sigmoids import *  # noqa: F403
    from .ops.signs import *  # noqa: F403
    from .ops.softmax import *  # noqa: F403
    from .ops.statistics import *  # noqa: F403
    from .ops.sums import *  # noqa: F403
    from .ops.trigonometry import *  # noqa: F403
else:

    def __getattr__(name):
        if name == "__all__":
            return [each for each in _public_names() if each not in _NOT_STARRED]
        if name in _HOMES and name not in _absent_names():
            value = getattr(
                _run_uninterruptibly(
                    lambda: _importlib.import_module(f".{_HOMES[name]}", __name__)
                ),
                name,
            )
        elif (
            name[:1].isalpha()
            and name.isidentifier()
            and (name in _absent_names() or name in _catalog.FUNCTIONS)
        ):
            value = _function.function_named(name)
        else:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value.__module__ = __name__  # Pickles then name the package, which never moves.
        return globals().setdefault(name, value)

    def __dir__():
        return sorted({*globals(), *_public_names()})

    def _public_names():
        return sorted(filter(str.isidentifier, {*_HOMES, *_catalog.FUNCTIONS, *_absent_names()}))

    def _absent_names():
        return built.absent if (built := _build()) else ()
