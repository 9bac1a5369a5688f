"""NumPy's functions that are a few lines of others, each written once for groups and loops alike.

Each is plain NumPy code with the parameters of the function that it replaces, and needs no knowledge of
graphs, guards or listings. It is given only ordinary arrays, numbers, text, dtypes, and lists and tuples
of those. If it raises, or is called with an argument that it lacks, NumPy's own function runs.

docs/architecture.md says how to add one.
"""

from . import (
    arithmetic,
    assembling,
    choosing,
    covariance,
    grids,
    missing,
    ordering,
    searching,
    selecting,
    spectra,
    views,
)

# Naming the modules registers their entries even where imports are lazy.
TOPICS = (
    views,
    assembling,
    arithmetic,
    covariance,
    choosing,
    missing,
    searching,
    selecting,
    ordering,
    spectra,
    grids,
)
