"""The functions of data analysis, and how each library that has one does it.

A way takes its library, the case's axis, and the operands that `operands` makes of the case's array.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

SPECIALISTS = "bottleneck", "numbagg", "fast_histogram", "cv2"
_BINS, _RANGE, _TAPS, _SHARE = 100, (0.0, 128.0), 15, 0.75
_FLOATS, _INTEGERS = ("float32", "float64"), ("uint8", "int16", "int32", "int64")


def _added(xp: Any, axis: None, indices: Any, rows: Any) -> Any:
    xp.add.at(table := np.zeros((_BINS, *rows.shape[1:]), rows.dtype), indices, rows)
    return table


def _flat(x: Any, axis: int | None) -> tuple[Any, int]:
    return (x.ravel(), 0) if axis is None else (x, axis)


def _filtered(cv2: Any, x: Any, v: Any) -> Any:
    return cv2.filter2D(x[None], -1, v[None], borderType=cv2.BORDER_CONSTANT)


def _quantile(name: str, q: float) -> dict[str, Callable[..., Any]]:
    theirs = name.replace("percentile", "quantile")
    ways = {
        "numpy": lambda xp, axis, x: getattr(xp, name)(x, q, axis),
        "torch": lambda torch, axis, x: getattr(torch, theirs)(x, _SHARE, axis),
    }
    if name.startswith("nan"):
        ways["numbagg"] = lambda numbagg, axis, x: numbagg.nanquantile(x, _SHARE, axis=axis)
    return ways


# tilekern goes NumPy's way. PyTorch's median is the lower of the middle two, which is less work.
WAYS: dict[str, dict[str, Callable[..., Any]]] = {
    "median": {
        "numpy": lambda xp, axis, x: xp.median(x, axis),
        "torch": lambda torch, axis, x: torch.median(*_flat(x, axis)),
        "bottleneck": lambda bottleneck, axis, x: bottleneck.median(x, axis),
    },
    "nanmedian": {
        "numpy": lambda xp, axis, x: xp.nanmedian(x, axis),
        "torch": lambda torch, axis, x: torch.nanmedian(*_flat(x, axis)),
        "bottleneck": lambda bottleneck, axis, x: bottleneck.nanmedian(x, axis),
        "numbagg": lambda numbagg, axis, x: numbagg.nanmedian(x, axis=axis),
    },
    **{name: _quantile(name, _SHARE) for name in ("quantile", "nanquantile")},
    **{name: _quantile(name, 100 * _SHARE) for name in ("percentile", "nanpercentile")},
    "sort": {
        "numpy": lambda xp, axis, x: xp.sort(x, -1 if axis is None else axis),
        "torch": lambda torch, axis, x: torch.sort(x, -1 if axis is None else axis),
    },
    "argsort": {
        "numpy": lambda xp, axis, x: xp.argsort(x, -1 if axis is None else axis, "stable"),
        "torch": lambda torch, axis, x: x.argsort(dim=-1 if axis is None else axis, stable=True),
    },
    "compress": {
        "numpy": lambda xp, axis, mask, x: xp.compress(mask, x, 0),
        "torch": lambda torch, axis, mask, x: x[mask],
    },
    "nonzero": {
        "numpy": lambda xp, axis, mask: xp.nonzero(mask),
        "torch": lambda torch, axis, mask: torch.nonzero(mask, as_tuple=True),
    },
    "flatnonzero": {
        "numpy": lambda xp, axis, mask: xp.flatnonzero(mask),
        "torch": lambda torch, axis, mask: torch.nonzero(mask.ravel()),
    },
    "bincount": dict.fromkeys(("numpy", "torch"), lambda xp, axis, x: xp.bincount(x)),
    "histogram": {
        "numpy": lambda xp, axis, x: xp.histogram(x, _BINS, _RANGE),
        "torch": lambda torch, axis, x: torch.histc(x, _BINS, *_RANGE),
        "fast_histogram": lambda fast, axis, x: fast.histogram1d(x, _BINS, _RANGE),
    },
    "add.at": {
        "numpy": _added,
        "torch": lambda torch, axis, indices, rows: rows.new_zeros(
            (_BINS, *rows.shape[1:])
        ).index_add_(0, indices, rows),
    },
    "convolve": {
        "numpy": lambda xp, axis, x, v: xp.convolve(x, v, "same"),
        "torch": lambda torch, axis, x, v: torch.conv1d(
            x[None], v.flip(0)[None, None], padding="same"
        ),
        "cv2": lambda cv2, axis, x, v: _filtered(cv2, x, v[::-1]),
    },
    "correlate": {
        "numpy": lambda xp, axis, x, v: xp.correlate(x, v, "same"),
        "torch": lambda torch, axis, x, v: torch.conv1d(x[None], v[None, None], padding="same"),
        "cv2": lambda cv2, axis, x, v: _filtered(cv2, x, v),
    },
}


def dtypes_of(op: str) -> tuple[str, ...]:
    if op.endswith("nonzero"):
        return ("bool",)
    if op in ("convolve", "correlate") or op.startswith("nan"):
        return _FLOATS
    return _INTEGERS if op == "bincount" else _FLOATS + _INTEGERS


def operands(op: str, x: Any) -> list[Any]:
    """A mask selects half, a tenth is missing for the `nan` forms, and the samples fill the bins."""
    rng = np.random.default_rng(1)
    if op.startswith("nan"):
        x[rng.random(x.shape, np.float32) < 0.1] = np.nan
    elif op.endswith("nonzero"):
        x[...] = rng.random(x.shape, np.float32) < 0.5
    elif op == "histogram" and x.dtype.kind == "f":
        x *= 28
    elif op == "compress":
        return [rng.random(len(x), np.float32) < 0.5, x]
    elif op == "add.at":
        return [rng.integers(0, _BINS, len(x)), x]
    elif op in ("convolve", "correlate"):
        return [x.ravel(), rng.random(_TAPS).astype(x.dtype)]
    return [x.ravel() if op == "bincount" else x]
