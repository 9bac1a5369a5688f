"""All that `fuse` and `jit` know of CPython's bytecode and frames, for Python 3.11 to 3.15."""
