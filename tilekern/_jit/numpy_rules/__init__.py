"""The rules for NumPy's arrays and functions. Importing a module registers its rules.

To make one more function fuse, write it in terms of others in `library`.
"""

from . import (
    along_axes,
    functions,
    indexing,
    labelled,
    making,
    products,
    quantized,
    questions,
    unfused,
    views,
)

# Naming the modules registers their rules even where imports are lazy.
MODULES = (
    along_axes,
    functions,
    indexing,
    labelled,
    making,
    products,
    quantized,
    questions,
    unfused,
    views,
)

# A trimmed wheel may leave this topic out. Python never defers an import under `try`.
try:  # noqa: SIM105
    from . import whole_arrays  # noqa: F401
except ImportError:
    pass
