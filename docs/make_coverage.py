"""Writes `covered.md` from `jit`'s registry. A test checks that the page is current."""

import types
from pathlib import Path

import numpy as np

import tilekern._jit.loop_rules
import tilekern._jit.runner  # noqa: F401  The two register every rule.
from tilekern._jit.library.entries import ENTRIES
from tilekern._jit.numpy_rules import along_axes, unfused, whole_arrays
from tilekern._jit.primitives.references import IN_SCIPY
from tilekern._jit.tracer.effects import declarations

INTRODUCTION = """# The functions that `jit` knows

Made by `python docs/make_coverage.py`. Each one in the table fuses [in a group](jit.md#what-fuses), and
[a compiled loop](loops.md) takes it in one of two ways. Either its ops become part of the loop, or the
loop calls the function itself, which then costs what it does in plain code. A loop also does the latter
for a form that it cannot compile. It leaves `apply_along_axis`, `broadcast_arrays`, `histogram2d`,
`histogramdd`, `mgrid`, `ogrid`, `sliding_window_view`, `as_strided`, `x.sort()` and the `imag` of real
numbers to Python. A method goes as the function of its name. `explain` names any argument or form that
is not taken.

| topic | part of a loop | called by a loop |
| --- | --- | --- |
"""
UNFUSED = """
These do not fuse, but a compiled loop calls them without leaving it: {}.

`apply_along_axis` is followed into its function if the rows have at least {:,} elements.
"""
# A function's topic is that of the module which declares it.
TOPICS = {
    "Math and reductions": ["functions", "arithmetic", "covariance", "missing"],
    "Products": ["contracting", "products"],
    "Views": ["views"],
    "Making and assembling": ["making", "writing", "assembling", "grids"],
    "Choosing and looking up": ["choosing", "searching", "indexing", "masking", "selecting"],
    "[Data analysis](analysis.md)": ["ordering", "spectra", "whole_arrays"],
    "Questions": ["questions"],
}


def name_of(function):
    name = getattr(function, "__name__", "")
    for prefix, module in (
        ("", np),
        ("linalg.", np.linalg),
        ("fft.", np.fft),
        ("", np.lib.stride_tricks),
    ):
        if vars(module).get(name) is function and not isinstance(function, type):
            return prefix + name


def module_of(rule):
    while not isinstance(rule, types.FunctionType):
        rule = rule.func
    return rule.__module__


def functions():
    """Yield each function's name, its module, and whether its ops become part of a loop."""
    entries = {id(each.replaced): each for each in ENTRIES}
    for each in declarations():
        # The rules in those modules only pass a call on.
        modules = [
            own
            for own in map(module_of, each.rules)
            if not own.endswith(("labelled", "unfused", "along_axes"))
        ]
        if (name := name_of(each.function)) and modules:
            entry = entries.get(id(each.function))
            module = (
                entry.body.function.__module__
                if entry
                else min(modules, key=lambda own: own.endswith("whole_arrays"))
            )
            yield (
                name,
                module,
                bool(each.loop_rules or each.body or type(each.function) is np.ufunc),
            )
    for each in ENTRIES:
        if type(each.replaced) is str:
            yield f"scipy.special.{each.replaced}", each.body.function.__module__, each.is_exact
    for name in whole_arrays.LAZILY_DECLARED:
        yield name, "whole_arrays", False
    for name in IN_SCIPY.values():
        yield f"scipy.special.{name}", "functions", False


def page():
    topics = {module: topic for topic, modules in TOPICS.items() for module in modules}
    rows = {topic: ([], []) for topic in TOPICS}
    for name, module, is_compiled in sorted(functions()):
        rows[topics[module.rpartition(".")[2]]][not is_compiled].append(name)
    cells = lambda names: f"`{' '.join(names)}`" if names else ""  # noqa: E731
    lines = (
        f"| {topic} | {cells(own)} | {cells(called)} |\n" for topic, (own, called) in rows.items()
    )
    others = [
        f"{module}.{name}".removeprefix("numpy.")
        for module, names in unfused.NAMES.items()
        for name in names.split()
    ]
    return (
        INTRODUCTION + "".join(lines) + UNFUSED.format(cells(others), along_axes.LEAST_FOLLOWED_ROW)
    )


if __name__ == "__main__":
    Path(__file__).with_name("covered.md").write_text(page(), "utf-8")
