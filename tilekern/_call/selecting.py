"""Which calls a trimmed wheel admits, and so too a full installation under TILEKERN_MANIFEST."""

import functools
import os

from .._ir.catalog import by_any_name
from .._ir.graph import Graph
from .._ir.ops import FusedOp, Op
from .._ir.recipes import Recipe, graph_of
from .._kernels.tile import Kernel
from .._runtime import prebuilt
from .._ship.selection import Selection, VariantNotBuiltError, is_import_path
from . import import_paths
from .call import Call


@functools.cache
def current() -> Selection | None:
    """None where everything exists. A wheel has its own selection, whatever the environment says."""
    if built := prebuilt.build():
        return Selection({op: frozenset(names) for op, names in built.selection.items()})
    if paths := [
        each for each in os.environ.get("TILEKERN_MANIFEST", "").split(os.pathsep) if each
    ]:
        from .._ship.manifests.reading import read_manifests

        return read_manifests(paths, by_any_name())[0]
    return None


def dtypes_of(call: Call, graph: Graph) -> set[str]:
    from .._ship.coverage import dtypes_to_list

    return {each.name for each in dtypes_to_list(call.op, call.types, call.settings, graph)}


def admit(call: Call, graph: Graph) -> None:
    if current() is not None:
        admit_dtypes(call.op, dtypes_of(call, graph))


def admit_dtypes(op: Op, dtypes: set[str]) -> None:
    if (selection := current()) is not None and not lists(op, dtypes):
        raise VariantNotBuiltError(_complaint(selection, op, _names_in(selection, op), dtypes))


def lists(op: Op, dtypes: set[str]) -> bool:
    """Return whether there is a selection, and it has the op on these dtypes."""

    def has(selection: Selection | None) -> bool:
        return selection is not None and any(
            dtypes <= selection.get(name, frozenset()) for name in _names_in(selection, op)
        )

    return has(current()) or has(completed())


def completed() -> Selection | None:
    """Return the selection with the ops that its groups fall back on. A wheel's has them already.

    That imports the groups' fused functions, so it waits until it is needed.
    """
    _group_digests()
    return current()


def has_jit() -> bool:
    """Return whether `jit` traces. A wheel whose manifest has nothing of it leaves it out."""
    if built := prebuilt.build():
        return "jit" not in built.absent
    return (selection := current()) is None or selection.has_jitted


def has_group(graph: Graph) -> bool:
    return current() is None or graph.digest in _group_digests()


def serves(recipe: Recipe) -> bool:
    """Return whether a group runs on kernels: its own, or rule by rule on those of the others."""
    if current() is None or has_group(graph_of(recipe)):
        return True
    from .._ship.fallbacks import parts_needed  # A wheel without `jit` lacks it.

    return parts_needed(recipe) <= _group_digests()


def has_code(kernel: Kernel) -> bool:
    """It is a loop's listing, or a kernel of tasks."""
    return current() is None or kernel.name in _group_digests()


@functools.cache
def _group_digests() -> set[str]:
    if built := prebuilt.build():
        return set(built.groups)
    if (selection := current()) is None:
        return set()
    from .._ship.fallbacks import complete  # A wheel without `jit` lacks it.

    return complete(selection, _fused_op)


def _fused_op(path: str) -> Op:
    if not isinstance(op := import_paths.op_of(_found(path)), FusedOp):
        raise ValueError(path)
    return op


def _names_in(selection: Selection, op: Op) -> list[str]:
    if not isinstance(op, FusedOp):
        return [op.name]
    if built := prebuilt.build():
        return [path for path, digest in built.digests.items() if digest == op.digest]
    return [path for path in selection.import_paths if import_paths.stands_for(_found(path), op)]


def _found(path: str) -> object:
    try:
        return import_paths.imported(path)
    except (ImportError, AttributeError):  # also while its module is still being imported
        return None


def _complaint(selection: Selection, op: Op, names: list[str], dtypes: set[str]) -> str:
    name = names[0] if names else import_paths.path_of(op) if isinstance(op, FusedOp) else None
    if name in selection and not names:
        return f"{name}: its code or its captured values have changed since the build; build again"
    return complaint(op.name, name, dtypes)


def complaint(op: str, name: str | None, dtypes: set[str]) -> str:
    """`name` is the op's in a manifest, if it has one."""
    from .._ship.manifests.toml_format import line

    if name is None:
        return f"{op} is not built for {', '.join(sorted(dtypes))}: {import_paths.NO_PATH.format(name=op)}"
    has = (current() or Selection()).get(name, frozenset())
    where = "this trimmed tilekern" if prebuilt.build() else "the selection of TILEKERN_MANIFEST"
    return (
        f"{op} is not built for {', '.join(sorted(dtypes - has))} in {where}; put this line under "
        f"[{'fused' if is_import_path(name) else 'ops'}] in the manifest: {line(name, has | dtypes)}"
    )


def not_built(what: str, is_strict: bool) -> None:
    """Report a part of a jitted function that the selection lacks. If this returns, NumPy may run it."""
    remedy = "record again, with this release and a run that has it, and build again"
    if is_strict:
        raise VariantNotBuiltError(f"jit: {what} is not built; {remedy}")
    warn_once(f"{what} is not built, and runs on NumPy; {remedy}")


@functools.cache
def warn_once(message: str) -> None:
    import logging

    logging.getLogger("tilekern").warning("tilekern: %s", message)
