"""The dtype and the memory order of a product. NumPy decides both, on tiny arrays that are laid out alike."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._ir.dtypes.table import row_for
from .._ir.promotion import check_out
from .contractions import Contraction, Labels, Shape, long_labels
from .keywords import OF_EINSUM, CoreAxes, Keywords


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
        keywords["optimize"] = _as_given(keywords.get("optimize", False))
    elif isinstance(option, CoreAxes):
        keywords |= {"axes": [*option.axes]} | ({"keepdims": True} if option.keepdims else {})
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


def einsum_result(
    subscripts: str, samples: Sequence[Sample], dtype: Any, keywords: Keywords = OF_EINSUM
) -> Result:
    """Unlike NumPy's `einsum`, this takes the dtypes of ml_dtypes, which promote as in `matmul`."""
    dtypes, named = [each.dtype for each in samples], keywords._asdict()
    if _are_numpys(*dtypes, dtype):
        return result_of("einsum", subscripts, tuple(samples), dtype=dtype, **named)
    dtype = functools.reduce(_promoted, dtypes, dtypes[0]) if dtype is None else dtype
    for each in dtypes:
        _check_cast(each, dtype, keywords.casting)
    plain = tuple(each._replace(dtype=np.dtype(float)) for each in samples)
    return result_of("einsum", subscripts, plain, **named)._replace(dtype=dtype)


def call_result(
    name: str,
    option: Any,
    samples: Sequence[Sample],
    contraction: Contraction,
    dtype: Any,
    out: np.dtype[Any] | None,
    keywords: Keywords,
) -> Result:
    """Its dtype is that of the sums, which are then cast to `out`. An `optimize` is an explicit path."""
    if name == "dot":
        result = result_of(name, option, samples)
    elif name != "einsum":
        if out is not None and isinstance(option, CoreAxes):  # The samples may have fewer axes.
            first = (tuple(range(len(each))) for each in option.axes[2:])
            option = option._replace(axes=(*option.axes[:2], *first))
        named = {"dtype": dtype, "casting": keywords.casting, "order": keywords.order}
        result = result_of(name, option, samples, **named)
    elif out is None:
        samples = samples if keywords.optimize else without_terms(samples, contraction)
        result = einsum_result(option, samples, dtype, keywords)
    else:
        dtypes = [each.dtype for each in samples]
        result = Result(
            row_for(name, _summed_in(dtypes, out) if dtype is None else dtype).numpy, (), False
        )
        for each in dtypes if keywords.optimize else [*dtypes, out]:  # NumPy's loop reads the out.
            _check_cast(each, result.dtype, keywords.casting)
    check_out(name, row_for(name, result.dtype), out, keywords.casting)
    return result


def path_for(subscripts: str, shapes: Sequence[Shape], optimize: Any) -> tuple[Any, ...]:
    """Return NumPy's order of products, which decides how it lays out the result."""
    arrays = [np.broadcast_to(0.0, each) for each in shapes]
    return tuple(np.einsum_path(subscripts, *arrays, optimize=_as_given(optimize))[0])


def _as_given(optimize: Any) -> Any:
    """A path is a tuple in a key, but NumPy needs a list."""
    return [*optimize] if isinstance(optimize, tuple) else optimize


def _summed_in(operands: Sequence[np.dtype[Any]], out: np.dtype[Any]) -> Any:
    """An `einsum`'s out takes part in the promotion."""
    if _are_numpys(*operands, out):
        return np.result_type(*operands, out)
    own = functools.reduce(_promoted, operands, operands[0])
    return out if np.can_cast(own, out) else _promoted(own, out)


def _are_numpys(*dtypes: np.dtype[Any] | None) -> bool:
    # NumPy gives `isbuiltin == 2` for user-defined dtypes, such as those of ml_dtypes.
    return all(each is None or each.isbuiltin != 2 for each in dtypes)


def _check_cast(source: np.dtype[Any], to: np.dtype[Any], casting: Any) -> None:
    if not np.can_cast(source, to, casting):
        raise TypeError(f"einsum: {source} cannot be cast to {to} with casting rule {casting!r}")


def _promoted(a: np.dtype[Any], b: np.dtype[Any]) -> Any:
    return np.matmul.resolve_dtypes((a, b, None))[-1]
