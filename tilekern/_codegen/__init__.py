"""From a function in the kernel language to object code. Only this package imports Numba."""
