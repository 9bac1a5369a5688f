"""NumPy allocator functions that keep freed blocks for the next array of about the same size.

Faulting in new pages can take longer than the kernel that fills them. Each block is a mapping of its own,
since one that was kept in the C library's heap would hold all the free memory below it in the process.
"""

from typing import Any

from ..._language.elements import Vector, uint8
from ..._language.memory import address_of, atomic_swap, load, record_at, span_at, store
from ..._language.records import WORD, Record, words_in
from ..platform import ask_for_huge_pages, map_pages, remap_pages, unmap_pages

MOST_BLOCKS = 512  # So many of the smallest that `jit` recycles make up `MOST_BYTES`.
MOST_BYTES = 128 << 20
_BYTES_KEPT_ON_A_MISS = 32 << 20
_HUGE_BYTES = 4 << 20  # From this size on, NumPy asks for huge pages.
_HEADER_BYTES, _PAGE_BYTES = 64, 4096
_TOO_LARGE = 1 << 62
_LINE = Vector(uint8, 64)


class _Block(Record):
    """The start of a mapping. The array's data is a cache line further on."""

    size: int  # Of the whole mapping.


class Store(Record):
    """The header of the addresses of `MOST_BLOCKS` blocks, of which the oldest is first."""

    wants_huge_pages: int
    is_busy: int
    count: int
    total: int


STORE_BYTES = WORD * words_in(Store)


def reuse_block(context: int, size: int) -> Any:
    """NumPy's `malloc`."""
    own, needed, found = record_at(Store, context), _with_header(size), 0
    if not atomic_swap(address_of(own, "is_busy"), 1):
        blocks, n = span_at(int, context + STORE_BYTES, MOST_BLOCKS), own.count - 1
        while n >= 0 and not needed <= _size(blocks[n]) <= needed + needed // 4:
            n -= 1
        if n >= 0:
            found = _removed(own, blocks, n)
        else:  # Blocks of sizes that are no longer used must not add to the peak.
            found = _shrink(own, blocks, max(own.total - needed, _BYTES_KEPT_ON_A_MISS))
            found = found and _refitted(own, found, needed)
        atomic_swap(address_of(own, "is_busy"), 0)
    return found + _HEADER_BYTES if found else _new_data(own, size)


def zeroed_block(context: int, count: int, size: int) -> Any:
    """NumPy's `calloc`. NumPy has checked the product for overflow."""
    return _new_data(record_at(Store, context), count * size)


def resize_block(context: int, data: int, size: int) -> Any:
    """NumPy's `realloc`."""
    own, block, needed = record_at(Store, context), data - _HEADER_BYTES, _with_header(size)
    if not data:
        return _new_data(own, size)
    moved = remap_pages(block, _size(block), needed)
    if moved:
        return _labelled(own, moved, needed) + _HEADER_BYTES
    new = _new_data(own, size)
    if new:
        for at in range(0, min(_size(block), needed) - _HEADER_BYTES, 64):
            store(new + at, load(_LINE, data + at))
        _release(block)
    return new


def keep_block(context: int, data: int, size: int) -> Any:
    """NumPy's `free`."""
    own, block = record_at(Store, context), data - _HEADER_BYTES
    if not data:
        return 0
    if 2 * size > MOST_BYTES or atomic_swap(address_of(own, "is_busy"), 1):
        _release(block)
        return 0
    blocks = span_at(int, context + STORE_BYTES, MOST_BLOCKS)
    _release(_shrink(own, blocks, MOST_BYTES - _size(block)))
    blocks[own.count] = block
    own.count, own.total = own.count + 1, own.total + _size(block)
    return atomic_swap(address_of(own, "is_busy"), 0)


ROUTINES = reuse_block, zeroed_block, resize_block, keep_block
"""In the order of NumPy's allocator."""


def _with_header(size: int) -> int:
    return (min(size, _TOO_LARGE) + _HEADER_BYTES + _PAGE_BYTES - 1) & -_PAGE_BYTES


def _size(block: int) -> Any:
    return record_at(_Block, block).size


def _new_data(own: Store, size: int) -> Any:
    block = map_pages(_with_header(size))
    return _labelled(own, block, _with_header(size)) + _HEADER_BYTES if block else 0


def _labelled(own: Store, block: int, size: int) -> int:
    if own.wants_huge_pages and size >= _HUGE_BYTES:
        ask_for_huge_pages(block, size)
    record_at(_Block, block).size = size
    return block


def _refitted(own: Store, block: int, size: int) -> Any:
    """Return an evicted block at a new size, with the pages that it has, or else release it."""
    moved = remap_pages(block, _size(block), size)
    if moved:
        return _labelled(own, moved, size)
    _release(block)
    return 0


def _release(block: int) -> None:
    if block:
        unmap_pages(block, _size(block))


def _shrink(own: Store, blocks: list[int], total: int) -> Any:
    """Evict the oldest, until one more has a place. Release all but the largest, and return that or 0."""
    largest = 0
    while own.total > total or own.count == MOST_BLOCKS:
        block = _removed(own, blocks, 0)
        if not largest or _size(block) > _size(largest):
            block, largest = largest, block
        _release(block)
    return largest


def _removed(own: Store, blocks: list[int], place: int) -> int:
    block = blocks[place]
    own.count, own.total = own.count - 1, own.total - _size(block)
    for n in range(place, own.count):
        blocks[n] = blocks[n + 1]
    return block
