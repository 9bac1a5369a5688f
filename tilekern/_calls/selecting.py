"""Which calls a trimmed wheel admits, and so too a full installation under TILEKERN_MANIFEST."""

import functools
import os

import numpy as np

from .._dtypes.table import DTYPES, DType, row_for
from .._kernels.rules import Loop
from .._planning.ops import ElementwiseOp, FusedOp, Op
from .._planning.promotion import Request, kind_rank
from .._registry import prebuilt
from .._registry.selection import Selection, VariantNotBuiltError
from . import import_paths
from .bound import AnyCall, ElementwiseCall
from .catalog import by_any_name


@functools.cache
def current() -> Selection | None:
    """None where everything exists. A wheel has its own selection, whatever the environment says."""
    if built := prebuilt.build():
        return built.selection
    if paths := [
        each for each in os.environ.get("TILEKERN_MANIFEST", "").split(os.pathsep) if each
    ]:
        from .._manifests.reading import read_manifests

        return read_manifests(paths, by_any_name())[0]
    return None


def dtypes_to_list(op: ElementwiseOp, request: Request, loop: Loop) -> set[DType]:
    """What a manifest must list for a call."""
    name, result = op.name, loop.outputs[0]
    inputs = [(n, each) for n, each in enumerate(request.types) if n not in op.indices]
    arrays = [each for _, each in inputs if isinstance(each, np.dtype)]
    listed = {row_for(name, each) for each in arrays}
    highest = max((kind_rank(name, each) for each in arrays), default=-1)
    for n, each in inputs:
        if not isinstance(each, np.dtype) and kind_rank(name, each) > highest:
            promoted = loop.inputs[n] if result.kind == "bool" else result
            if (
                each is complex and promoted.kind != "complex"
            ):  # an unsafe cast drops its imaginary part
                promoted = DTYPES["complex128"]
            listed |= {promoted} if promoted.kind != "bool" or not arrays else set()
    outs = [out for n, out in enumerate(request.outs, len(request.types)) if n not in op.indices]
    for each in (*outs, request.dtype):
        if each is not None:
            row = row_for(name, np.dtype(each))
            listed |= (
                set() if row.kind == result.kind == "bool" and not op.keeps_byte_order else {row}
            )
    return listed


def dtypes_of(call: AnyCall) -> set[str]:
    if isinstance(call, ElementwiseCall):
        return {each.name for each in dtypes_to_list(call.op, call.request, call.choice().loop)}
    outs = zip(call.op.outputs, call.outs, strict=True)
    values = [out for output, out in outs if out is not None and output.part == "value"]
    return {each.dtype.name for each in (*call.inputs, *values)}


def admit(call: AnyCall) -> None:
    selection = current()
    if selection is None:
        return
    names, dtypes = _names_in(selection, call.op), dtypes_of(call)
    if not any(all(selection.has(name, dtype) for dtype in dtypes) for name in names):
        raise VariantNotBuiltError(_complaint(selection, call.op, names, dtypes))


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
    from .._manifests.toml_format import line

    name = names[0] if names else import_paths.path_of(op) if isinstance(op, FusedOp) else None
    if name is None:
        return (
            f"{op.name} is not built for {', '.join(sorted(dtypes))}: "
            + import_paths.NO_PATH.format(name=op.name)
        )
    if name in selection and not names:
        return f"{name}: its code or its captured values have changed since the build; build again"
    has = selection.get(name, frozenset())
    where = "this trimmed tilekern" if prebuilt.build() else "the selection of TILEKERN_MANIFEST"
    return (
        f"{op.name} is not built for {', '.join(sorted(dtypes - has))} in {where}; put this line under "
        f"[{'fused' if isinstance(op, FusedOp) else 'ops'}] in the manifest: {line(name, has | dtypes)}"
    )
