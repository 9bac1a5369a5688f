"""Integer codes that are packed into int32 words, to the bytes that `Quantized` holds."""

from collections.abc import Callable

import numpy as np

from .stored import Array

_SLAB = 1 << 20  # bytes that are repacked at a time
# AWQ's word has the even outputs in its low half, and the odd ones in its high half.
_AWQ_PLACES = [0, 4, 1, 5, 2, 6, 3, 7]


def fields(words: Array, bits: int) -> Array:
    """The unsigned fields of 4 or 8 bits along the last axis, from the low bits up."""
    data = np.ascontiguousarray(words).view(np.uint8)
    return data if bits == 8 else np.stack([data & 15, data >> 4], -1).reshape(*data.shape[:-1], -1)


def awq_fields(words: Array) -> Array:
    return fields(words, 4).reshape(len(words), -1, 8)[..., _AWQ_PLACES].reshape(len(words), -1)


def signed(unsigned: Array, bits: int) -> Array:
    """Every producer adds half the range to a signed code."""
    return frozen(np.subtract(unsigned, 1 << bits - 1, order="C").view(np.int8))


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def gptq_rows(words: Array, bits: int) -> Array:
    """From words of shape (inputs * bits / 32, outputs)."""
    flip = np.uint8(0x80 * (bits == 8))
    shape = words.shape[1], 4 * len(words)
    return _by_slabs(words, shape, lambda slab: slab.T.copy().view(np.uint8) ^ flip)


def awq_rows(words: Array) -> Array:
    """From words of shape (inputs, outputs / 8)."""

    def repack(slab: Array) -> Array:
        codes = awq_fields(slab)
        pairs = codes[::2].copy()
        pairs[: len(codes) // 2] |= codes[1::2] << 4
        return pairs.T

    return _by_slabs(words, (8 * words.shape[1], -(-len(words) // 2)), repack)


def _by_slabs(words: Array, shape: tuple[int, int], repack: Callable[[Array], Array]) -> Array:
    """`repack` turns an even number of the words' rows into the next columns of the result."""
    result, done = np.empty(shape, np.uint8), 0
    step = 2 * max(1, _SLAB // (2 * words[0].nbytes))
    for start in range(0, len(words), step):
        columns = repack(words[start : start + step])
        result[:, done : (done := done + columns.shape[1])] = columns
    return frozen(result)
