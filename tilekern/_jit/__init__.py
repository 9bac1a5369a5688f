"""`jit`: records a Python function as a typed program, and runs that program in its place.

`tracer` interprets the function's `bytecode` without changing anything, and asks `python_rules` and
`numpy_rules` what each step means. The result is a block of a `program`, which `runner` compiles,
caches and runs. `policy` says what is traced, and when a call is left to Python.
"""
