"""Notes what calls need, as they are planned."""

import os
import warnings
import weakref
from pathlib import Path
from typing import Any, Self

from .._ir.graph import Graph
from .._ir.ops import FusedOp
from .._ship.selection import Selection
from . import import_paths
from .call import Call
from .selecting import dtypes_of

LOG_VARIABLE = "_TILEKERN_RECORD"
"""Names a file to which every process under `tilekern record` appends its notes."""

_UNNAMED = "?"
_active: list["Recording"] = []
_buckets: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def watch(buckets: Any) -> None:
    """A function's programs are dropped when a recording starts, so that warm calls are seen too."""
    _buckets[id(buckets)] = buckets


class Recording:
    """The ops and dtypes that this process uses, on any thread, inside a `with` block."""

    def __init__(self) -> None:
        self._notes: set[str] = set()

    def __enter__(self) -> Self:
        _active.append(self)
        for reference in _buckets.valuerefs():
            if (buckets := reference()) is not None:
                buckets.fill(None)
        return self

    def __exit__(self, *exception: object) -> None:
        _active.remove(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the manifest. A fused function without an import path is left out, with a warning."""
        for problem in write_manifest(self._notes.copy(), path):
            warnings.warn(problem, stacklevel=2)


def record() -> Recording:
    """A context manager that notes the variants used. Its `save(path)` writes a manifest."""
    return Recording()


def note(call: Call, graph: Graph) -> None:
    log = os.environ.get(LOG_VARIABLE)
    if not (_active or log):
        return
    op = call.op
    name = import_paths.path_of(op) or _UNNAMED + op.name if isinstance(op, FusedOp) else op.name
    entry = "\t".join([name, *sorted(dtypes_of(call, graph))])
    for recording in _active.copy():
        recording._notes.add(entry)
    if log and os.path.exists(log):  # a child may outlive the command
        with open(log, "ab", buffering=0) as file:
            file.write(f"{entry}\n".encode())


def write_manifest(notes: set[str], path: str | os.PathLike[str]) -> list[str]:
    """Returns a message for each function that it had to leave out."""
    from .._ship.manifests.toml_format import write

    selection, problems = Selection(), set()
    for name, *dtypes in (each.split("\t") for each in notes):
        if name.startswith(_UNNAMED):
            problems.add(import_paths.NO_PATH.format(name=name.removeprefix(_UNNAMED)))
        else:
            selection.add(name, dtypes)
    Path(path).write_text(write(selection), encoding="utf-8")
    return sorted(problems)
