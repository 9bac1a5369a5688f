"""`jit`: records a Python function as a typed program, and runs that program in its place.

`tracer` interprets the function's bytecode without changing anything, and asks `python_rules` and
`numpy_rules` what each step means. The result is a block of a `program`, which `runner` compiles,
caches and runs. `loops` compiles a loop by its `loop_rules`. Both take most of NumPy's functions from
the `library`, which is written on a few `primitives`.
`policy` says what is traced, and when a call is left to Python.
"""
