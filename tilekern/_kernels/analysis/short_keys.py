"""The two passes of a counting sort, on keys of one or two bytes. Each task has a table of its own."""

import functools
from collections.abc import Callable

from ..._language.elements import Element, Vector, int64, uint8, uint16
from ..._language.lanes import lane_at
from ..._language.memory import load, record_at, span_at
from ..._language.records import WORD, Record
from ..._language.target import Target
from ..tile import Template


class Keys(Record):
    keys: int
    length: int
    part: int
    tables: int  # Each entry is raised by 1 whenever its key is met.
    order: int  # Unless it is 0, each key's index is written where its entry points.


def _tallying(element: Element, target: Target) -> Callable[..., int]:
    one, size, extent = Vector(element, 1), element.bits // 8, 2**element.bits

    def kernel(address: int, task: int) -> int:
        job = record_at(Keys, address)
        table = span_at(int, job.tables + task * extent * WORD, extent)
        keys, length, is_placed = job.keys, job.length, job.order != 0
        order = span_at(int, job.order, length)
        for n in range(task * job.part, min(length, (task + 1) * job.part)):
            key = lane_at(int64(load(one, keys + n * size)), 0)
            place = table[key]
            table[key] = place + 1
            # Another thread may have changed the keys since they were counted.
            if is_placed and place < length:
                order[place] = n
        return 0

    return kernel


TALLY = {
    size: Template(f"tally_keys_{size}", functools.partial(_tallying, element))
    for size, element in {1: uint8, 2: uint16}.items()
}
KERNELS = (*TALLY.values(),)
