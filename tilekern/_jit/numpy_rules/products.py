"""Matrix products and `einsum`: which calls they cover, and which are left to BLAS."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._call import recording
from ..._call.options import as_dtype
from ..._ir.catalog import COMPOUNDS, FUNCTIONS
from ..._ir.dtypes.table import REALS, row_for
from ..._products.contractions import Contraction, contraction_of, long_labels, pairs_for
from ..._products.keywords import split_sublists, subscripts_of
from ..._products.results import (
    Result,
    Sample,
    check_subscripts,
    einsum_result,
    result_of,
    without_terms,
)
from ..._schedule.groups.indices import along
from ..primitives import (
    CONTRACT,
)
from ..tracer.arrays import Array, Selected
from ..tracer.effects import Declaration, finders
from ..tracer.stops import Fallback, Severity, silently
from ..tracer.trace import Trace
from ..tracer.values import Call, Value
from . import blas, other_sizes, writing
from .building import array_of, cast, computable, count_pass, plain_array
from .contracting import Operand, contracted, extents_of, is_plain_sum, summed_plainly
from .quantized import as_factor, is_quantized
from .views import integers

_BLAS_DTYPES = np.float32, np.float64
_NAIVE_COST = 20  # Of a factor in the loops that NumPy has for what BLAS does not serve.


def _to_blas(form: str = "") -> Fallback:
    stop = Fallback(f"a matrix product: {form}" if form else "a matrix product", Severity.SHOWN)
    stop.form = form
    return stop


def _product(
    name: str,
    t: Trace,
    operands: Sequence[Value],
    option: Any = None,
    *,
    out: Value = None,
    dtype: Value = None,
    optimize: Value = False,
    is_tilekern_call: bool = False,
) -> Value:
    """`is_tilekern_call` is for tilekern's functions, which never use BLAS."""
    if not any(
        isinstance(t.resolve(each), Array | Selected) or is_quantized(t, each) for each in operands
    ):
        return NotImplemented
    try:
        arrays = [_operand(t, each, is_tilekern_call) for each in operands]
        contraction, result = _meaning(t, name, option, arrays, dtype, is_tilekern_call)
        if is_tilekern_call and recording.is_on():  # At other sizes it may run as an op.
            dtypes = {each.dtype.name for each in arrays}
            if t.resolve(dtype) is not None or t.resolve(out) is not None:
                dtypes.add(result.dtype.name)
            t.compute(functools.partial(recording.note_dtypes, COMPOUNDS[name], dtypes))
        if (target := _target(t, out, contraction, result)) is None and len(arrays) == 1:
            if is_quantized(t, operands[0]) or t.constant(optimize) is not False:
                raise Fallback("one operand that is quantized or optimized")
            return _of_one(t, arrays[0], contraction, result)
        has_blas = not is_tilekern_call
        if name == "einsum" and t.constant(optimize) is not False:
            # NumPy's order of products then decides the result's type and layout, and where it promotes.
            is_known = (how := t.constant(optimize)) is True or how in ("greedy", "optimal")
            is_alike = {each.dtype for each in arrays} == {result.dtype}
            if not (is_known and is_alike) or (len(contraction.output) != 1 and not target):
                raise Fallback(f"optimize={how!r} on these operands")
        elif name == "einsum" or (name == "dot" and max(each.ndim for each in arrays) > 2):
            has_blas = False
        array = _of_several(t, arrays, contraction, result, has_blas, is_tilekern_call)
    except (Fallback, TypeError) as stop:
        raise _to_blas(getattr(stop, "form", "arguments of these types")) from None
    if target:
        writing.assign(t, target, array, is_out=True)
    return target or array


def _operand(t: Trace, value: Value, takes_quantized: bool) -> Array:
    if is_quantized(t, value) and takes_quantized:
        return as_factor(t, value)
    array = array_of(t, t.call(np.asarray, value) if t.type_of(value) in (list, tuple) else value)
    if array is None or not array.size or row_for("jit", array.dtype) not in REALS:
        raise Fallback("an operand that is no array of real numbers, or is empty")
    return array


def _meaning(
    t: Trace, name: str, option: Any, arrays: Sequence[Array], dtype: Value, is_tilekern_call: bool
) -> tuple[Contraction, Result]:
    # The result may be a memmap too.
    if all(each.storage.kind is not np.ndarray for each in arrays):
        raise Fallback("memory maps alone")
    if not all(each.shape for each in arrays) and name != "einsum":
        raise Fallback("an operand without axes")
    t.require_quiet_floats()
    shapes, wanted = [each.shape for each in arrays], as_dtype(name, t.constant(dtype))
    samples = tuple(Sample.of(each.dtype, each.shape, each.strides) for each in arrays)
    if name == "einsum":
        check_subscripts(option, shapes)
    contraction = contraction_of(name, option, shapes)
    if name == "einsum":
        samples = without_terms(samples, contraction)
    if name == "einsum" and is_tilekern_call:
        result = einsum_result(option, samples, wanted)
    else:
        result = result_of(name, option, samples, **({} if wanted is None else {"dtype": wanted}))
    if row_for("jit", result.dtype) not in REALS:
        raise Fallback(f"a result of the dtype {result.dtype}")
    return contraction, result


def _target(t: Trace, out: Value, contraction: Contraction, result: Result) -> Array | None:
    if t.resolve(out) is None:
        return None
    target = array_of(t, out)
    if not target or (target.dtype, target.shape) != (result.dtype, contraction.shape):
        raise Fallback("an `out` of another dtype or shape")
    return target


def _of_several(
    t: Trace,
    arrays: Sequence[Array],
    contraction: Contraction,
    result: Result,
    has_blas: bool,
    is_tilekern_call: bool,
) -> Array:
    """`has_blas` says whether the plain call would use BLAS for a result of its dtypes."""
    inputs, output, extents = contraction
    if len(arrays) < 2:
        raise Fallback("one operand and an `out`")
    factors = [*map(Operand, arrays, inputs)]
    long = [long_labels(each.labels, each.array.shape) for each in factors]
    has_blas &= result.dtype.type in _BLAS_DTYPES
    skips_blas = not has_blas or any(
        x.storage.codes or x.dtype.type not in _BLAS_DTYPES for x in arrays
    )
    most_results = sum(each.size for each in arrays) + math.prod(contraction.shape)
    for pair in pairs_for(long, output, extents):
        a, b = factors[pair.first], factors[pair.second]
        own = extents_of(a, b, pair, extents)
        if recording.is_on() and not (a.array.storage.codes or b.array.storage.codes):
            rows = [row_for("jit", each.array.dtype) for each in (a, b)]
            other_sizes.note_product(t, rows, row_for("jit", result.dtype))
        is_plain = is_plain_sum(a, b, pair, own)
        # NumPy converts narrow operands for BLAS, which beats a plain sum on more than a few rows.
        if has_blas and is_plain and not blas.kernels_win(own):
            raise _to_blas()
        if not (skips_blas or is_plain) and blas.should_use_blas(a, b, pair, own, result.dtype):
            raise _to_blas()
        # NumPy's own loop holds no intermediate product, so none may be far larger than its data.
        if len(arrays) > 2 and not is_tilekern_call and own.results > most_results:
            raise Fallback("an intermediate result far larger than the operands")
        if is_plain and is_tilekern_call:
            # `tk.einsum` adds in another order, and its bits must be kept.
            raise Fallback("a sum that is added in another order")
        method = summed_plainly if is_plain else contracted
        node = method(t, a, b, pair, extents, row_for("jit", result.dtype))
        if result.dtype.kind == "b":  # Counts would grow from pair to pair, and overflow.
            node = cast(t, node, result.dtype)
        factors.append(Operand(t.pending.array(node), pair.kept, is_intermediate=True))
        count_pass(t, a.array.size + b.array.size + node.size, 4, reduces=True)
        count_pass(t, own.results * own.depth * skips_blas, 4, _NAIVE_COST)
    node = computable(t, cast(t, node, result.dtype))
    return t.pending.array(node, result.order, is_scalar=result.is_scalar)


def _of_one(t: Trace, x: Array, contraction: Contraction, result: Result) -> Value:
    """An `einsum` of one operand is a view, and then perhaps a sum."""
    (labels,), output, extents = contraction
    if not labels or (x.dtype != result.dtype and contraction.is_view):
        raise Fallback("one operand that has no axes or needs a cast")
    kept = output + tuple(each for each in dict.fromkeys(labels) if each not in output)
    index = tuple(along(kept.index(each), extents[each]) for each in labels)
    places = tuple(map(kept.index, labels))
    view = x.viewed([extents[each] for each in kept], index, Call(_einsum_view, (x, places)))
    if kept == output:
        return view
    if result.dtype.kind == "b":
        total = t.call(np.any, view, tuple(range(len(output), len(kept))))
    else:
        total = t.call(np.sum, view, tuple(range(len(output), len(kept))), dtype=result.dtype)
    node = t.pending.read(plain_array(t, total))
    return t.pending.array(node, result.order, is_scalar=result.is_scalar)


def _einsum_view(array: Any, places: Any) -> object:
    """Each axis goes to its place in the view. NumPy makes such a view of any dtype."""
    return np.einsum(array, places, [*range(max(places) + 1)])


def _ufunc(name: str, is_tilekern_call: bool) -> Callable[..., Value]:
    def rule(t: Trace, a: Value, b: Value, /, out: Value = None, *, dtype: Value = None) -> Value:
        return _product(name, t, (a, b), out=out, dtype=dtype, is_tilekern_call=is_tilekern_call)

    def along_axis(
        t: Trace, a: Value, b: Value, /, out: Value = None, *, axis: Value = -1, dtype: Value = None
    ) -> Value:
        option = operator.index(t.integer(axis))
        return _product(
            name, t, (a, b), option, out=out, dtype=dtype, is_tilekern_call=is_tilekern_call
        )

    return along_axis if name == "vecdot" else rule


def _without_options(name: str, is_tilekern_call: bool, t: Trace, a: Value, b: Value, /) -> Value:
    return _product(name, t, (a, b), is_tilekern_call=is_tilekern_call)


@CONTRACT.in_groups(operator.matmul)
def _operator(t: Trace, a: Value, b: Value) -> Value:
    return _product("matmul", t, (a, b), is_tilekern_call=is_quantized(t, a) or is_quantized(t, b))


@CONTRACT.in_groups(operator.imatmul)
def _in_place(t: Trace, a: Value, b: Value) -> Value:
    x, y = array_of(t, a), array_of(t, b)
    if not (x and y and y.ndim > 1):
        return _left_to_numpy(t, a, b)
    return _product("matmul", t, (x, y), out=x)


@CONTRACT.in_groups(np.ndarray.dot)
def _method(t: Trace, a: Value, b: Value, /) -> Value:
    return _product("dot", t, (a, b))


@CONTRACT.in_groups(np.tensordot)
def _tensordot(t: Trace, a: Value, b: Value, axes: Value = 2) -> Value:
    if t.type_of(axes) is int:
        return _product("tensordot", t, (a, b), t.constant(axes))
    sides = t.tuple_items(t.call(tuple, axes))
    return _product("tensordot", t, (a, b), tuple(t.constant(integers(t, each)) for each in sides))


@CONTRACT.in_groups(np.einsum)
def _einsum(
    t: Trace,
    subscripts: Value,
    /,
    *operands: Value,
    out: Value = None,
    dtype: Value = None,
    optimize: Value = False,
) -> Value:
    if not (form := _as_text(t, subscripts, operands)):
        return _left_to_numpy(t, subscripts, *operands)
    return _product("einsum", t, *form, out=out, dtype=dtype, optimize=optimize)


def _own_einsum(
    t: Trace, subscripts: Value, /, *operands: Value, out: Value = None, dtype: Value = None
) -> Value:
    if not (form := _as_text(t, subscripts, operands)):
        raise silently()
    return _product("einsum", t, *form, out=out, dtype=dtype, is_tilekern_call=True)


def _as_text(t: Trace, first: Value, others: Sequence[Value]) -> tuple[Sequence[Value], str] | None:
    """Return an `einsum`'s operands and its subscripts."""
    if t.type_of(first) is str:
        return others, str(t.constant(first))
    operands, sublists = split_sublists((first, *others))
    if any(t.type_of(each) not in (list, tuple) for each in sublists):
        return None
    labels = [[*map(t.constant, t.tuple_items(t.call(tuple, each)))] for each in sublists]
    return operands, subscripts_of(labels, len(operands))


@CONTRACT.in_groups(np.vdot)
def _left_to_numpy(t: Trace, *args: Value) -> Value:
    if any(isinstance(t.resolve(each), Array | Selected) for each in args):
        raise _to_blas()
    return NotImplemented


_UFUNCS = "matmul", "vecdot", "matvec", "vecmat"
for _name in _UFUNCS:
    CONTRACT.in_groups(getattr(np, _name))(_ufunc(_name, False))
for _name in "dot", "inner":
    CONTRACT.in_groups(getattr(np, _name))(functools.partial(_without_options, _name, False))

_OWN_RULES = {name: _ufunc(name, True) for name in _UFUNCS}
_OWN_RULES |= {"dot": functools.partial(_without_options, "dot", True), "einsum": _own_einsum}


def _declaration_for(function: object) -> Declaration | None:
    found = [rule for name, rule in _OWN_RULES.items() if FUNCTIONS.so_far.get(name) is function]
    return Declaration(function, rules=found) if found and function is not None else None


finders.append(_declaration_for)
