"""Compares all that two calls have left behind: values, types, layouts and what is shared."""

import numpy as np
from support import assert_same

_MOST_VIEWS = 6  # Each view of one buffer is checked for overlap with this many earlier ones.


def _owner(array):
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _strides(array):
    """Return the strides that matter, which are those of the long axes."""
    return [array.strides[n] for n in range(array.ndim) if array.shape[n] > 1 and array.size]


def _parts(value):
    """Return the (label, item) pairs of a container, or None for any other value."""
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [*enumerate(value)]
    if isinstance(value, dict):
        return [*value.items()]
    if hasattr(value, "__dict__") and not callable(value):
        return [*vars(value).items()]
    return None


class _Comparison:
    def __init__(self, is_bitwise, tolerance):
        self._is_bitwise, self._tolerance = is_bitwise, tolerance
        self._paths = {}, {}
        self._views = {}, {}

    def compare(self, got, want, path):
        # Each side may define its own classes, so types are compared by name.
        kinds = [f"{type(each).__module__}.{type(each).__qualname__}" for each in (got, want)]
        assert kinds[0] == kinds[1], f"{path}: type {kinds[0]} for {kinds[1]}"
        parts = _parts(want)
        if isinstance(want, np.ndarray) or (parts is not None and not isinstance(want, tuple)):
            ours, theirs = (
                self._paths[0].setdefault(id(got), path),
                self._paths[1].setdefault(id(want), path),
            )
            assert ours == theirs, f"{path}: identity, it is {ours} and should be {theirs}"
            if theirs != path:
                return
        if parts is not None:
            labels = [[label for label, _ in each] for each in (_parts(got), parts)]
            assert labels[0] == labels[1], f"{path}: items {labels[0]} for {labels[1]}"
            for (label, ours), (_, theirs) in zip(_parts(got), parts, strict=True):
                self.compare(ours, theirs, f"{path}[{label!r}]")
        elif isinstance(want, np.ndarray | np.generic):
            self._compare_values(got, want, path)
            if isinstance(want, np.ndarray):
                self._compare_memory(got, want, path)
        else:
            is_same = got == want or (got != got and want != want)
            if self._is_bitwise and isinstance(want, float | complex):
                is_same = repr(got) == repr(want)
            assert is_same, f"{path}: value {got!r} for {want!r}"

    def _compare_values(self, got, want, path):
        assert got.dtype == want.dtype, f"{path}: dtype {got.dtype} for {want.dtype}"
        assert got.shape == want.shape, f"{path}: shape {got.shape} for {want.shape}"
        if got.tobytes() == want.tobytes():
            return
        if self._tolerance:
            scale = np.abs(want[np.isfinite(want)]).max(initial=1)
            is_close = np.allclose(got, want, 0, self._tolerance * scale, equal_nan=True)
            assert is_close, f"{path}: values {got} for {want}"
        else:
            assert_same(got, want, f"{path}: values", signed_zeros=self._is_bitwise)

    def _compare_memory(self, got, want, path):
        assert got.flags.writeable == want.flags.writeable, f"{path}: writeable flag"
        assert _strides(got) == _strides(want), f"{path}: strides {got.strides} for {want.strides}"
        for views, array in zip(self._views, (got, want), strict=True):
            earlier = views.setdefault(id(_owner(array)), [])
            for ours, theirs, other in earlier[:_MOST_VIEWS]:
                is_shared = np.shares_memory(want, theirs)
                assert np.shares_memory(got, ours) == is_shared, f"{path}: overlap with {other}"
            earlier.append((got, want, path))


def assert_alike(got, want, name="result", *, is_bitwise=False, tolerance=0):
    """Raise an AssertionError that names the first difference between two nested values.

    Zeros of either sign are alike unless `is_bitwise`. `tolerance` is relative to an array's largest item.
    """
    _Comparison(is_bitwise, tolerance).compare(got, want, name)
