"""Which arrays share memory. A block that writes checks this on every call."""

import mmap
from collections.abc import Sequence
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from ..program.instructions import Relation
from .recorder import Recorder
from .values import Value

AnyArray: TypeAlias = NDArray[np.generic]

_FEW_PAIRS = 40
_OWNS_DATA, _WRITEABLE, _WARNS_ON_WRITE = 0x4, 0x400, 0x80000000  # These are bits of `flags.num`.


def may_share(a: AnyArray, b: AnyArray) -> bool:
    """Two maps of one file share memory at different addresses, so all maps count as shared."""
    return bool(np.may_share_memory(a, b)) or (_is_mapped(a) and _is_mapped(b))


def _is_mapped(owner: object) -> bool:
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap)


def sharing(written: int, *arrays: AnyArray) -> tuple[tuple[int, int], ...]:
    """List the pairs that may share memory, of which the first is among the first `written` arrays.

    Arrays from different allocations of NumPy's need no comparison, and that is the usual case.
    """
    owners = [each if each.base is None else each.base for each in arrays]
    if len({id(each) for each in owners if type(each) is np.ndarray and each.flags.owndata}) == len(
        arrays
    ):
        return ()
    pairs = ((i, j) for i in range(written) for j in range(i + 1, len(arrays)))
    return tuple((i, j) for i, j in pairs if may_share(arrays[i], arrays[j]))


def flags_of(recorder: Recorder, array: Value) -> int:
    """Specialize the block for an array's flags."""
    number = recorder.compute(getattr, recorder.compute(getattr, array, "flags"), "num")
    return cast(int, recorder.pin(number, Relation.EQUALS))


def is_writable(recorder: Recorder, array: Value) -> bool:
    return flags_of(recorder, array) & (_WRITEABLE | _WARNS_ON_WRITE) == _WRITEABLE


def guard_sharing(recorder: Recorder, written: int, arrays: Sequence[Value]) -> None:
    """Guard which of the first `written` arrays may share memory with which of all."""
    # For a few arrays that own their memory, identity is the quickest test.
    is_few = written * len(arrays) <= _FEW_PAIRS
    if is_few and all(flags_of(recorder, each) & _OWNS_DATA for each in arrays):
        for n, array in enumerate(arrays[:written]):
            for other in arrays[n + 1 :]:
                recorder.test(array, Relation.IS, other)
    else:
        recorder.pin(recorder.compute(sharing, written, *arrays), Relation.EQUALS)
