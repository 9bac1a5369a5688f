"""From places in C order to indices. `jit` traces this too, so it is plain NumPy code."""

from typing import Any


def unravelled(places: Any, shape: tuple[int, ...]) -> list[Any]:
    indices = [places]
    for extent in shape[:0:-1]:
        outer = indices[0] // extent
        indices[:1] = outer, indices[0] - outer * extent
    return indices
