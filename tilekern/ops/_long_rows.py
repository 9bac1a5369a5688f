"""Cuts rows into parts, for the ops whose kernels take a whole row on one thread."""

from typing import Any

from .._runtime import threads


def count_parts(x: Any, least: int) -> int:
    """Return how many parts of at least this length give every thread a row or a part."""
    length = x.shape[-1]
    return max(1, min(length // least, threads.get_count() * length // x.size)) if x.size else 1


def cut_rows(x: Any, parts: int) -> tuple[Any, Any]:
    """Return views of equal parts, on an axis before the last, and of the few elements that are left."""
    *batch, length = x.shape
    used = length - length % parts
    return x[..., :used].reshape(*batch, parts, -1), x[..., used:]
