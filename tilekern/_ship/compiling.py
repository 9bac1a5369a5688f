"""From a selection to the object code of its kernels, on all cores."""

import contextlib
import functools
import importlib
import multiprocessing
import pkgutil
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, NamedTuple

from tqdm import tqdm

from .._ir.dtypes.blocks import formats_for
from .._ir.dtypes.table import DTYPES, DType
from .._ir.ops import CompoundOp, FusedOp, Op
from .._ir.products import Decoding, Product
from .._ir.recipes import checked_graph
from .._kernels import analysis
from .._kernels.tile import Kernel
from .._language.listings import Listing
from .._language.target import Target
from .._runtime import tasks, threads
from .._runtime.registry import object_code
from .._schedule.needs import runtime_kernels
from .coverage import kernels_for, kernels_for_group
from .fallbacks import add_fallbacks, parts_offered
from .selection import Selection, with_ops

JITTED, LOOPS, BETWEEN = "(jitted groups)", "(compiled loops)", "(between groups)"
SHARED, RUNTIME = "(casts and moves)", "(runtime)"
_BATCH = 4  # kernels that a worker takes at once
# Of CPU time. LLVM's passes are superlinear, so a listing that `jit` did not write may take hours.
MOST_LOOP_SECONDS = 60.0

_jobs: list[tuple[Kernel, Target]] = []  # forked workers inherit them: rules do not pickle


class Contents(NamedTuple):
    kernels: dict[str, dict[str, Kernel]]  # by op and then by name; each is under just one op
    digests: dict[str, str]
    skipped: list[str]
    groups: list[str]  # their digests and parts, and the names of the loops and kernels of tasks
    dtypes: set[DType]  # that its arrays may have


def contents_of(selection: Selection, op_named: Callable[[str], Op]) -> Contents:
    """The selection gains the ops that its groups fall back on."""
    graphs = [checked_graph(with_ops(each, op_named)) for each in selection.groups]
    for each in selection.groups:
        add_fallbacks(selection, each, op_named)
    contents = Contents(
        {}, {}, [], [], {DTYPES[name] for names in selection.values() for name in names}
    )
    ops = {name: op_named(name) for name in sorted(selection)}
    shared: list[Kernel] = []
    groups: dict[str, list[Kernel]] = {}
    for name, op in _shown(ops.items(), "listing kernels", len(ops)):
        groups[name], feeders = kernels_for(op, {DTYPES[dtype] for dtype in selection[name]})
        shared += feeders
        # A compound op may have no kernels of its own, and run all the same.
        is_compound = isinstance(op, CompoundOp)
        if not (feeders or (is_compound and any(op.accepts(DTYPES[n]) for n in selection[name]))):
            contents.skipped.append(
                f"{name}: it takes none of {', '.join(sorted(selection[name]))}"
            )
        if isinstance(op, FusedOp):
            contents.digests[name] = op.digest
    contents.groups.extend(sorted({part for each in graphs for part in parts_offered(each)}))
    if selection.keys() & {"quantize", "dequantize"}:
        contents.dtypes.update(each.element for each in formats_for(contents.dtypes))
    for graph in graphs:
        contents.dtypes.update(dtype for node in graph.nodes for dtype in node.dtypes)
        for factor in (
            n for each in graph.rules if isinstance(each, Product) for n in each.factors
        ):
            contents.dtypes.update(
                filter(None, (factor.format and factor.format.element, factor.rounded))
            )
        decodings = (each.factor.format for each in graph.rules if isinstance(each, Decoding))
        contents.dtypes.update(form.element for form in decodings if form)
        own, feeders = kernels_for_group(graph)
        groups[JITTED], shared = groups.get(JITTED, []) + own, shared + feeders
    if selection.kernels:
        known = kernels_of_tasks()
        found = sorted(selection.kernels & known.keys())
        groups[BETWEEN] = [*(known[name] for name in found), *tasks.ROUTINES]
        contents.groups.extend(found)
        contents.skipped.extend(
            f"{name!a}: no such kernel" for name in sorted(selection.kernels - known.keys())
        )
    if selection.loops:
        groups[LOOPS] = [*selection.loops]
        contents.groups.extend(sorted(each.name for each in selection.loops))
    if not shared and not (selection.loops or selection.kernels or selection.needs_jit):
        raise ValueError(f"the selection is empty: {'; '.join(contents.skipped)}")
    for name, op in ops.items():
        if isinstance(op, CompoundOp):
            graphs += [part.graph for part in op.parts({DTYPES[each] for each in selection[name]})]
    reduces = any(op.reduces for op in ops.values()) or any(each.reducers for each in graphs)
    multiplies = any(rules.is_product for each in graphs for rules in each.rules)
    # Any jitted function allocates through the groups' recycler, also if it runs on NumPy.
    has_groups = bool(graphs) or selection.has_jitted
    runtime = runtime_kernels(
        reduces=reduces, multiplies=multiplies, has_ops=bool(ops), has_groups=has_groups
    )
    seen: set[str] = set()
    for name, kernels in (groups | {SHARED: shared, RUNTIME: runtime}).items():
        named = {kernel.name: kernel for kernel in kernels}
        contents.kernels[name] = {each: named[each] for each in sorted(named.keys() - seen)}
        seen.update(named)
    return contents


def kernels_of_tasks() -> dict[str, Kernel]:
    """Return each kernel that `run_tasks` may start, by name."""
    modules = pkgutil.iter_modules(analysis.__path__, f"{analysis.__name__}.")
    listed = (importlib.import_module(each.name).KERNELS for each in modules)
    return {kernel.name: kernel for kernels in listed for kernel in kernels}


def compile_all(
    contents: Contents, targets: Sequence[Target], manifests: Sequence[str] = ()
) -> dict[Target, dict[str, bytes]]:
    """Each kernel's object, by name. They go through the cache, so a second build is quick.

    The first target stands for all where wider vectors would gain little. `manifests` are named in errors.
    """
    kernels = [kernel for group in contents.kernels.values() for kernel in group.values()]
    _jobs[:] = [
        (kernel, target)
        for target in targets
        for kernel in kernels
        if target is targets[0] or not _is_shared(kernel)
    ]
    objects: dict[Target, dict[str, bytes]] = {target: {} for target in targets}
    with _workers(manifests) as compile_each:
        results = compile_each(_compile, range(len(_jobs)))
        for code, (kernel, target) in zip(
            _shown(results, "compiling", len(_jobs)), _jobs, strict=True
        ):
            objects[target][kernel.name] = code
    return objects


def _shown(items: Iterable[Any], label: str, count: int) -> Iterable[Any]:
    """With a progress bar, which a log gets only now and then."""
    return tqdm(items, label, count, leave=False, mininterval=0.1 if sys.stderr.isatty() else 10)


@contextlib.contextmanager
def _workers(manifests: Sequence[str]) -> Iterator[Callable[..., Iterable[bytes]]]:
    """Only on Linux is a fork both there and safe. Elsewhere this process does it all."""
    if sys.platform != "linux":
        yield map
        return
    workers = ProcessPoolExecutor(
        threads.get_count(),
        multiprocessing.get_context("fork"),
        signal.signal,
        (signal.SIGINT, signal.SIG_IGN),
    )
    try:
        yield functools.partial(workers.map, chunksize=_BATCH)
    except BrokenProcessPool:
        raise ValueError(
            f"{', '.join(manifests) or 'the selection'}: the compiler was killed, or spent over "
            f"{MOST_LOOP_SECONDS:g} s on one loop; if a listing was edited, record the run again"
        ) from None
    finally:
        workers.shutdown(cancel_futures=True)


def _is_shared(kernel: Kernel) -> bool:
    return kernel.name.startswith(("runtime_", "swap_bytes")) or getattr(kernel, "is_scalar", False)


def _compile(job: int) -> bytes:
    kernel, target = _jobs[job]
    if sys.platform == "linux":  # This is a worker, which the timer's signal ends.
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_LOOP_SECONDS * isinstance(kernel, Listing))
    return object_code(kernel, target)
