"""The functions that run on whole arrays between two groups: sorts, counts, windows and others' own loops."""

import functools
import math
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib import stride_tricks

from ..._analysis import (
    counting,
    foreign,
    histograms,
    iterating,
    membership,
    quantiles,
    sliding,
    sorting,
    special,
    systems,
    windows,
)
from ..._analysis.forms import LEAST_ELEMENTS, require
from ..._call import recording
from ..._ir.catalog import COMPOUNDS
from ..._kernels.analysis.sliding import SLIDING_EXTREMES
from ..._kernels.analysis.topic import WHOLE_ARRAYS
from ..._kernels.tile import Kernel
from ..._runtime.tasks import is_built
from .. import policy
from ..launch.alone import first_that_takes
from ..primitives import CONTRACT, FOREIGN, REDUCE, SCATTER, SORT, VIEW
from ..primitives.declaration import Primitive
from ..tracer.arrays import Array, Selected
from ..tracer.effects import Declaration, Effect, Rule, declares_lazily, finders
from ..tracer.stops import runs_alone, silently
from ..tracer.trace import Trace
from ..tracer.values import List, Value
from .building import array_of, count_pass
from .views import axis_of, integers, made_by_numpy

Function = Callable[..., Any]

# Of NumPy's ufuncs, these have no op for complex numbers.
_ON_COMPLEX = (
    "arccos arccosh arcsin arcsinh arctan arctanh cos cosh expm1 log10 log1p log2 sin sinh tan tanh"
)
# These ufuncs of SciPy's keep no state, so they are safe on several threads.
_SPECIAL = """
    beta betainc betaincc betaincinv betaln binom boxcox boxcox1p cbrt chdtr chdtrc cosm1 dawsn digamma
    ellipe ellipeinc ellipk ellipkinc erfcinv erfcx erfi erfinv eval_chebyt eval_genlaguerre eval_hermite
    eval_laguerre eval_legendre exp1 exp10 exp2 expi expm1 expn exprel fdtr fdtrc gamma gammainc gammaincc
    gammainccinv gammaincinv gammaln hankel1 hankel2 huber i0 i0e i1 i1e inv_boxcox iv ive j0 j1 jv jve k0
    k0e k1 k1e kl_div kv kve log1p log_expit log_ndtr loggamma logit ndtr ndtri owens_t pdtr pdtrc poch
    pseudo_huber psi rgamma spence stdtr voigt_profile wofz xlog1py y0 y1 yv
"""
_ON_STACKS = "cholesky det eigh eigvalsh inv pinv qr slogdet solve svd svdvals"
_FILTERS: dict[str, Function] = {
    "correlate1d": windows.correlate1d,
    "correlate": windows.correlate_image,
    "convolve": windows.convolve_image,
}
# SciPy's own code does these on each thread's lines, unless a way that is listed takes them.
_LINE_FILTERS: dict[str, list[Function]] = {
    "maximum_filter1d": [functools.partial(sliding.extreme_filter1d, False)],
    "minimum_filter1d": [functools.partial(sliding.extreme_filter1d, True)],
    "uniform_filter1d": [],
}
_TRANSFORMS = "fft", "ifft", "rfft", "irfft"
_SCIPYS_TRANSFORMS = [name + end for name in _TRANSFORMS for end in ("", "2", "n")]
_SCIPYS_TRANSFORMS += [name + end for name in ("dct", "idct", "dst", "idst") for end in ("", "n")]
LAZILY_DECLARED = [
    *(f"fft.{name}{end}" for name in _TRANSFORMS for end in ("", "2", "n")),
    *(f"scipy.fft.{name}" for name in _SCIPYS_TRANSFORMS),
    *(f"scipy.ndimage.{name}" for name in (*_FILTERS, *_LINE_FILTERS)),
    *(f"scipy.signal.{name}" for name in ("convolve2d", "correlate2d")),
    *(f"scipy.special.{name}" for name in _SPECIAL.split()),
]
"""The functions of modules that a program may never import."""
_MOST_BISECTED = 32
# Below these sizes, a group finds the extremes of windows as quickly as the sliding kernel.
_LEAST_WINDOWED = 1 << 16  # The elements of all windows.
_LEAST_SLID, _LEAST_SLID_BYTES = (
    10,
    320,
)  # The elements of a window, or its bytes if it is contiguous.
_FUNCTION_TYPES = "function", "ufunc", "_ArrayFunctionDispatcher", "_Function"


def _rule(original: Function, *ways: Function, least: int = LEAST_ELEMENTS) -> Rule:
    """Each way is an implementation that may decline. On fewer than `least` elements all would."""
    replacement = functools.partial(first_that_takes, ways, original)

    def rule(t: Trace, /, *args: Value, **named: Value) -> Value:
        given = [x for arg in (*args, *named.values()) for x in _items(t.resolve(arg))]
        arrays = [x for x in map(t.resolve, given) if isinstance(x, Array | Selected)]
        if not (arrays and _is_shipped(t)):
            return NotImplemented
        size = max((x.values if isinstance(x, Selected) else x).size for x in arrays)
        # A recording must note the kernels for larger arrays.
        if size < least and not recording.is_on():
            raise silently()
        t.require_quiet_floats()
        count_pass(t, size, 8, 20, reduces=True)
        raise runs_alone(original.__name__, replacement)

    return rule


def _is_shipped(t: Trace, kernel: Kernel = WHOLE_ARRAYS) -> bool:
    """A recording notes that the program needs this module or a kernel, also when it replays the block."""
    if recording.is_on():
        t.compute(functools.partial(is_built, kernel))
    return is_built(kernel)


def _items(value: Value) -> tuple[Value, ...]:
    return (
        (*value.items,) if isinstance(value, List) else value if type(value) is tuple else (value,)
    )


def _offer(primitive: Primitive, module: object, names: str) -> None:
    for name in names.split():
        primitive.in_groups(original := getattr(np, name))(_rule(original, getattr(module, name)))


_offer(SORT, sorting, "sort argsort partition argpartition")
_offer(SORT, membership, "isin")
_offer(SORT, quantiles, "median quantile percentile nanmedian nanquantile nanpercentile")
_offer(SCATTER, counting, "bincount unique")
_offer(SCATTER, histograms, "histogram histogram2d histogramdd")
_offer(CONTRACT, windows, "convolve correlate")
SORT.in_groups(np.ndarray.argsort)(_rule(np.ndarray.argsort, sorting.argsort))
SORT.in_groups(np.ndarray.argpartition)(_rule(np.ndarray.argpartition, sorting.argpartition))
SORT.in_groups(np.ndarray.sort)(_rule(np.ndarray.sort, sorting.sort_in_place))
SCATTER.in_groups(np.ufunc.at)(_rule(np.ufunc.at, counting.at))
FOREIGN.in_groups(np.ufunc.reduceat)(
    _rule(np.ufunc.reduceat, foreign.reduceat, least=foreign.LEAST_REDUCED)
)


@VIEW.in_groups(stride_tricks.sliding_window_view)
def _windows(t: Trace, x: Value, window_shape: Value, axis: Value = None) -> Value:
    if (array := array_of(t, x)) is None or not _is_shipped(t):
        return NotImplemented
    axes = None if t.resolve(axis) is None else _exact_integers(t, axis)
    function = stride_tricks.sliding_window_view
    return made_by_numpy(t, function, array, _exact_integers(t, window_shape), axes)


@VIEW.in_groups(stride_tricks.as_strided)
def _strided(t: Trace, x: Value, shape: Value, strides: Value, *, writeable: Value = True) -> Value:
    are_sequences = {t.type_of(shape), t.type_of(strides)} <= {tuple, list}
    if (array := array_of(t, x)) is None or not (are_sequences and _is_shipped(t)):
        return NotImplemented
    layout = _exact_integers(t, shape), _exact_integers(t, strides)
    return made_by_numpy(t, stride_tricks.as_strided, array, *layout, False, t.constant(writeable))


def _exact_integers(t: Trace, value: Value) -> tuple[int, ...]:
    """NumPy refuses some bools and unsigned integers that an index may be."""
    items = _items(t.resolve(value)) if t.type_of(value) is not tuple else t.tuple_items(value)
    if not all(t.type_of(each) in (int, np.intp) for each in items):
        raise silently()
    return integers(t, value)


def _of_windows(rule: Rule, t: Trace, /, *args: Value, **named: Value) -> Value:
    """Take an extreme over axes along which the array overlaps itself."""
    x = t.resolve(args[0]) if args else None
    if not isinstance(x, Array) or x.is_pending or x.ndim < 2 or x.is_contiguous():
        return NotImplemented
    given = [*args[1:], *(each for name, each in named.items() if name != "keepdims")]
    kernel = SLIDING_EXTREMES.get(x.dtype.name)
    if not (kernel and len(given) == 1 and {*named} <= {"axis", "keepdims"}):
        return NotImplemented
    axis = t.constant(given[0])
    listed = axis if type(axis) is tuple else (axis,)
    if type(t.constant(named.get("keepdims", False))) is not bool or {*map(type, listed)} != {int}:
        return NotImplemented
    axes = [axis_of(t, each, x.ndim) for each in listed]
    if not sliding.sliding_axes(x.shape, x.strides, axes):
        return NotImplemented
    # A recording must note the kernel for longer windows.
    if not (_is_shipped(t) and _is_shipped(t, kernel)):
        return NotImplemented
    is_adjacent = any(x.strides[n] == x.dtype.itemsize for n in axes)
    least = _LEAST_SLID_BYTES // x.dtype.itemsize if is_adjacent else _LEAST_SLID
    is_long = math.prod(x.shape[n] for n in axes) >= least and x.size >= _LEAST_WINDOWED
    return rule(t, *args, **named) if is_long else NotImplemented


for _function in np.max, np.amax, np.ndarray.max, np.min, np.amin, np.ndarray.min:
    _extreme = functools.partial(sliding.extreme, "min" in _function.__name__)
    REDUCE.in_groups(_function, is_first=True)(
        functools.partial(_of_windows, _rule(_function, _extreme))
    )


def _on_vector(rule: Rule, t: Trace, /, *args: Value, **named: Value) -> Value:
    x = array_of(t, args[0]) if len(args) == 1 and not named else None
    is_long = x is not None and x.ndim == 1 and x.size > policy.MOST_CONSUMED
    return rule(t, x) if is_long else NotImplemented


for _builtin, _way in (max, iterating.largest), (min, iterating.least), (sum, iterating.total):
    REDUCE.in_groups(_builtin, is_first=True)(
        functools.partial(_on_vector, _rule(_builtin, _way, least=0))
    )


def _on_stack(rule: Rule, t: Trace, /, *args: Value, **named: Value) -> Value:
    """One matrix has no stack to share among the threads."""
    if args and (first := array_of(t, args[0])) and first.ndim < 3 and _is_shipped(t):
        raise silently()
    return rule(t, *args, **named)


for _name in _ON_STACKS.split():
    _original = getattr(np.linalg, _name)
    _ways = [getattr(systems, _name)] if _name in ("det", "inv", "solve") else []
    _stacked = _rule(_original, *_ways, functools.partial(foreign.on_stack, _original), least=256)
    FOREIGN.in_groups(_original)(functools.partial(_on_stack, _stacked))


def _on_threads(function: Function, way: Function, *first: object) -> Rule:
    return _rule(function, functools.partial(way, *first), least=foreign.LEAST_SHARED)


def _mapped(ufunc: np.ufunc, guard: Callable[[], None] = lambda: None) -> Rule:
    def guarded(way: Function, /, *args: object) -> object:
        guard()
        # It warns of an order that is not an integer.
        require(ufunc.__name__ != "expn" or np.asarray(args[0]).dtype.kind == "i")
        return way(ufunc, *args)

    has_kernel = ufunc.__name__ in special.NAMES
    ways = [special.mapped, foreign.mapped] if has_kernel else [foreign.mapped]
    least = LEAST_ELEMENTS if has_kernel else foreign.LEAST_SHARED
    return _rule(ufunc, *(functools.partial(guarded, way) for way in ways), least=least)


def _require_scipy_quiet() -> None:
    """SciPy's error state belongs to the calling thread, and a kernel reports no errors."""
    state = sys.modules["scipy.special"].geterr()
    require(all(action == "ignore" for error, action in state.items() if error != "memory"))


def _on_complex(rule: Rule, t: Trace, /, *args: Value, **named: Value) -> Value:
    x = t.resolve(args[0]) if len(args) == 1 and not named else None
    return rule(t, x) if isinstance(x, Array) and x.dtype.kind == "c" else NotImplemented


for _ufunc in (getattr(np, name) for name in _ON_COMPLEX.split()):
    FOREIGN.in_groups(_ufunc, is_first=True)(functools.partial(_on_complex, _mapped(_ufunc)))


@FOREIGN.in_groups(np.interp)
def _interp(t: Trace, x: Value = None, xp: Value = None, *others: Value, **named: Value) -> Value:
    """In a long table, NumPy's search from the last hit beats bisecting if the points are in order."""
    points, knots = array_of(t, x), array_of(t, xp)
    if not (points and knots and knots.size > _MOST_BISECTED and points.size > 1):
        return NotImplemented
    if not t.resolve(t.at_once(_looks_ordered, points)):
        return NotImplemented
    return _on_threads(np.interp, foreign.interp)(t, x, xp, *others, **named)


def _looks_ordered(x: Any) -> bool:
    sample = x.flat[x.size // 2 : x.size // 2 + 16]
    return bool((sample[1:] >= sample[:-1]).all() or (sample[1:] <= sample[:-1]).all())


@declares_lazily
def _declaration(function: Any) -> Declaration | None:
    if type(function).__name__ not in _FUNCTION_TYPES:
        return None
    name = getattr(function, "__name__", "")
    for module in "numpy.fft", "scipy.fft", "scipy.ndimage", "scipy.signal", "scipy.special":
        is_listed = f"{module.removeprefix('numpy.')}.{name}" in LAZILY_DECLARED
        if is_listed and vars(sys.modules.get(module, sys)).get(name) is function:
            effect = Effect.PURE if module == "scipy.special" else Effect.UNKNOWN
            return Declaration(function, effect, [_rule_in(module, name, function)])
    return None


def _rule_in(module: str, name: str, function: Any) -> Rule:
    if module == "numpy.fft":
        way = foreign.transformed if name in _TRANSFORMS else foreign.transformed_on_axes
        return _on_threads(function, way, name)
    if module == "scipy.fft":
        return _rule(
            function,
            functools.partial(foreign.with_workers, function),
            least=foreign.LEAST_FOR_WORKERS,
        )
    if module == "scipy.ndimage" and name in _LINE_FILTERS:
        return _rule(function, *_LINE_FILTERS[name], functools.partial(foreign.filtered, function))
    if module == "scipy.ndimage":
        return _rule(function, _FILTERS[name])
    if module == "scipy.signal":
        return _rule(function, getattr(windows, name))
    return _mapped(function, _require_scipy_quiet)


def _tilekerns(function: Any) -> Declaration | None:
    is_public = (
        type(function) is types.FunctionType
        and function.__globals__.get("__name__") == "tilekern.ops.statistics"
    )
    if not (is_public and function.__name__ in COMPOUNDS.so_far):
        return None

    def rule(t: Trace, /, *args: Value, **named: Value) -> Value:
        if not _is_shipped(t):
            return NotImplemented
        raise runs_alone(function.__name__, function)

    return Declaration(function, rules=[rule])


finders.append(_tilekerns)
