"""The block of memory through which Python and a compiled loop talk. Offsets are in bytes."""

WORD = 8
EXIT, FUEL, SERVICE, THREAD, SLOT, BYTES = range(0, 6 * WORD, WORD)
"""The header's words.

`EXIT` gets the number of the exit that was taken. `FUEL` is the work that may be done before the next
poll. For a poll, or for `BYTES` of memory in a `SLOT`, the loop calls the Python object at `SERVICE`.
`THREAD` holds the thread's state while the loop runs without the GIL.
"""
POLL = -1  # In place of a slot.

SLOTS = BYTES + WORD
"""The table of the slots for temporary arrays. Each has an address and a capacity."""
MOST_SLOTS, FIRST_CAPACITY, ALIGNMENT = 62, 512, 64

MEMOS = SLOTS + 2 * WORD * MOST_SLOTS
"""Tables of recent calls, one for each function. An entry has an argument and a result."""
MOST_MEMOS, MEMO_BITS = 2, 6

VALUES = MEMOS + MOST_MEMOS * (2 * WORD << MEMO_BITS)
"""The inputs, a word each. An exit writes its registers over them."""
