"""The subset of Python that kernels are written in.

Only declarations live here, so that rules and kernels import without Numba; `_codegen` gives each
its machine code. Compiled code has these values:

- lanes: a vector of one element type. Operators work lane by lane, keep that type and wrap.
  A comparison gives a mask, on which `+` and `max` are "or" while `*` and `min` are "and".
- scalars: 64-bit integers, floats and bools. Beside lanes, a scalar takes their type.
  Integer `//` and `%` truncate, and a shift past the width has no defined result.
- records and spans of them: see `records`.
- tuples of those, and constants captured from globals and closures.

`if` and `while` take scalars; lanes choose with `select`. Any plain function written in this subset
may be called, and is inlined. Nothing allocates or raises.
"""
