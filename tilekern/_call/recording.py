"""Notes what calls need, as they are planned."""

import functools
import os
import warnings
import weakref
from collections.abc import Callable
from typing import Any, Self

from .._ir.graph import Graph
from .._ir.ops import FusedOp, Op
from .._ir.recipes import Recipe
from .._kernels.tile import Kernel
from .._language.listings import Listing
from .._runtime import registry
from .._ship.selection import Selection
from . import import_paths
from .call import Call
from .options import checked_options
from .selecting import dtypes_of, has_code

LOG_VARIABLE = "_TILEKERN_RECORD"
"""Names a file to which every process under `tilekern record` appends its notes."""

_UNNAMED, _GROUP, _LOOP, _JIT, _KERNEL = "?", "=", "@", "!", "+"
_IS_LOGGED = LOG_VARIABLE in os.environ
_logged: set[str] = set()
active: list["Recording"] = []
_buckets: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def watch(buckets: Any) -> None:
    """A function's programs are dropped when a recording starts, so that warm calls are seen too."""
    _buckets[id(buckets)] = buckets


class Recording:
    """The ops and dtypes that this process uses, on any thread, inside a `with` block."""

    __module__ = "tilekern._pickles"
    _has_failed = False

    def __init__(self) -> None:
        self._notes: set[str] = set()

    def __enter__(self) -> Self:
        active.append(self)
        for reference in _buckets.valuerefs():
            if (buckets := reference()) is not None:
                buckets.fill(None)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        active.remove(self)
        is_clean_exit = isinstance(error, SystemExit) and error.code in (None, 0)
        self._has_failed = error is not None and not is_clean_exit

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the manifest. A file that is not a manifest is never overwritten.

        An earlier manifest stays if the block raised or used nothing, and a fused function without an
        import path is left out. Each of these gives a warning.
        """
        selection, problems = selection_of(self._notes.copy())
        for problem in problems + save_manifest(selection, path, has_failed=self._has_failed):
            warnings.warn(problem, stacklevel=2)


def record() -> Recording:
    """A context manager that notes the variants used. Its `save(path)` writes a manifest."""
    return Recording()


def is_on() -> bool:
    return bool(active) or _IS_LOGGED


def note(call: Call, graph: Graph) -> None:
    if is_on():
        note_dtypes(call.op, dtypes_of(call, graph))


def note_dtypes(op: Op, dtypes: set[str]) -> None:
    if is_on():
        _add("\t".join([_name_of(op), *sorted(dtypes)]))


def noter_of(call: Call) -> Callable[[], None]:
    """Return what notes a call that `jit` fuses. At other sizes or lengths it may run as it is."""
    call = call._replace(options=checked_options(call.op, call.options))
    return functools.partial(note_dtypes, call.op, dtypes_of(call, call.graph()))


def note_group(recipe: Recipe) -> None:
    if is_on():
        for entry in _entries_for(recipe):
            _add(entry)


def note_strict_jit() -> None:
    """A wheel without `jit` would refuse the function, even if it has no group."""
    _add(_JIT)


def note_loop(listing: Listing) -> None:
    _add(_LOOP + listing.text.replace("\n", ";"))


def _admits(kernel: Kernel) -> bool:
    if is_on():
        _add(_KERNEL + kernel.name)
    return has_code(kernel)


registry.gates.append(_admits)


@functools.lru_cache(4096)
def _entries_for(recipe: Recipe) -> list[str]:
    from .._ship.manifests.groups import as_text

    steps = [
        each._replace(op=_name_of(each.op)) if isinstance(each.op, Op) else each
        for each in recipe.steps
    ]
    unnamed = [each.op for each in steps if each.op.startswith(_UNNAMED)]
    return unnamed or [_GROUP + as_text(recipe._replace(steps=tuple(steps)))]


def _name_of(op: Op) -> str:
    return import_paths.path_of(op) or _UNNAMED + op.name if isinstance(op, FusedOp) else op.name


def _add(entry: str) -> None:
    for recording in active.copy():
        recording._notes.add(entry)
    log = os.environ.get(LOG_VARIABLE)
    if log and entry not in _logged and os.path.exists(log):  # a child may outlive the command
        _logged.add(entry)
        with open(log, "ab", buffering=0) as file:
            file.write(f"{entry}\n".encode())


def selection_of(notes: set[str]) -> tuple[Selection, list[str]]:
    """Also return a message for each function that it had to leave out."""
    selection, problems = Selection(), set()
    for name, *dtypes in (each.split("\t") for each in notes):
        if name.startswith(_UNNAMED):
            problems.add(import_paths.NO_PATH.format(name=name.removeprefix(_UNNAMED)))
        elif name == _JIT:
            selection.needs_jit = True
        elif name.startswith(_KERNEL):
            selection.kernels.add(name.removeprefix(_KERNEL))
        elif name.startswith(_LOOP):
            from .._language import listings  # which a wheel without loops lacks

            selection.loops.add(listings.Listing(name.removeprefix(_LOOP).replace(";", "\n")))
        elif name.startswith(_GROUP):
            from .._ship.manifests.groups import from_text

            selection.groups.add(from_text(name.removeprefix(_GROUP)))
        else:
            selection.add(name, dtypes)
    return selection, sorted(problems)


def save_manifest(
    selection: Selection, path: str | os.PathLike[str], *, has_failed: bool
) -> list[str]:
    """Return a message if an earlier manifest stays.

    A failed run may have missed calls, so it replaces none. Its own goes beside the earlier one, since
    a server's run ends no other way.
    """
    from pathlib import Path

    from .._ship.manifests import files, toml_format

    files.check_replaceable(path := Path(path))
    if not selection and (has_failed or files.has_content(path)):
        return [f"there is nothing to list, so {path} is left as it was"]
    if has_failed and files.has_content(path):
        beside = path.with_stem(f"{path.stem}.partial")
        files.replace(beside, toml_format.write(selection))
        return [
            f"the run did not succeed, so {path} is left as it was; what it used is in {beside}"
        ]
    files.replace(path, toml_format.write(selection))
    return []
