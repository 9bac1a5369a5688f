"""NumPy allocator functions that keep freed blocks for the next array of the same size.

The C library returns large blocks to the system, and faulting their pages in again can take longer than
the kernel that fills them.
"""

from typing import Any

from ..._language.memory import address_of, atomic_swap, call, record_at, span_at
from ..._language.records import WORD, Record, words_in

MOST_BLOCKS = 48
MOST_BYTES = 128 << 20
_BYTES_KEPT_ON_A_MISS = 32 << 20


class Kept(Record):
    address: int
    size: int


class Store(Record):
    """The header of `MOST_BLOCKS` records of `Kept`, of which the oldest is first."""

    malloc: int  # This and the next are NumPy's own functions.
    free: int
    is_busy: int
    count: int
    total: int


STORE_BYTES = WORD * words_in(Store)


def reuse_block(context: int, size: int) -> Any:
    store, found = record_at(Store, context), 0
    if not atomic_swap(address_of(store, "is_busy"), 1):
        blocks, n = span_at(Kept, context + STORE_BYTES, MOST_BLOCKS), store.count - 1
        while n >= 0 and blocks[n].size != size:
            n -= 1
        if n >= 0:
            found = _removed(store, blocks, n)
        else:  # Blocks of sizes that are no longer used must not add to the peak.
            _shrink(store, blocks, max(store.total - size, _BYTES_KEPT_ON_A_MISS), MOST_BLOCKS)
        atomic_swap(address_of(store, "is_busy"), 0)
    return found or call(store.malloc, 0, size)


def keep_block(context: int, address: int, size: int) -> Any:
    store = record_at(Store, context)
    if not address or 2 * size > MOST_BYTES or atomic_swap(address_of(store, "is_busy"), 1):
        return call(store.free, 0, address, size)
    blocks = span_at(Kept, context + STORE_BYTES, MOST_BLOCKS)
    _shrink(store, blocks, MOST_BYTES - size, MOST_BLOCKS - 1)
    blocks[store.count].address, blocks[store.count].size = address, size
    store.count, store.total = store.count + 1, store.total + size
    return atomic_swap(address_of(store, "is_busy"), 0)


def _shrink(store: Store, blocks: list[Kept], total: int, count: int) -> None:
    while store.total > total or store.count > count:
        size = blocks[0].size
        call(store.free, 0, _removed(store, blocks, 0), size)


def _removed(store: Store, blocks: list[Kept], place: int) -> int:
    address = blocks[place].address
    store.count, store.total = store.count - 1, store.total - blocks[place].size
    for n in range(place, store.count):
        blocks[n].address, blocks[n].size = blocks[n + 1].address, blocks[n + 1].size
    return address
