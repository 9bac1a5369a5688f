"""The record of a block-scaled array. Nothing reads its bytes before their sizes have been checked."""

import dataclasses
import math
import operator
import warnings
from typing import Any, NamedTuple

import numpy as np

from .._call.function import function_named
from .._call.operands import is_chunked, is_tensor
from .._ir.dtypes.blocks import BlockFormat, scale_dtypes
from .._ir.dtypes.table import DTYPES, DType
from . import arrays
from .layout import Block, Layout, Shape, format_named, layout_of

_BYTE, _INT8, _FLOAT32 = DTYPES["uint8"], DTYPES["int8"], DTYPES["float32"]


class _Factor:
    """What may stand beside `@`."""

    shape: Shape
    __array_ufunc__ = None  # NumPy then leaves `x @ q` to `__rmatmul__`.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __matmul__(self, other: Any) -> Any:
        return function_named("matmul")(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return function_named("matmul")(other, self)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Quantized(_Factor):
    """An array in a quantized format. It holds the arrays or tensors that it is given, not copies.

    `data` has the packed codes as uint8, of shape `(..., bytes)` or `(..., blocks, bytes of a block)`.
    `scales` has one for each block, and may come as uint8, or in fp8, int8 and int4 as bfloat16 or
    float16. GGUF's formats have theirs inside `data`. `global_scale` is the float32 of nvfp4, which
    multiplies the scales. `shape` defaults to all that `data` holds. `block` is that of fp8, int8 and int4.
    The last two may have `zero_points`, an int8 for each scale. Sizes that disagree are a ValueError.

    In a product it stands for its `dequantize`, as does `q.T`. `q[rows]` dequantizes only those rows.

    >>> q = tk.Quantized("mxfp4", np.full((2, 16), 0x21, "u1"), np.uint8([[127], [130]]))
    >>> q.shape, tk.dequantize(q)[:, :2].tolist()
    ((2, 32), [[0.5, 1.0], [4.0, 8.0]])
    """

    __module__ = "tilekern"

    format: str
    data: Any
    scales: Any = None
    global_scale: Any = None
    shape: Shape = None  # type: ignore[assignment]
    block: Block = None
    zero_points: Any = None

    def __post_init__(self) -> None:
        op = "Quantized"
        form = format_named(op, self.format)
        fields = vars(self)
        fields["data"] = _field("data", self.data, [_BYTE], form.element)
        if form.is_gguf != (self.scales is None):
            remedy = (
                "has its scales inside its data; leave them out" if form.is_gguf else "needs scales"
            )
            raise ValueError(f"{op}: {form.name} {remedy}")
        if self.scales is not None:
            fields["scales"] = _field("scales", self.scales, scale_dtypes(form))
        if self.zero_points is not None:
            fields["zero_points"] = _field("zero_points", self.zero_points, [_INT8])
        if self.global_scale is not None:
            fields["global_scale"] = _field("global_scale", self.global_scale, [_FLOAT32])
        given = _held_shape(form, self.data, self.scales) if self.shape is None else self.shape
        layout = layout_of(op, form, _as_shape(given), self.block)
        fields.update(shape=layout.shape, block=layout.block)
        parts_of(op, self)
        if layout.block:
            _warn_if_transposed(layout, tuple(self.scales.shape))

    def __repr__(self) -> str:
        block = f" in blocks of {self.block}" if self.block else ""
        return f"<Quantized {self.format} {self.shape}{block}>"

    @property
    def T(self) -> "Transposed":
        """With its axes reversed, for products and `dequantize`."""
        return Transposed(self)

    @property
    def nbytes(self) -> int:
        """Of its data and its scales."""
        held = self.data, self.scales, self.global_scale, self.zero_points
        return sum(int(each.nbytes) for each in held if each is not None)

    def __getitem__(self, index: Any) -> Any:
        """Return `dequantize(q)[index]` for an index on the axes before the last, as a new array."""
        return rows_of(self, _FLOAT32.numpy, index)


class Transposed(_Factor):
    """A `Quantized` with its axes reversed."""

    def __init__(self, original: Quantized) -> None:
        self.T, self.shape = original, original.shape[::-1]

    def __repr__(self) -> str:
        return f"{self.T!r}.T"

    def __reduce__(self) -> Any:
        return getattr, (self.T, "T")


class Parts(NamedTuple):
    """As NumPy or Dask arrays of just the layout's shapes."""

    layout: Layout
    data: Any
    scales: Any
    extra: Any  # An integer format's zero points, or else the global scale, which may be 1.


def first_bytes(layout: Layout, data: Any) -> Any:
    """Return what stands for the scales of a format that has them inside its blocks."""
    return data[..., :: layout.format.bytes.parts]


def _field(name: str, value: Any, dtypes: list[DType], codes: DType | None = None) -> Any:
    """Check a field's dtype. Bytes and codes are viewed as the first of `dtypes`, without a copy."""
    dtype = dtypes[0]
    if dtype is _FLOAT32 and type(value) in (int, float):
        return np.float32(value)
    if not (is_tensor(value) or isinstance(value, np.float32) or type(value) is np.memmap):
        value = arrays.as_numpy("Quantized", value)
    allowed = [
        *(each.name for each in dtypes),
        *[_BYTE.name] * (dtype.bits == 8 and dtype is not _INT8),
    ]
    if codes and (codes.bits == 8 or (codes.bits == 4 and codes.format)):
        allowed.append(codes.name + "_x2" * (codes.bits == 4))  # PyTorch's name for a pair
    if (found := arrays.dtype_name(value)) not in allowed:
        remedy = "; tk.pack packs codes" if codes and codes.format and found == codes.name else ""
        names = " or ".join(dict.fromkeys(allowed))
        raise TypeError(f"Quantized: {name} must be of dtype {names}, not {found}{remedy}")
    return arrays.viewed(value, dtype) if dtype.bits == 8 else value


def _warn_if_transposed(layout: Layout, given: Shape) -> None:
    """Scales may add or omit axes of 1, so a row of them is accepted for a column. It may be a mistake."""
    assert layout.block
    other = layout._replace(block=layout.block[::-1])
    if given[-2:] == other.scales[-2:] != layout.scales[-2:]:
        warnings.warn(
            f"Quantized: scales of shape {given} are read as shape {layout.scales}, for "
            f"block={layout.block}, but they also fit block={other.block}; pass that block, or "
            f"reshape the scales to {layout.scales}",
            stacklevel=4,
        )


def _as_shape(given: Any) -> Shape:
    try:
        shape = tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        raise TypeError(f"Quantized: shape must be a tuple of integers, not {given!r}") from None
    if min(shape, default=0) < 0:
        raise ValueError(f"Quantized: shape must have no negative extent, but is {shape}")
    return shape


def _held_shape(form: BlockFormat, data: Any, scales: Any) -> Shape:
    shape, size = tuple(data.shape), form.bytes.parts
    if not shape:
        return shape
    if not form.block:
        return (*shape[:-1], shape[-1] * 8 // form.element.bits)
    if scales is not None and len(shape) == scales.ndim + 1 > 1 and shape[-1] == size:
        return (*shape[:-2], shape[-2] * form.block)
    if shape[-1] % size:
        raise ValueError(
            f"Quantized: data must have whole blocks of {size} bytes in {form.name}, but its shape is "
            f"{shape}"
        )
    return (*shape[:-1], shape[-1] // size * form.block)


def parts_of(op: str, q: Quantized) -> Parts:
    """Checked on each use, since an array or a tensor can be resized in place."""
    if not isinstance(q, Quantized):
        raise TypeError(
            f"{op}: it takes a Quantized, not a {type(q).__name__}; wrap the arrays in one"
        )
    layout = Layout(format_named(op, q.format), q.shape, q.block)
    form, shape = layout.format, layout.scales

    def checked(name: str, dtypes: list[DType], wanted: Shape, *others: Shape) -> Any:
        array = arrays.as_numpy(op, getattr(q, name))
        may_omit_ones = name != "data" and not form.block
        fits = array.shape in (wanted, *others) or (
            may_omit_ones and _without_ones(array.shape) == _without_ones(wanted)
        )
        if not fits or DTYPES.get(arrays.dtype_name(array)) not in dtypes:
            blocks = f" in blocks of {layout.block}" if layout.block else ""
            remedy = "; pass block=" * (name == "scales" and not (form.block or layout.block))
            raise ValueError(
                f"{op}: {name} must be {dtypes[0]} of shape {wanted} for {form.name} of shape "
                f"{layout.shape}{blocks}, not {array.dtype} of shape {array.shape}{remedy}"
            )
        return array.reshape(wanted)

    by_block = (*shape, form.bytes.parts) if form.block else layout.data
    data = checked("data", [_BYTE], layout.data, by_block)
    scales = (
        first_bytes(layout, data) if form.is_gguf else checked("scales", scale_dtypes(form), shape)
    )
    extra = _global_scale(op, form, q.global_scale)
    if q.zero_points is not None:
        if not form.is_integer:
            raise ValueError(f"{op}: {form.name} has no zero_points; leave them out")
        extra = checked("zero_points", [_INT8], shape)
    return Parts(layout, data, scales, extra)


def from_parts(parts: Parts) -> Quantized:
    (form, shape, block), data, scales, extra = parts
    return Quantized(
        form.name,
        data,
        None if form.is_gguf else scales,
        extra if form.has_global_scale else None,
        shape,
        block,
        extra if form.is_integer and extra.ndim else None,
    )


def rows_of(q: Quantized, dtype: np.dtype[Any], index: Any) -> Any:
    """Dequantize the rows that an index on the leading axes chooses."""
    op, dequantize = "Quantized", function_named("dequantize")
    (form, (*leading, length), _), data, scales, extra = parts = parts_of(op, q)
    given = index if type(index) is tuple else (index,)
    is_too_deep = sum(each is not None and each is not ... for each in given) > len(leading)
    if not leading or is_too_deep or any(each is ... for each in given[:-1]):
        raise IndexError(
            f"{op}: an index must be on the axes before the last; index its dequantize"
        )
    if is_chunked(data) or is_chunked(scales) or (is_chunked(extra) and extra.ndim):
        # NumPy checks a mask's axes against the leading ones. A lazy index is not computed for that.
        stand_ins = (
            np.zeros(each.shape, each.dtype) if is_chunked(each) else each for each in given
        )
        np.broadcast_to(0, leading)[tuple(stand_ins)]
        return dequantize(q, dtype)[index]
    given = tuple(arrays.as_numpy(op, each) if is_tensor(each) else each for each in given)
    chosen = [np.broadcast_to(each, leading)[given] for each in np.indices(leading, sparse=True)]
    rows, (*extents, last) = tuple(map(np.ravel, chosen)), parts.layout.extents
    blocks = tuple(row // n if n else 0 * row for row, n in zip(rows, extents, strict=True))
    layout = Layout(form, (rows[0].size, length), None if form.block else (1, last))
    few = from_parts(
        Parts(layout, data[rows], scales[blocks], extra[blocks] if extra.ndim else extra)
    )
    return arrays.like(op, q.data, dequantize(few, dtype).reshape(*np.shape(chosen[0]), length))


def _without_ones(shape: Shape) -> list[int]:
    return [each for each in shape if each != 1]


def _global_scale(op: str, form: BlockFormat, given: Any) -> Any:
    if not form.has_global_scale:
        if given is not None:
            raise ValueError(f"{op}: {form.name} has no global_scale; leave it out")
        return np.int8(0) if form.is_integer else np.float32(1)
    if given is None:
        raise ValueError(f"{op}: {form.name} needs a global_scale; pass 1.0 if there is none")
    array = arrays.as_numpy(op, given)
    if math.prod(array.shape) != 1 or arrays.dtype_name(array) != "float32":
        raise ValueError(
            f"{op}: global_scale must be 1 float32, not {array.dtype} of shape {array.shape}"
        )
    return array.reshape(())[()]
