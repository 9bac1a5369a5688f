"""The dtype and the memory order of a product. NumPy decides both, on tiny arrays that are laid out alike."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .contractions import Contraction, Labels, Shape, long_labels


class Sample(NamedTuple):
    dtype: np.dtype[Any]
    shape: Shape  # No extent is above 2.
    order: tuple[int, ...]  # The axes that have a stride, from the innermost out.

    @classmethod
    def of(cls, dtype: np.dtype[Any], shape: Shape, strides: Shape) -> "Sample":
        moving = [n for n in reversed(range(len(shape))) if shape[n] > 1 and strides[n]]
        moving.sort(key=lambda n: abs(strides[n]))
        return cls(dtype, tuple(2 if each > 1 else int(each) for each in shape), tuple(moving))

    def array(self) -> Any:
        strides = [0] * len(self.shape)
        for place, axis in enumerate(self.order):
            strides[axis] = self.dtype.itemsize << place
        return np.ndarray(
            self.shape, self.dtype, np.ones(1 << len(self.order), self.dtype), 0, strides
        )


class Result(NamedTuple):
    dtype: np.dtype[Any]
    order: tuple[int, ...]  # Its axes, from the outermost in.
    is_scalar: bool


@functools.lru_cache(1024)
def result_of(name: str, option: Any, samples: Sequence[Sample], **keywords: Any) -> Result:
    """Raise NumPy's own error if it refuses the dtypes or the options."""
    arrays = [each.array() for each in samples]
    if name == "einsum":
        arrays.insert(0, option)
    elif option is not None:
        keywords["axis" if name == "vecdot" else "axes"] = option
    with np.errstate(all="ignore"):
        result = getattr(np, name)(*arrays, **keywords)
    order = sorted(range(result.ndim), key=lambda n: (-result.strides[n], result.shape[n] == 1))
    dtype = result.dtype if result.dtype.isnative else result.dtype.newbyteorder()
    return Result(dtype, tuple(order), isinstance(result, np.generic))


def check_subscripts(subscripts: str, shapes: Sequence[Shape]) -> None:
    """Raise NumPy's own error if they are malformed, or do not fit the operands' ranks."""
    ones = tuple(Sample(np.dtype(float), (1,) * len(each), ()) for each in shapes)
    result_of("einsum", subscripts, ones)


def without_terms(samples: Sequence[Sample], contraction: Contraction) -> tuple[Sample, ...]:
    """Empty one summed axis of an `einsum`, whose loop in NumPy would take 2 ** labels steps.

    The strides stay, and they alone decide the result's order.
    """
    pairs = [*zip(samples, contraction.inputs, strict=True)]
    long = (n for each, labels in pairs for n in long_labels(labels, each.shape))
    emptied = next((n for n in long if n not in contraction.output), None)

    def shape_of(sample: Sample, labels: Labels) -> Shape:
        axes = zip(labels, sample.shape, strict=True)
        return tuple(0 if label == emptied and extent > 1 else extent for label, extent in axes)

    return tuple(each._replace(shape=shape_of(each, labels)) for each, labels in pairs)


def einsum_result(subscripts: str, samples: Sequence[Sample], dtype: Any) -> Result:
    """Unlike NumPy's `einsum`, this takes the dtypes of ml_dtypes, which promote as in `matmul`."""
    dtypes = [each.dtype for each in samples]
    # NumPy gives `isbuiltin == 2` for user-defined dtypes, such as those of ml_dtypes.
    if all(each.isbuiltin != 2 for each in (*dtypes, *([] if dtype is None else [dtype]))):
        return result_of("einsum", subscripts, tuple(samples), dtype=dtype)
    if dtype is None:
        dtype = functools.reduce(_promoted, dtypes, dtypes[0])
    elif lost := [each for each in dtypes if not np.can_cast(each, dtype)]:
        raise TypeError(f"einsum: {lost[0]} cannot be cast safely to dtype={dtype}")
    plain = tuple(each._replace(dtype=np.dtype(float)) for each in samples)
    return result_of("einsum", subscripts, plain)._replace(dtype=dtype)


def _promoted(a: np.dtype[Any], b: np.dtype[Any]) -> Any:
    return np.matmul.resolve_dtypes((a, b, None))[-1]
