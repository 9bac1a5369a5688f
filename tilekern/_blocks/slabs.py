"""Feeds arrays to a kernel on whole blocks. One that is strided, ragged or of another dtype goes through
a buffer, a slab at a time.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._ir.dtypes.table import DType, row_for
from .._ir.rules import Loop, Rules
from . import passes
from .layout import Shape

_SLAB_BYTES = 1 << 20


def run(
    name: str,
    rules: tuple[Rules, Loop],
    blocks: Shape,
    *operands: Any,
    **settings: Any,
) -> None:
    """The operands are the inputs and then the outs. An array has the shape `blocks`, but that its last
    axis counts items, and may stop short. What an input lacks there is zeros.
    """
    function, loop = passes.on_blocks(name, *rules)._variant(**settings), rules[1]
    runs, count = loop.inputs + loop.outputs, len(loop.inputs)
    sides = {n: each for n, each in enumerate(operands) if isinstance(each, np.ndarray)}
    if not math.prod(blocks):
        return

    def perform(wholes: dict[int, Any]) -> None:
        values = [
            wholes[n].reshape(-1)[:: runs[n].parts] if n in wholes else each
            for n, each in enumerate(operands)
        ]
        function(*values[:count], out=tuple(values[count:]))

    if all(_is_direct(each, runs[n], blocks) for n, each in sides.items()):
        return perform(sides)
    most = _SLAB_BYTES // max(each.itemsize for each in runs)
    buffers: dict[int, Any] = {}

    def copy(source: Any, to: Any) -> None:
        dtypes = (row_for(name, each.dtype) for each in (source, to))
        passes.copying(name, *dtypes)._variant(**settings)(source, to)

    for *index, first, stop, shape in _slabs(blocks, most):
        wholes, written = {}, []
        for n, array in sides.items():
            run = runs[n]
            step = run.parts if len(shape) == 1 else 1
            whole = piece = array[(*index, slice(first * step, stop * step))]
            if not _is_direct(piece, run, shape):
                if n not in buffers:
                    buffers[n] = np.empty(min(most, math.prod(blocks)) * run.parts, run.part.numpy)
                whole = buffers[n][: math.prod(shape) * run.parts].reshape(*shape[:-1], -1)
                if n < count:
                    copy(piece, whole[..., : piece.shape[-1]])
                    whole[..., piece.shape[-1] :] = 0
                else:
                    written.append((whole[..., : piece.shape[-1]], piece))
            wholes[n] = whole
        perform(wholes)
        for pair in written:
            copy(*pair)


def _is_direct(array: Any, run: DType, blocks: Shape) -> bool:
    is_whole = array.shape[-1] == blocks[-1] * run.parts
    return bool(is_whole and array.flags.c_contiguous and array.dtype == run.part.numpy)


def _slabs(blocks: Shape, most: int) -> Iterator[tuple[Any, ...]]:
    """An index on some axes, a range on the next, and the shape of that with the rest."""
    axis = next(n for n in range(len(blocks)) if math.prod(blocks[n + 1 :]) <= most)
    extent, rest = blocks[axis], blocks[axis + 1 :]
    step = most // math.prod(rest)
    for index in np.ndindex(blocks[:axis]):
        for first in range(0, extent, step):
            stop = min(first + step, extent)
            yield *index, first, stop, (stop - first, *rest)
