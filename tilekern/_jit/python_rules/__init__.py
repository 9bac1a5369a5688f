"""The rules for Python's own objects and built-in functions. Importing a module registers its rules."""

from . import (
    array_api,
    attributes,
    contexts,
    dicts,
    generators,
    iteration,
    numbers,
    questions,
    sequences,
)

# Naming the modules registers their rules even where imports are lazy.
MODULES = (
    array_api,
    attributes,
    contexts,
    generators,
    iteration,
    sequences,
    dicts,
    questions,
    numbers,
)
