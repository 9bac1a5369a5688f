"""Decodes runs of a factor into a panel. Each step is its even elements and then its odd ones, and zeros
fill the last. The loops on panels call this kernel by its address, and so serve every format.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._ir.dtypes.table import DType
from ..._ir.products import Factor, order_in
from ..._language.elements import Vector
from ..._language.lanes import inlined, like
from ..._language.memory import address_of, on_stack, record_at, store, store_all
from ..._language.target import Target
from .reading import reader
from .tiles import Side, rounded_up

_GATHERED = 256  # Elements that are not adjacent go through a buffer of so many.


class Packer(NamedTuple):
    factor: Factor
    dtype: DType

    @property
    def name(self) -> str:
        return f"product_pack__{self.factor.name}__to__{self.dtype}"

    def source(self, target: Target) -> Callable[..., int]:
        order = order_in(self.dtype)
        locate, is_direct, read, fetch, loose, _ = reader(self.factor, order, target)
        read_loose, loose_size = reader(loose, order, target).read, loose.dtype.itemsize
        size, whole = order.size, order.step
        spread = Vector(loose.dtype.compute if self.factor.format else loose.dtype.storage, whole)

        def gather(side: Side, place: int, count: int, step: int, to: int) -> None:
            buffer = address_of(on_stack(int, _GATHERED))
            for first in range(0, count, _GATHERED):
                part, at = min(count - first, _GATHERED), place + first * step
                if step:
                    for n in range(part):
                        store(buffer + n * loose_size, fetch(side, at + n * step))
                else:
                    for n in range(0, part, whole):
                        store(buffer + n * loose_size, like(spread, fetch(side, at)))
                for n in range(0, part, whole):
                    store_all(to + (first + n) * size, read_loose((buffer,), n, part - n, 0))

        @inlined
        def pack_whole_steps_first(cursor: Any, count: int, ahead: int, to: int) -> None:
            last = rounded_up(count, whole) - whole
            for first in range(0, last, whole):
                store_all(to + first * size, read(cursor, first, whole, ahead))
            store_all(to + last * size, read(cursor, last, count - last, ahead))

        @inlined
        def pack_in_one_loop(cursor: Any, count: int, ahead: int, to: int) -> None:
            for first in range(0, count, whole):
                store_all(to + first * size, read(cursor, first, count - first, ahead))

        # Where each term is a library call, a loop for whole steps would only add to a wheel's size.
        pack_run = pack_whole_steps_first if target.has_fma else pack_in_one_loop

        def kernel(
            address: int,
            start: int,
            runs: int,
            stride: int,
            count: int,
            step: int,
            to: int,
            pitch: int,
        ) -> int:
            side = record_at(Side, address)
            for run in range(runs):
                place, panel = start + run * stride, to + run * pitch
                if is_direct(side, place, step):
                    cursor = locate(side, place)
                    ahead = locate(side, place + side.ahead)[0] - cursor[0]
                    pack_run(cursor, count, ahead, panel)
                else:
                    gather(side, place, count, step, panel)
            return 0

        return kernel
