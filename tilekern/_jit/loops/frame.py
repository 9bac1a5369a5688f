"""The block of memory through which Python and a compiled loop talk. Offsets are in bytes."""

WORD = 8
EXIT, FUEL, SERVICE, OBJECTS, PUBLISHED, IS_PUBLISHED, THREAD, ROUNDS = range(0, 8 * WORD, WORD)
"""The header's words.

`EXIT` gets the number of the exit that was taken. `FUEL` is the work that may be done before the next
poll, which calls the Python object at `SERVICE`. `OBJECTS` is the tuple of the objects that the loop
takes. `PUBLISHED` is the list of what each location that it stores to should hold, followed by the
result of its last call of NumPy. `IS_PUBLISHED` is set while the locations are up to date.
 `THREAD` holds the thread's state while the loop runs without the GIL.
A loop that is being checked counts `ROUNDS` down at each header of its own function, and stops at 0.
It fills each `np.empty` with the byte `UNSET`, so that elements without a value are not compared.
"""
NOT_RUN = -1  # In place of an exit.
SLOTS = ROUNDS + WORD
"""The table of the slots for temporary arrays. Each has an address, a capacity and a block to free."""
SLOT_BYTES, MOST_SLOTS, FIRST_CAPACITY, ALIGNMENT = 3 * WORD, 62, 512, 64
MEMOS = SLOTS + SLOT_BYTES * MOST_SLOTS
"""Tables of recent calls, one for each function. An entry has an argument and a result."""
MOST_MEMOS, MEMO_BITS = 2, 6
VALUES = MEMOS + MOST_MEMOS * (2 * WORD << MEMO_BITS)
"""The inputs, a word each. An exit writes its registers over them."""
UNSET = 0xA5
