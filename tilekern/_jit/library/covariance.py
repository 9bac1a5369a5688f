"""Covariances and correlations. The centring fuses with what comes before, and BLAS does the product."""

import numpy as np

from .entries import Data, alone, replaces, require


@replaces(np.cov, examples="a; a, b, False; v, v * v, ddof=0", has_stages=True, is_exact=False)
def cov(
    m: Data, y: Data | None = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Data:
    require(ddof is None or type(ddof) is int, "this ddof")
    centred = _centred(m, y, rowvar)
    degrees = centred.shape[1] - ((1 if bias == 0 else 0) if ddof is None else ddof)
    require(degrees > 0, "too few degrees of freedom")
    return alone(_covariances, centred, degrees)


@replaces(np.corrcoef, examples="a; a, rowvar=False; v, v * v", has_stages=True, is_exact=False)
def corrcoef(x: Data, y: Data | None = None, rowvar: bool = True) -> Data:
    return alone(_correlations, _centred(x, y, rowvar))


def _centred(m: Data, y: Data | None, rowvar: bool) -> Data:
    """Return a row for each variable."""
    parts = []
    for x in (m,) if y is None else (m, y):
        require(x.ndim in (1, 2) and x.dtype.kind in "biuf", "this shape or dtype")
        require(x.ndim == 1 or min(x.shape) > 1, "a single row or column")
        rows = (x[None] if x.ndim == 1 else x if rowvar else x.T).astype(float, copy=False)
        parts.append(rows - rows.mean(1, keepdims=True))
    centred = parts[0] if y is None else np.concatenate(parts)
    require(min(centred.shape) > 1, "a single variable or observation")
    return centred


def _covariances(centred: Data, degrees: int) -> Data:
    with np.errstate(all="ignore"):
        return np.dot(centred, centred.T) * (1 / degrees)


def _correlations(centred: Data) -> Data:
    table = _covariances(centred, centred.shape[1] - 1)
    with np.errstate(all="ignore"):
        deviations = np.sqrt(table.diagonal())
        return np.clip(table / deviations[:, None] / deviations, -1, 1)
