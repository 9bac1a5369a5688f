"""The rules for NumPy's arrays and functions. Importing a module registers its rules.

To make one more function fuse, write it in terms of others in `library`.
"""

from . import (
    functions,
    indexing,
    labelled,
    making,
    products,
    quantized,
    questions,
    views,
    whole_arrays,
)

# Naming the modules registers their rules even where imports are lazy.
MODULES = (
    functions,
    indexing,
    labelled,
    making,
    products,
    quantized,
    questions,
    views,
    whole_arrays,
)
