"""The block of memory through which Python and a compiled loop talk. Offsets are in bytes."""

WORD = 8
EXIT, FUEL, SERVICE, OBJECTS, PUBLISHED, IS_PUBLISHED, THREAD, ROUNDS, UNSAVED = range(
    0, 9 * WORD, WORD
)
"""The header's words.

`EXIT` gets the number of the exit that was taken. `FUEL` is the work that may be done before the next
poll, which calls the Python object at `SERVICE`. `OBJECTS` is the list of the objects that the loop
takes. `PUBLISHED` is the list of what each location that it stores to should hold, and `IS_PUBLISHED` is
set while they do. `THREAD` holds the thread's state while the loop runs without the GIL. `UNSAVED` is the
fuel that has gone into work which is no quicker than in plain code.

A loop that is being checked counts `ROUNDS` down at each header of its own function, and stops at 0.
It fills each `np.empty` with the byte `UNSET`, so that elements without a value are not compared.
"""
NOT_RUN = -1  # In place of an exit.
SLOTS = UNSAVED + WORD
"""The table of the slots."""
ADDRESS, CAPACITY, BLOCK, OWNER, COUNT, ROOM = range(0, 6 * WORD, WORD)
"""A slot's words: its buffer, the block and the object to free, and a container's items and room for them."""
SLOT_BYTES, MOST_SLOTS, FIRST_CAPACITY, ALIGNMENT = 6 * WORD, 62, 512, 64
MEMOS = SLOTS + SLOT_BYTES * MOST_SLOTS
"""Tables of recent calls, one for each function. An entry has an argument and a result."""
MOST_MEMOS, MEMO_BITS = 2, 6
VALUES = MEMOS + MOST_MEMOS * (2 * WORD << MEMO_BITS)
"""The inputs, a word each. An exit writes its registers over them."""
UNSET = 0xA5
