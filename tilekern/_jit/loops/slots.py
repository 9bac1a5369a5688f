"""The slots of a compiled loop. Each has a buffer that rounds reuse, and may keep one Python object alive.

A slot is named by a word in which only its bit is set. It is free once no value of the loop's names it.
"""

from collections.abc import Callable, Iterable

from ..._language.elements import int64
from ..._language.listings import Operand
from ..tracer.stops import Fallback
from ..tracer.values import Value
from . import frame
from .code import TRUE, ZERO, Code, Term, integer_of
from .values import InSlot, inside


class Slots:
    def __init__(
        self,
        code: Code,
        base: Operand,
        held: Callable[[], Iterable[Value]],
        check: Callable[[Operand], None],
        call_c: Callable[..., Operand],
    ) -> None:
        self._code, self._base, self._held, self._check, self._call_c = (
            code,
            base,
            held,
            check,
            call_c,
        )
        self.count = 0
        self.taken: list[Operand] = []  # By the present operation.

    def take(self) -> Operand:
        """Return the lowest slot that is free."""
        code = self._code
        held = (value.slot for value in inside(tuple(self._held())) if isinstance(value, InSlot))
        taken = [slot for slot in dict.fromkeys((*held, *self.taken)) if slot != ZERO]
        if len(taken) >= frame.MOST_SLOTS:
            raise Fallback("too many temporary arrays and containers")
        self.count = max(self.count, len(taken) + 1)
        used = code.fold("or", sorted(taken, key=lambda slot: integer_of(slot) is None), ZERO)
        self.taken.append(code.op("and", code.op("invert", used), code.add(used, 1)))
        return self.taken[-1]

    def _offset(self, slot: Operand, field: int) -> Operand:
        code = self._code
        number = code.op("trailing_zeros", slot)
        return code.add(code.mul(number, frame.SLOT_BYTES), frame.SLOTS + field)

    def read(self, slot: Operand, field: int) -> Operand:
        return self._code.get("load", int64, self._base, self._offset(slot, field))

    def write(self, slot: Operand, field: int, word: Term) -> None:
        self._code.do("store", self._base, self._offset(slot, field), word)

    def reserve(self, slot: Operand, size: Operand, *, keeps_contents: bool = False) -> None:
        """Make a buffer large enough. No Python code may run here, since the stores are not published."""
        code = self._code
        if code.le(size, frame.FIRST_CAPACITY) == TRUE:
            return
        capacity = self.read(slot, frame.CAPACITY)
        with code.otherwise(code.le(size, capacity)):
            capacity = code.op("max", size, code.add(capacity, code.op("shr", capacity, 1)))
            old, address = self.read(slot, frame.BLOCK), self.read(slot, frame.ADDRESS)
            block = self._call_c(
                "PyMem_RawRealloc", int64, old, code.add(capacity, frame.ALIGNMENT)
            )
            self._check(code.ne(block, 0))  # Python repeats the step, and raises its own error.
            start = code.op("and", code.add(block, frame.ALIGNMENT), -frame.ALIGNMENT)
            if keeps_contents:
                # The first buffer is in the frame, and a later one has moved with its block.
                with code.when(is_first := code.eq(old, 0)):
                    self._call_c("memmove", int64, start, address, frame.FIRST_CAPACITY)
                start = code.select(is_first, start, code.add(block, code.sub(address, old)))
            for field, word in (
                (frame.ADDRESS, start),
                (frame.CAPACITY, capacity),
                (frame.BLOCK, block),
            ):
                self.write(slot, field, word)

    def keep(self, reference: Operand, slot: Operand | None = None) -> Operand:
        """Give a new reference, or 0, to a slot. Return that slot."""
        slot = slot or self.take()
        old = self.read(slot, frame.OWNER)
        self.write(slot, frame.OWNER, reference)
        self._call_c("Py_DecRef", int64, old)
        return slot
