"""From a selection to the object code of its kernels, on all cores."""

import multiprocessing
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from types import FunctionType
from typing import NamedTuple

from tqdm import tqdm

from .._calls import import_paths
from .._calls.catalog import OPS, entry_of
from .._dtypes.table import DTYPES
from .._fusion.fused import fuse
from .._kernels.tile import Kernel
from .._language.target import Target
from .._planning.ops import FusedOp, Op
from .._registry.kernels import object_code
from .._registry.selection import Selection, is_import_path
from .._runtime import threads
from .needs import kernels_for, runtime_kernels

SHARED, RUNTIME = "(casts and moves)", "(runtime)"
_BATCH = 4  # kernels that a worker takes at once

_jobs: list[tuple[Kernel, Target]] = []  # forked workers inherit them: rules do not pickle


class Contents(NamedTuple):
    kernels: dict[str, dict[str, Kernel]]  # by op and then by name; each is under just one op
    digests: dict[str, str]
    skipped: list[str]


def contents_of(selection: Selection) -> Contents:
    contents = Contents({}, {}, [])
    shared: list[Kernel] = []
    groups: dict[str, list[Kernel]] = {}
    for name in tqdm(sorted(selection), "listing kernels", leave=False, disable=None):
        ops = _fused_ops(name) if is_import_path(name) else OPS[name].ops
        for op in ops:
            own, feeders = kernels_for(op, {DTYPES[dtype] for dtype in selection[name]})
            groups.setdefault(name, []).extend(own)
            shared += feeders
        if not groups[name]:
            contents.skipped.append(
                f"{name}: it takes none of {', '.join(sorted(selection[name]))}"
            )
        if isinstance(ops[0], FusedOp):
            contents.digests[name] = ops[0].digest
    if not shared:
        raise ValueError(f"the selection is empty: {'; '.join(contents.skipped)}")
    seen: set[str] = set()
    for name, kernels in (groups | {SHARED: shared, RUNTIME: runtime_kernels()}).items():
        named = {kernel.name: kernel for kernel in kernels}
        contents.kernels[name] = {each: named[each] for each in sorted(named.keys() - seen)}
        seen.update(named)
    return contents


def _fused_ops(path: str) -> tuple[Op, ...]:
    if "" not in sys.path:
        sys.path.insert(0, "")  # as `python -m` has it
    try:
        found = import_paths.imported(path)
        entry = entry_of(found) or entry_of(
            fuse(found) if isinstance(found, FunctionType) else None
        )
    except Exception as error:
        raise ValueError(f"the fused function {path} cannot be imported: {error!r}") from error
    if entry is None or not isinstance(entry.ops[0], FusedOp):
        raise ValueError(f"{path} is not a fused function, but a {type(found).__name__}")
    return entry.ops


def compile_all(contents: Contents, targets: Sequence[Target]) -> dict[Target, dict[str, bytes]]:
    """Each kernel's object, by name. They go through the cache, so a second build is quick."""
    kernels = [kernel for group in contents.kernels.values() for kernel in group.values()]
    _jobs[:] = [(kernel, target) for target in targets for kernel in kernels]
    objects: dict[Target, dict[str, bytes]] = {target: {} for target in targets}
    workers = ProcessPoolExecutor(
        threads.get_count(),
        multiprocessing.get_context("fork"),
        signal.signal,
        (signal.SIGINT, signal.SIG_IGN),
    )
    try:
        results = workers.map(_compile, range(len(_jobs)), chunksize=_BATCH)
        progress = tqdm(
            results,
            "compiling",
            len(_jobs),
            leave=False,
            mininterval=0.1 if sys.stderr.isatty() else 10,
        )
        for code, (kernel, target) in zip(progress, _jobs, strict=True):
            objects[target][kernel.name] = code
    finally:
        workers.shutdown(cancel_futures=True)
    return objects


def _compile(job: int) -> bytes:
    return object_code(*_jobs[job])
