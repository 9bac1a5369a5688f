"""Cuts a run of launches into slabs, so that the arrays between them are small and stay in cache.

This is strip mining. An array is *aligned* with an axis of a launch if that axis steps through all of its
memory. Then each index of the axis touches only its own stretch, whatever the other axes do. Launches whose
shared arrays are all aligned can take turns, a few indices at a time. No result depends on the cuts.
"""

import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..._kernels.products.tiles import TALL_ROWS

# So many results in a slab must share an element of a factor, to repay reading it again.
_LEAST_REUSE = 128
# With so many the product has tall tiles, which is worth a slab of a few times the usual size.
_AMPLE_REUSE, _MOST_GROWTH = TALL_ROWS + 1, 3


class Role(NamedTuple):
    """What a launch does with its operands, whatever their extents are."""

    arrays: tuple[int | None, ...]  # For each operand, its number if a launch of the run writes it.
    first_out: int
    factors: tuple[int, ...]  # The operands that a product multiplies.
    rounds: bool  # It has a sum whose bits depend on its order.


class Axis(NamedTuple):
    extent: int
    is_reduced: int
    strides: tuple[int, ...]


class Step(NamedTuple):
    """A launch, on some part of its index space."""

    number: int
    role: Role
    offsets: tuple[int, ...]
    axes: tuple[Axis, ...]
    released: tuple[int, ...] = ()  # The private arrays whose contents no later step reads.

    @classmethod
    def of(cls, number: int, role: Role, words: Sequence[int]) -> "Step":
        """The words are those that the runtime's `take_given` reads."""
        rank, *rest = words
        count = (len(rest) - 2 * rank) // (rank + 1)
        rows = (rest[count + n * (count + 2) :][: count + 2] for n in range(rank))
        axes = tuple(Axis(row[0], row[1], tuple(row[2:])) for row in rows)
        return cls(number, role, tuple(rest[:count]), axes)

    @property
    def space(self) -> bytes:
        """Its words, as a kernel takes them."""
        rows = ((each.extent, each.is_reduced, *each.strides) for each in self.axes)
        words = [len(self.axes), *self.offsets, *(word for row in rows for word in row)]
        return struct.pack(f"{len(words)}q", *words)

    @property
    def can_be_cut(self) -> bool:
        """The order of a sum is independent of the other extents only along the runtime's innermost axis.

        The runtime sorts the axes by the strides of an input that moves along the most of them.
        """
        reduced = [each for each in self.axes if each.is_reduced and each.extent > 1]
        if not (self.role.rounds and reduced):
            return True
        inner, others = reduced[0], (n for n in self.axes if n.extent > 1 and not n.is_reduced)
        moves = [
            sum(each.strides[n] != 0 for each in self.axes) for n in range(self.role.first_out)
        ]
        leaders = (n for n, count in enumerate(moves) if count == max(moves))
        if len(reduced) > 1 or not all(inner.strides[n] for n in leaders):
            return False
        pairs = (pair for each in others for pair in zip(each.strides, inner.strides, strict=True))
        return all(not outer or 0 <= step < abs(outer) for outer, step in pairs)


class Slabs:
    """`steps` are the launches in their order, and `held` has the bytes that each private array needs."""

    def __init__(
        self, steps: list[Step], sizes: Sequence[int], private: int, slab_bytes: int
    ) -> None:
        """The arrays numbered below `private` are used by no one else."""
        self.steps: list[Step] = []
        self.held, self._slab_bytes = [0] * private, slab_bytes
        spans = dict(enumerate(sizes))
        self._add(steps, spans, {n: spans[n] for n in range(private)}, {*range(private)})

    def _add(
        self, steps: list[Step], spans: Mapping[int, int], held: Mapping[int, int], own: set[int]
    ) -> None:
        """Add some steps, in slabs where that pays.

        `spans` has the bytes of each array that these steps cover, and `held` those of each private
        array's memory. No other step reads what these leave in the arrays of `own`.
        """
        uses: dict[int, list[int]] = {}
        for n, step in enumerate(steps):
            for array in own.intersection(step.role.arrays):
                uses.setdefault(array, []).append(n)
        done = 0
        while done < len(steps):
            axes = [*_aligned_axes(steps[done:], spans)]
            inside = {
                a: at for a, at in uses.items() if done <= at[0] and at[-1] < done + len(axes)
            }
            large = [at for array, at in inside.items() if spans[array] > 2 * self._slab_bytes]
            stop = max((at[-1] + 1 for at in large), default=0)
            inner = {array for array, at in inside.items() if at[-1] < stop}
            starts_here = any(inside[array][0] == done for array in inner)
            run = [*zip(steps[done:stop], axes, strict=False)]
            if not (starts_here and self._cut(run, spans, held, inner)):
                stop, inner = done + 1, set()
                self.steps.append(steps[done])
                for array in held.keys() & steps[done].role.arrays:
                    self.held[array] = max(self.held[array], held[array])
            # Each slab has released its inner arrays, so a long run holds no more than a short one.
            ended = (a for a, at in uses.items() if done <= at[-1] < stop and a not in inner)
            self.steps[-1] = self.steps[-1]._replace(released=(*self.steps[-1].released, *ended))
            done = stop

    def _cut(
        self,
        run: list[tuple[Step, int]],
        spans: Mapping[int, int],
        held: Mapping[int, int],
        inner: set[int],
    ) -> bool:
        """Add the slabs of some steps, each with its axis to cut. Return False if one slab is best.

        The `inner` arrays live only within these steps. A *unit* is the least share that all can be cut to.
        """
        units = math.gcd(*(step.axes[axis].extent for step, axis in run))
        fitting = self._slab_bytes * units // max(spans[array] for array in inner)
        least, ample = (
            max(_units_for(reuse, step, axis, units) for step, axis in run)
            for reuse in (_LEAST_REUSE, _AMPLE_REUSE)
        )
        per_slab = max(1, fitting, least, min(ample, _MOST_GROWTH * fitting))
        if (slabs := units // per_slab) < 2:
            return False
        for n in range(slabs):
            start, stop = units * n // slabs, units * (n + 1) // slabs
            parts = [_part(step, axis, start, stop, units, inner) for step, axis in run]
            shares = {array: size * (stop - start) // units for array, size in spans.items()}
            self._add(parts, shares, {**held, **{a: shares[a] for a in inner}}, inner)
        return True


def _aligned_axes(steps: Sequence[Step], spans: Mapping[int, int]) -> Iterator[int]:
    """Yield the axis to cut for each of the first steps, as far as they can take turns."""
    written: dict[int, bool] = {}  # Whether each is aligned so far.
    units = 0
    for step in steps:
        operands = [(n, array) for n, array in enumerate(step.role.arrays) if array is not None]
        outs = [(n, array) for n, array in operands if n >= step.role.first_out]
        shared = [(n, array) for n, array in operands if array in written]
        deciding = shared or [max(outs, key=lambda out: spans[out[1]])]
        fitting = (
            number
            for number, axis in enumerate(step.axes)
            if not axis.is_reduced
            and math.gcd(units, axis.extent) > 1
            and all(axis.extent * axis.strides[n] == spans[array] for n, array in deciding)
        )
        found = next(fitting, None)
        if found is None or not step.can_be_cut or not all(written[array] for _, array in shared):
            return
        axis = step.axes[found]
        written |= {array: axis.extent * axis.strides[n] == spans[array] for n, array in outs}
        units = math.gcd(units, axis.extent)
        yield found


def _units_for(reuse: int, step: Step, axis: int, units: int) -> int:
    """A factor that does not change along the axis is read again for each slab."""
    reread = (n for n in step.role.factors if not step.axes[axis].strides[n])
    sharing = (math.prod(each.extent for each in step.axes if not each.strides[n]) for n in reread)
    return max((-(-reuse * units // each) for each in sharing), default=1)


def _part(step: Step, axis: int, start: int, stop: int, units: int, inner: set[int]) -> Step:
    """Return a step on some of its units. An inner array holds only those, from its first byte on."""
    whole, arrays = step.axes[axis], dict(enumerate(step.role.arrays))
    unit = whole.extent // units
    offsets = (
        offset + start * unit * stride * (arrays.get(n) not in inner)
        for n, (offset, stride) in enumerate(zip(step.offsets, whole.strides, strict=True))
    )
    axes = *step.axes[:axis], whole._replace(extent=(stop - start) * unit), *step.axes[axis + 1 :]
    return step._replace(offsets=tuple(offsets), axes=axes)
