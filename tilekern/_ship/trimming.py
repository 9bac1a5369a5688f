"""Which of tilekern's Python goes into a trimmed wheel."""

import sys
from pathlib import Path

from .._ir.catalog import COMPOUNDS, FUNCTIONS
from .._kernels.analysis.topic import WHOLE_ARRAYS
from .selection import Selection
from .shaking import Name, shaken

_PACKAGE = Path(__file__).parent.parent
_OPS = "tilekern.ops."
_STATISTICS = f"{_OPS}statistics"
# What is reached by no import or call: modules, each with some of its names.
_ALWAYS = (
    ("", "__getattr__", "__dir__", "__version__"),
    (".__main__", "main"),
    ("._pickles", "reduced", "specialized", "jitted", "Absent", "Plan", "Recording", "Variant"),
    ("._frontend", "__getattr__"),
    *((f"._tools.cli.{name}", "run", "add_arguments") for name in ("info", "ops", "record")),
)
_NEVER = """
    _codegen _runtime.cache _runtime.loader _runtime.numba_releases _runtime.seed _runtime.sources
    _ship.manifests.reading _interop.chunked_moments _jit.loops.checking
"""
_DECODING = "_ir.products _kernels.products _schedule.products _runtime.compiled.multiplying"
_JITTED = "_jit _schedule.groups _ship.manifests.groups _ship.fallbacks _language.listings"
_OF_LOOPS = "_jit.loop_rules.draws _jit.loop_rules.systems _jit.loop_rules.tables"
# These are in the names of the ops that Dask takes chunk after chunk.
_IN_ORDER = "cum", "accumulate", "top_k"


def trimmed_sources(
    selection: Selection, homes: dict[str, str]
) -> tuple[dict[str, str], list[str]]:
    """By file name; and the public names that are left out. `homes` has the modules of those but the ops."""
    declared, ops, left_out = _declarations(), {*selection}, _NEVER.split()
    roots: list[Name] = [
        (f"tilekern{module}", name) for module, *names in _ALWAYS for name in names
    ]
    if selection.has_jitted or selection.import_paths:  # a function may name any op
        fusing = (name for name, (family, _) in declared.items() if family != _STATISTICS)
        ops |= {name for name in fusing if selection.has_jitted or name not in COMPOUNDS}
        roots += [("tilekern._fusion", each) for each in ("Node", "Graph", "graph_op", "_fused")]
    else:
        left_out += ["_fuse"]
        if not any(mark in op for op in ops for mark in _IN_ORDER):
            left_out += ["_interop.chunked_runs"]
    left_out += _JITTED.split() * (not selection.has_jitted)
    left_out += _OF_LOOPS.split() * (not selection.loops)
    if WHOLE_ARRAYS.name not in selection.kernels:
        left_out += ["_jit.numpy_rules.whole_arrays"]
    left_out += ["_blocks", "_weights", *_DECODING.split()] * ops.isdisjoint(COMPOUNDS)
    if not any(declared[op][0] == f"{_OPS}products" for op in ops & declared.keys()):
        left_out += ["_products"]
    present = {name for name, home in homes.items() if not home.startswith(tuple(left_out))}
    roots += [(f"tilekern.{homes[name]}", name) for name in present]
    present |= {name for op in ops for name in _names_for(op)}
    roots += [declared[name] for name in present if name in declared]

    def named_by(module: str, text: str) -> list[Name]:
        is_made_of_ops = module.startswith((_OPS, "tilekern._blocks.passes"))
        return [declared[text]] if is_made_of_ops and text in declared else []

    sources = {
        ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
        for path in _PACKAGE.rglob("*.py")
    }
    kept = shaken(sources, roots, [f"tilekern.{each}" for each in left_out], named_by)
    files = {f"{name.replace('.', '/')}.py": text for name, text in kept.items()}
    return files, sorted({*homes, *declared} - present)


def _declarations() -> dict[str, Name]:
    """Where each public name of an op is bound."""
    names = [*FUNCTIONS]
    families = {name: vars(module) for name, module in sys.modules.items() if name.startswith(_OPS)}
    return {
        name: next(
            (
                (family, own)
                for family, bound in sorted(families.items())
                for own in (name, f"_{name.rpartition('.')[2]}")
                if bound.get(own) is FUNCTIONS[name]
            ),
            (f"{_OPS}methods", "_declare"),
        )
        for name in names
    }


def _names_for(op: str) -> list[str]:
    """With its aliases. A method needs its owner."""
    functions = FUNCTIONS.so_far
    wanted = functions.get(op), functions.get(op.partition(".")[0])
    return [name for name, function in functions.items() if function in wanted]
