"""Selections, counts, order statistics and windows, with NumPy's signatures."""

import contextvars
import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._blocks import arrays
from .._call import recording
from .._call.operands import is_chunked, is_instance, is_tensor
from .._ir.dtypes.table import REALS, row_for
from ._compound import Public, admit, compound, writable, written

# Below these sizes, starting a kernel from Python costs more than it saves.
_FEW, _SOME, _MANY = 1 << 12, 1 << 15, 1 << 17
_MOST_UNROLLED = 11  # With more weights, NumPy calls a dot product for each window.
_LINEAR = {"method": "linear"}
_ARRAY, _BOOL, _FLOAT = np.ndarray, np.dtype(bool), np.dtype(float)
_SHORTCUT_DTYPES = frozenset(map(np.dtype, "?bBhHiIlLqQfd"))
# These skip the search for overrides, which plain arrays do not have.
_BINCOUNT, _CORRELATE = inspect.unwrap(np.bincount), inspect.unwrap(np.correlate)


class _Shortcuts(dict[tuple[str, Any], bool]):
    """Whether a function's small calls on a dtype go straight to NumPy's methods.

    The answers are kept, since a check costs as much as such a call. A first call takes the same way as
    the later ones, so it has their bits.
    """

    def __missing__(self, key: tuple[str, Any]) -> bool:
        name, dtype = key
        if dtype not in _SHORTCUT_DTYPES or recording.is_on():
            return False
        admit(name, {dtype.name})
        recording.watch(self)
        return self.setdefault(key, True)

    def fill(self, nothing: None) -> None:
        """A recording has started, which must see each call."""
        self.clear()


_has_shortcut = _Shortcuts()


@functools.cache
def _quiet() -> contextvars.Context:
    """Running in a copy of it is far quicker than entering an `errstate`."""
    context = contextvars.Context()
    context.run(np.seterr, all="ignore")
    return context


@functools.cache
def _small() -> Any:
    from .._analysis import small

    return small


def _analysis(function: Public) -> Public:
    return compound(REALS, lambda dtypes: iter(()))(function)


@functools.cache
def _standalone() -> Any:
    """It is imported late, since the catalog loads this family on its way to others."""
    from .._analysis import standalone

    return standalone


def _foreign() -> Any:
    from .._interop import analyses

    return analyses


def _is_labelled(value: Any) -> bool:
    return type(value) is not np.ndarray and is_instance(value, "xarray", "DataArray")


def _data(name: str, value: Any) -> Any:
    """Return the NumPy or Dask array that holds a value's real numbers."""
    array = arrays.as_numpy(name, value.data if _is_labelled(value) else value)
    if row_for(name, array.dtype) not in REALS:
        raise TypeError(f"{name}: it takes real numbers, not {array.dtype}")
    return array


def _main(name: str, value: Any) -> Any:
    """Like `_data`, for the operand whose dtype a manifest lists."""
    admit(name, {arrays.dtype_name(array := _data(name, value))})
    return array


def _whole(name: str, array: Any) -> Any:
    if is_chunked(array):
        raise TypeError(
            f"{name}: it does not take a Dask array; compute that first, or use map_blocks"
        )
    return array


def _returned(name: str, example: Any, result: Any, out: Any = None) -> Any:
    if out is None:
        return arrays.like(name, example, np.asarray(result)) if is_tensor(example) else result
    if (target := writable(name, out)).shape != result.shape:
        raise ValueError(f"{name}: out must have the shape {result.shape}, not {target.shape}")
    np.copyto(target, result)
    return written(out)


def _statistic(
    name: str,
    a: Any,
    q: tuple[Any, ...],
    axis: Any,
    out: Any,
    keepdims: bool,
    dim: Any,
    **options: Any,
) -> Any:
    is_usual = out is None and dim is None and keepdims is False and options in ({}, _LINEAR)
    is_known = is_usual and type(a) is _ARRAY and _has_shortcut[name, a.dtype]
    if is_known and (result := _small().order_statistic(name, a, axis, *q)) is not None:
        return result

    def again(keeps: bool, data: Any, axes: Any) -> Any:
        return _statistic(name, data, q, axes, None, keeps, None, **options)

    q = tuple(own if isinstance(own, int | float) else _whole(name, _data(name, own)) for own in q)
    if out is not None and (_is_labelled(a) or is_chunked(a)):
        raise TypeError(f"{name}: out= is for plain arrays and tensors")
    if _is_labelled(a):
        call = functools.partial(again, keepdims)
        return _foreign().labelled_statistic(name, call, a, q[0] if q else 0, axis, dim, keepdims)
    if dim is not None:
        raise TypeError(f"{name}: dim= needs a DataArray; pass axis=")
    if is_chunked(x := _main(name, a)):
        if "weights" in options:
            raise TypeError(f"{name}: weights= is not for a Dask array; compute that first")
        call = functools.partial(again, True)
        return _foreign().chunked_statistic(name, call, x, q[0] if q else 0, axis, keepdims)
    result = _standalone().order_statistic(name, x, *q, axis=axis, keepdims=keepdims, **options)
    return _returned(name, a, result, out)


@_analysis
def median(
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    dim: Any = None,
) -> Any:
    """The middle element, or the mean of the middle two. It is NaN if any is. The input is never overwritten.

    >>> tk.median([[1, 9, 3], [4, 5, 7]], axis=1)
    array([3., 5.])
    """
    return _statistic("median", a, (), axis, out, keepdims, dim)


@_analysis
def nanmedian(
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    dim: Any = None,
) -> Any:
    """`median` of the elements that are not NaN.

    >>> tk.nanmedian([1.0, np.nan, 2.0])
    np.float64(1.5)
    """
    return _statistic("nanmedian", a, (), axis, out, keepdims, dim)


def _quantiles(name: str, doc: str) -> Callable[..., Any]:
    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Any = None,
        dim: Any = None,
    ) -> Any:
        others = {} if weights is None else {"weights": _whole(name, _data(name, weights))}
        return _statistic(name, a, (q,), axis, out, keepdims, dim, method=method, **others)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return _analysis(function)


quantile = _quantiles(
    "quantile",
    """The values below which the shares `q` of the elements lie. Unlike in NumPy, integers never wrap.

    >>> tk.quantile(np.int16([32767, -1]), [0.5, 1.0])
    array([16383., 32767.])
    """,
)
percentile = _quantiles(
    "percentile",
    """`quantile`, with `q` from 0 to 100.

    >>> tk.percentile([1, 2, 3, 4, 5], 25)
    np.float64(2.0)
    """,
)
nanquantile = _quantiles(
    "nanquantile",
    """`quantile` of the elements that are not NaN.

    >>> tk.nanquantile([1.0, np.nan, 3.0], 0.25)
    np.float64(1.5)
    """,
)
nanpercentile = _quantiles(
    "nanpercentile",
    """`percentile` of the elements that are not NaN.

    >>> tk.nanpercentile([1.0, np.nan, 3.0], 25)
    np.float64(1.5)
    """,
)


def _ordered(
    name: str,
    a: Any,
    axis: Any,
    kind: Any = None,
    order: Any = None,
    dim: Any = None,
    **options: bool,
) -> Any:
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable") or order is not None:
        raise ValueError(
            f"{name}: kind must be one of NumPy's, and numbers have no fields to order by"
        )
    again = functools.partial(_ordered, name, **options)
    if _is_labelled(a):
        return _foreign().labelled_sort(name, again, a, axis, dim)
    if dim is not None:
        raise TypeError(f"{name}: dim= needs a DataArray; pass axis=")
    if is_chunked(x := _main(name, a)):
        return _foreign().chunked_sort(name, again, x, axis)
    return _returned(name, a, getattr(_standalone(), name)(x, axis, **options))


def _least_worth_sorting(a: Any, axis: int) -> int:
    """Return the size from which a kernel or the threads may beat NumPy's sort."""
    if a.itemsize == 1:
        return _FEW
    return _MANY if a.ndim == 1 else _SOME if axis == -1 else _FEW


@_analysis
def sort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    dim: Any = None,
) -> Any:
    """A sorted copy, with NaN last. Zeros of both signs come in any order, unless a stable sort is asked for.

    >>> tk.sort(np.float16([3, np.nan, 1]))
    array([ 1.,  3., nan], dtype=float16)
    """
    is_usual = kind is order is stable is dim is None and type(axis) is int
    is_known = is_usual and type(a) is _ARRAY and _has_shortcut["sort", a.dtype]
    if is_known and a.size < _least_worth_sorting(a, axis):
        result = a.copy("K")
        result.sort(axis)
        return result
    is_stable = stable or kind in ("stable", "mergesort")
    return _ordered("sort", a, axis, kind, order, dim, is_stable=bool(is_stable))


@_analysis
def argsort(
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    stable: Any = None,
    dim: Any = None,
) -> Any:
    """The indices that sort an array, with NaN last. Equal elements always keep their order.

    >>> tk.argsort(np.float16([3, np.nan, 1, -np.nan, 0]))
    array([4, 2, 0, 1, 3])
    """
    is_usual = order is dim is None and (kind is None or kind == "stable") and type(axis) is int
    if is_usual and type(a) is _ARRAY and a.size < _FEW and _has_shortcut["argsort", a.dtype]:
        return a.argsort(axis, "stable")
    return _ordered("argsort", a, axis, kind, order, dim)


@_analysis
def flatnonzero(a: Any) -> Any:
    """The places in C order of the elements that are not zero.

    >>> tk.flatnonzero([[0, 2], [5, 0]])
    array([1, 2])
    """
    name = "flatnonzero"
    is_known = type(a) is _ARRAY and _has_shortcut[name, a.dtype]
    if is_known and a.size < (_MANY if a.dtype is _BOOL else 2 * _FEW):
        return a.ravel().nonzero()[0]
    return _returned(name, a, _standalone().flatnonzero(_whole(name, _main(name, a))))


@_analysis
def nonzero(a: Any) -> tuple[Any, ...]:
    """For each axis, the indices of the elements that are not zero, in C order.

    >>> tk.nonzero([[0, 2], [5, 0]])
    (array([0, 1]), array([1, 0]))
    """
    is_known = type(a) is _ARRAY and _has_shortcut["nonzero", a.dtype]
    if is_known and (a.size < 2 * _FEW or (a.size < _MANY and a.dtype is _BOOL and a.ndim == 1)):
        return a.nonzero()  # type: ignore[no-any-return]
    indices = _standalone().nonzero(_whole("nonzero", _main("nonzero", a)))
    return tuple(_returned("nonzero", a, own) for own in indices)


@_analysis
def compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    """The slices along an axis at which a vector is true. Without an axis, the elements in C order.

    >>> tk.compress([True, False, True], [10, 20, 30])
    array([10, 30])
    """
    name = "compress"
    is_usual = out is None and type(condition) is type(a) is _ARRAY and condition.dtype is _BOOL
    if is_usual and a.size < _MANY and _has_shortcut[name, a.dtype] and a.ndim:
        return a.compress(condition, axis)
    mask, x = _whole(name, _data(name, condition)), _whole(name, _main(name, a))
    return _returned(name, a, _standalone().compress(mask, x, axis), out)


@_analysis
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    """How often each integer from 0 on occurs, or the sum of its weights.

    >>> tk.bincount([0, 2, 2], minlength=4)
    array([1, 0, 2, 0])
    """
    name = "bincount"
    is_usual = weights is None or (type(weights) is _ARRAY and weights.dtype is _FLOAT)
    if is_usual and type(x) is _ARRAY and x.size < _MANY and _has_shortcut[name, x.dtype]:
        return _BINCOUNT(x, weights, minlength)
    data, weights = _main(name, x), weights if weights is None else _data(name, weights)
    if is_chunked(data):
        call = functools.partial(bincount, minlength=minlength)
        return _foreign().chunked_counts(name, call, data, weights, math.nan)
    data = data if data.size or isinstance(x, np.ndarray) else data.astype(np.intp)
    return _returned(name, x, _standalone().bincount(data, _whole(name, weights), minlength))


@_analysis
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    """`(counts, edges)`. The last bin includes its right edge. Narrow floats have edges of float32.

    >>> tk.histogram([0.5, 1.0, 2.0], 2, (0, 2))
    (array([1, 2]), array([0., 1., 2.]))
    """
    name = "histogram"
    is_usual = weights is None and not density and type(bins) is int and type(a) is _ARRAY
    if is_usual and _has_shortcut[name, a.dtype] and (found := _small().histogram(a, bins, range)):
        return found
    data, weights = _main(name, a), weights if weights is None else _data(name, weights)
    bins = bins if isinstance(bins, int | str) else _whole(name, _data(name, bins))
    if not is_chunked(data):
        found = _standalone().histogram(data, bins, range, density, _whole(name, weights))
        return tuple(_returned(name, a, own) for own in found)
    if isinstance(bins, str) or (range is None and not np.ndim(bins)):
        raise ValueError(
            "histogram: on a Dask array, pass the edges, or a number of bins and a range"
        )
    edges = histogram(np.zeros(0, data.dtype), bins, range)[1]
    counts = _foreign().chunked_counts(
        name,
        lambda part, own: histogram(part, bins, range, None, own)[0],
        data,
        weights,
        len(edges) - 1,
    )
    return (counts / np.diff(edges).astype(float) / counts.sum() if density else counts), edges


def _windowed(name: str, a: Any, v: Any, mode: str) -> Any:
    if type(a) is type(v) is _ARRAY and a.dtype is v.dtype and _has_shortcut[name, a.dtype]:
        # On more float32 numbers, the kernel is taken for its double precision.
        most = _FEW // 2 if v.size > _MOST_UNROLLED else _MANY if a.itemsize == 8 else _SOME
        if 0 < v.size <= a.size < most and a.ndim == v.ndim == 1:
            return _CORRELATE(a, v[::-1] if name == "convolve" else v, mode)
    x, weights = _whole(name, _main(name, a)), _whole(name, _data(name, v))
    return _returned(name, a, _standalone().windowed(name, x, weights, mode))


@_analysis
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    """The convolution of two vectors. `mode` is "full", "same" or "valid". Narrow floats are rounded once.

    >>> tk.convolve([1, 10], [1, 2, 3, 4], "same")
    array([ 1, 12, 23, 34])
    """
    return _windowed("convolve", a, v, mode)


@_analysis
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    """The sum of the products of `v` with each window of `a`. The modes are those of `convolve`.

    >>> tk.correlate([1.0, 2.0, 3.0], [1.0, -1.0])
    array([-1., -1.])
    """
    return _windowed("correlate", a, v, mode)


def _method_of_add(function: Public) -> Public:
    function.__name__ = function.__qualname__ = f"add.{function.__name__[1:]}"
    return _analysis(function)


@_method_of_add
def _at(a: Any, indices: Any, b: Any, /) -> None:
    """`a[indices] += b` in place and in order, so that an index may occur several times.

    >>> totals = np.zeros(3)
    >>> tk.add.at(totals, [0, 0, 2], 1.5)
    >>> totals
    array([3. , 0. , 1.5])
    """
    name = "add.at"
    is_usual = type(a) is type(indices) is _ARRAY and type(b) in (_ARRAY, float, int)
    if (
        is_usual
        and _has_shortcut[name, a.dtype]
        and a.flags.carray
        and (a.ndim == 1 or indices.size < _FEW // 2)
    ):
        _quiet().copy().run(np.add.at, a, indices, b)
        return
    target = _main(name, writable(name, a))

    def plain(value: Any) -> Any:
        is_array = is_tensor(value) or _is_labelled(value) or is_chunked(value)
        return _whole(name, _data(name, value)) if is_array else value

    index = tuple(map(plain, indices)) if type(indices) is tuple else plain(indices)
    _standalone().add_at(target, index, plain(b))
    written(a)
