"""Arrays on a file's own bytes, and errors that say where they arose."""

import contextlib
import math
import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._ir.dtypes.table import DTYPES

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Put the subject before an error's message. A TypeError is `Quantized`'s, of a stored dtype."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{subject}: {error}") from None


def mapped(path: Path) -> mmap.mmap:
    """It stays open while an array uses it."""
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def array_at(memory: mmap.mmap, offset: int, dtype: str, shape: Sequence[int]) -> Array:
    """A plain read-only array."""
    count, numpy = math.prod(shape), DTYPES[dtype].numpy
    if (end := offset + count * numpy.itemsize) > len(memory):
        raise ValueError(
            f"it ends at byte {end}, but the file has {len(memory)}; is the file truncated?"
        )
    return np.frombuffer(memory, numpy, count, offset).reshape(shape)
