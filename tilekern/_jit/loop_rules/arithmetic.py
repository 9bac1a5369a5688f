"""Python's operators: on Python's numbers, on NumPy's scalars, and on arrays as ufuncs."""

import functools
import operator
import platform
import sys

import numpy as np

from ..._language.elements import float64, int64, uint64
from ..._language.listings import Operand
from ..loops import foreign
from ..loops.code import FALSE, TRUE, Code, integer_of, literal
from ..loops.context import Context
from ..loops.values import (
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    Lazy,
    Numeric,
    Parts,
    Scalar,
    View,
    python_number,
)
from ..numpy_rules.functions import ARITHMETIC, OTHER_OPERATORS
from ..tracer.effects import lowers
from ..tracer.stops import Fallback
from ..tracer.values import Value
from .casts import are_numeric, converted, is_exact_as_float, numeric, operand_as
from .elements import inlined, is_finite
from .narrow import has_narrow
from .ufuncs import COMPARISONS, applied, called, loop_dtypes, on_narrow

# Elsewhere C compilers contract products and sums, each in its own way.
ROUNDS_EACH_PRODUCT = platform.machine().lower() in ("x86_64", "amd64")
_MIXES_REAL_AND_COMPLEX = sys.version_info >= (3, 14)  # It does not make the real operand complex.
_OVERFLOWS = {np.add: "add_overflows", np.subtract: "sub_overflows", np.multiply: "mul_overflows"}
_BITWISE = np.bitwise_and, np.bitwise_or, np.bitwise_xor
_MOST_SQUARINGS = 100  # Up to this exponent, Python multiplies a complex number by itself.
_OPERATORS = {
    getattr(np, name): getattr(operator, f"__{own}__")
    for own, name in (ARITHMETIC | OTHER_OPERATORS).items()
}
_LEAST = -(2**63)


def operated(ufunc: np.ufunc, cx: Context, *args: Value, out: View | None = None) -> Value:
    if not any(map(are_numeric, args)) or not all(
        are_numeric(each) or _is_foreign_number(cx, each) for each in args
    ):
        return NotImplemented
    values = [numeric(cx, each) for each in args]
    if has_narrow(*values):
        return on_narrow(cx, _OPERATORS[ufunc], ufunc, values, out)
    scalars = [each for each in values if isinstance(each, Scalar)]
    if len(scalars) == len(values):
        return on_scalars(cx, ufunc, *scalars)
    if ufunc is np.power and (shortcut := _shortcut(cx, *values)):
        return applied(cx, shortcut, values[0], out=out)
    return applied(cx, ufunc, *values, out=out)


def _is_foreign_number(cx: Context, value: Value) -> bool:
    return isinstance(cx.t.example(value), int | np.ndarray | np.generic)


def _in_place(ufunc: np.ufunc, cx: Context, target: Value, other: Value) -> Value:
    if isinstance(target, Lazy):
        raise Fallback
    return operated(ufunc, cx, target, other, out=target if isinstance(target, View) else None)


def _shortcut(cx: Context, base: Numeric, exponent: Numeric) -> np.ufunc | None:
    """Return the ufunc that `**` on an array uses for this exponent, in place of `np.power`."""
    if (
        isinstance(base, Scalar)
        or not isinstance(exponent, Scalar)
        or exponent.dtype not in (INT, FLOAT)
    ):
        return None
    if base.dtype == BOOL:
        raise Fallback("a power of booleans")
    choices: dict[float, np.ufunc] = (
        {2: np.square} if exponent.dtype == INT or base.dtype.kind == "f" else {}
    )
    if base.dtype.kind in "fc":
        choices |= {-1: np.reciprocal} if exponent.dtype == INT else {0.5: np.sqrt}
    if cx.decide(exponent.is_numpy):
        return None
    for number, ufunc in choices.items():
        if cx.decide(_equals(cx, exponent.value, number)):
            return ufunc
    return None


def _equals(cx: Context, x: Operand, number: float) -> Operand:
    known = Scalar(FLOAT, (x,)).constant() if x.element == float64 else None
    return cx.code.eq(x, number) if known is None else TRUE if known == number else FALSE


for _own, _name in (ARITHMETIC | OTHER_OPERATORS).items():
    _ufunc = getattr(np, _name)
    lowers(getattr(operator, f"__{_own}__"), takes_lazies=True)(functools.partial(operated, _ufunc))
    if _own in ARITHMETIC:
        lowers(getattr(operator, f"__i{_own}__"), takes_lazies=True)(
            functools.partial(_in_place, _ufunc)
        )
lowers(abs, takes_lazies=True)(functools.partial(operated, np.absolute))
lowers(pow)(lambda cx, *args: operated(np.power, cx, *args) if len(args) == 2 else NotImplemented)


@lowers(divmod)
def _divmod(cx: Context, a: Value, b: Value, /) -> Value:
    if not (isinstance(a, Scalar) and isinstance(b, Scalar)):
        return NotImplemented
    return on_scalars(cx, np.floor_divide, a, b), on_scalars(cx, np.remainder, a, b)


def on_scalars(cx: Context, ufunc: np.ufunc, *args: Scalar) -> Scalar:
    """Python's and NumPy's numbers differ mainly in their errors, so most code serves both."""
    code = cx.code
    if has_narrow(*args):
        return on_narrow(cx, _OPERATORS[ufunc], ufunc, args, None)  # type: ignore[return-value]
    if [each.dtype for each in args] == [COMPLEX, FLOAT] and not cx.decide(args[0].is_numpy):
        # To Python's complex, a float64 is a float.
        args = args[0], python_number(FLOAT, args[1].value)
    is_numpy = code.any(*(each.is_numpy for each in args))
    if all(each.dtype == BOOL for each in args) and ufunc not in (*COMPARISONS, *_BITWISE):
        if cx.decide(is_numpy):
            return _numpys(cx, ufunc, args)
        if ufunc is np.invert:
            raise Fallback  # It is deprecated, and warns.
        args = tuple(python_number(INT, *converted(code, each.parts, INT)) for each in args)
    dtypes = loop_dtypes(cx, ufunc, args)
    kinds = {each.dtype.kind for each in args}
    is_rounded = ufunc is np.divide if kinds <= {*"bi"} else ufunc in COMPARISONS
    if is_rounded:  # Python divides and compares its integers exactly.
        cx.check(code.any(is_numpy, code.all(*(is_exact_as_float(code, each) for each in args))))
    if len({*dtypes[: len(args)]}) > 1:
        return _numpys(cx, ufunc, args)
    if ufunc is np.power and dtypes[0].kind == "f":
        is_own = code.any(*(each.is_numpy for each in args if each.dtype == dtypes[0]))
        others = code.any(*(each.is_numpy for each in args if each.dtype != dtypes[0]))
        # NumPy's scalars leave this case to the ufunc.
        if cx.decide(code.all(others, code.not_(is_own))):
            return _numpys(cx, ufunc, args)
    operands = [operand_as(cx, each, dtypes[0]).parts for each in args]  # type: ignore[union-attr]
    if dtypes[0].kind == "c":
        parts = _on_complex(cx, ufunc, args, operands, is_numpy)
    else:
        function = _on_floats if dtypes[0].kind == "f" else _on_integers
        parts = function(cx, ufunc, is_numpy, *(each[0] for each in operands))
    if parts is None and (inline := inlined(ufunc, dtypes[0].kind)):
        parts = inline(code, *operands)
    if parts is None:
        cx.check(is_numpy)
        return _numpys(cx, ufunc, args)
    result = Scalar(dtypes[-1], parts, code.settled(is_numpy))
    if ufunc is np.positive and result.dtype in (FLOAT, COMPLEX):  # Python's gives its operand.
        return result if cx.decide(is_numpy) else args[0]
    return result


def _numpys(cx: Context, ufunc: np.ufunc, args: tuple[Scalar, ...]) -> Scalar:
    result = applied(cx, ufunc, *args)
    assert isinstance(result, Scalar)
    return result


def _on_integers(
    cx: Context, ufunc: np.ufunc, is_numpy: Operand, a: Operand, b: Operand = FALSE
) -> Parts | None:
    """Return None if the inlined ufunc will do, once the checks have passed."""
    code = cx.code
    if ufunc in (np.floor_divide, np.remainder):
        return (_remainder(cx, a, b) if ufunc is np.remainder else _divided(cx, a, b)[0],)
    if ufunc is np.power:
        return (_integer_power(cx, is_numpy, a, b),)
    if code.settled(is_numpy) == TRUE:
        return None
    if ufunc in _OVERFLOWS:
        cx.check(code.any(is_numpy, code.not_(code.op(_OVERFLOWS[ufunc], a, b))))
    elif ufunc in (np.negative, np.absolute):
        cx.check(code.ne(a, _LEAST))
    elif ufunc is np.right_shift:
        cx.check(code.le(0, b))
    elif ufunc is np.left_shift:
        cx.check(code.le(0, b), code.lt(b, 64))
        cx.check(code.any(is_numpy, code.eq(code.op("shr", code.op("shl", a, b), b), a)))
    return None


def _divided(cx: Context, a: Operand, b: Operand) -> tuple[Operand, Operand]:
    """Return the quotient, rounded down, and the remainder."""
    code, (kind, bits), divisor = cx.code, a.element, integer_of(b) or 0
    if divisor > 0 and divisor.bit_count() == 1:
        return code.op("shr", a, divisor.bit_length() - 1), code.op("and", a, divisor - 1)
    cx.check(code.ne(b, 0))
    if kind != "int":
        return code.op("quotient", a, b), code.op("remainder", a, b)
    cx.check(code.any(code.ne(b, -1), code.ne(a, -(2 ** (bits - 1)))))
    quotient, rest = code.op("quotient", a, b), code.op("remainder", a, b)
    is_off = (
        code.lt(rest, 0)
        if divisor > 0
        else code.all(code.ne(rest, 0), code.lt(code.op("xor", rest, b), 0))
    )
    return code.select(is_off, code.sub(quotient, 1), quotient), code.select(
        is_off, code.add(rest, b), rest
    )


def _remainder(cx: Context, a: Operand, b: Operand) -> Operand:
    """An index that wraps around is mostly inside already, and then needs no division."""
    code = cx.code
    if integer_of(b) is not None:
        return _divided(cx, a, b)[1]
    if (key := (np.remainder, a, b)) not in code.known:
        result = code.variable(a)
        with code.when(code.any(code.lt(a, 0), code.le(b, a))):
            code.assign(result, _divided(cx, a, b)[1])
        code.known[key] = code.read(result)
    return code.known[key]


def _integer_power(cx: Context, is_numpy: Operand, base: Operand, exponent: Operand) -> Operand:
    code, one = cx.code, literal(1, base.element)

    def product(a: Operand, b: Operand) -> Operand:
        _on_integers(cx, np.multiply, is_numpy, a, b)
        return code.mul(a, b)

    cx.check(code.le(0, exponent))
    if (count := integer_of(exponent)) is not None and count <= 4:
        return functools.reduce(product, [base] * count) if count else one
    total, square, rest = map(code.variable, (one, base, exponent))
    code.do("label", head := code.label())
    with code.when(code.ne(code.read(rest), 0)):
        bits, factor = code.read(rest), code.read(square)
        code.assign(
            total,
            product(code.read(total), code.select(code.ne(code.op("and", bits, 1), 0), factor, 1)),
        )
        code.assign(square, product(factor, code.select(code.lt(1, bits), factor, 1)))
        code.assign(rest, code.op("shr", bits, 1))
        code.do("jump", head)
    return code.read(total)


def _on_floats(
    cx: Context, ufunc: np.ufunc, is_numpy: Operand, a: Operand, b: Operand = FALSE
) -> Parts | None:
    code = cx.code
    if ufunc in (np.divide, np.floor_divide, np.remainder):
        cx.check(code.any(is_numpy, code.not_(_equals(cx, b, 0))))
    if ufunc in (np.floor_divide, np.remainder):  # Python and NumPy have the same algorithm.
        dtype = np.dtype(f"f{a.element.bits // 8}")
        return called(cx, ufunc, [dtype] * 3, [Scalar(dtype, (each,)) for each in (a, b)])[0].parts  # type: ignore[union-attr]
    if ufunc is not np.power:
        return None
    result = power(cx, a, b)
    cx.check(code.any(is_numpy, is_finite(code, result)))
    return (result,)


def power(cx: Context, base: Operand, exponent: Operand) -> Operand:
    """Return the C library's `pow`, which is not always the rounded square or root.

    For moderate numbers glibc's error is under 0.514 ULP, so it rounds rightly unless it is near a tie.
    """
    code, name = cx.code, "pow" if base.element == float64 else "powf"
    is_root = name == "pow" and _equals(cx, exponent, 0.5) == TRUE
    applies = (
        _equals(cx, exponent, 0.5 if is_root else 2)
        if name == "pow" and foreign.is_glibc()
        else FALSE
    )
    if applies == FALSE:
        return cx.call_c(name, base.element, base, exponent)
    rounded, is_clear = (_root if is_root else _square)(code, base)
    large = base if is_root else rounded
    # One unsigned comparison of the bits says whether the number is from 2**-100 to 2**100.
    offset = code.sub(code.bitcast(large, int64), (1023 - 100) << 52)
    is_moderate = code.lt(code.bitcast(offset, uint64), literal(200 << 52, uint64))
    result = code.variable(rounded)
    with code.otherwise(code.all(applies, is_clear, is_moderate)):
        is_zero = code.eq(code.bitcast(base if is_root else code.op("abs", base), int64), 0)
        with code.when(code.not_(code.all(applies, is_zero))):
            code.assign(result, cx.call_c(name, float64, base, exponent))
    return code.read(result)


def _square(code: Code, x: Operand) -> tuple[Operand, Operand]:
    """Return the rounded square, and whether the exact one is clear of a tie."""
    square = code.mul(x, x)
    error = code.op("fma", x, x, code.op("neg", square))
    return square, code.eq(code.op("fma", error, 1.03, square), square)


def _root(code: Code, x: Operand) -> tuple[Operand, Operand]:
    """Like `_square`. The residual is twice the root times its error."""
    root = code.op("sqrt", x)
    residual = code.op("abs", code.op("fma", root, root, code.op("neg", x)))
    # This is the power of two that the smaller of the gaps around the root belongs to.
    scale = code.bitcast(
        code.op("and", code.sub(code.bitcast(root, int64), 1), 0x7FF << 52), float64
    )
    return root, code.le(residual, code.mul(code.mul(root, scale), 0.97 * 2.0**-52))


def _on_complex(
    cx: Context, ufunc: np.ufunc, args: tuple[Scalar, ...], operands: list[Parts], is_numpy: Operand
) -> Parts | None:
    code, (a, b) = cx.code, (operands[0], operands[-1])
    if ufunc is np.absolute:
        size = cx.call_c("hypot" if a[0].element == float64 else "hypotf", a[0].element, *a)
        cx.check(code.any(is_numpy, is_finite(code, size)))
        return (size,)
    if ufunc not in (np.add, np.subtract, np.multiply, np.divide, np.power):
        return None
    if ufunc not in (np.add, np.subtract) and not ROUNDS_EACH_PRODUCT:
        raise Fallback("a product of complex numbers")
    is_mixed = (
        _MIXES_REAL_AND_COMPLEX
        and ufunc is not np.power
        and any(each.dtype.kind != "c" for each in args)
    )
    if is_mixed and not cx.decide(is_numpy):
        return _mixed(cx, ufunc, a, b, args[0].dtype.kind == "c")
    if ufunc is np.multiply:
        return _product(cx, a, b)
    if ufunc in (np.add, np.subtract) or cx.decide(is_numpy):
        return None
    result = _quotient(cx, a, b) if ufunc is np.divide else _complex_power(cx, a, args[1])
    cx.check(is_finite(code, *result))
    return result


def _product(cx: Context, a: Parts, b: Parts) -> Parts:
    code = cx.code
    real = code.sub(code.mul(a[0], b[0]), code.mul(a[1], b[1]))
    if _MIXES_REAL_AND_COMPLEX:  # Those releases also recover infinities from a product of NaNs.
        cx.check(code.eq(real, real))
    return real, code.add(code.mul(a[0], b[1]), code.mul(a[1], b[0]))


def _quotient(cx: Context, a: Parts, b: Parts) -> Parts:
    """Use Smith's algorithm, as Python does."""
    code = cx.code
    is_wide = code.le(code.op("abs", b[1]), code.op("abs", b[0]))
    large, small = code.select(is_wide, *b), code.select(is_wide, b[1], b[0])
    ratio = code.op("div", small, large)
    scaled = [code.mul(each, ratio) for each in a]
    real = code.select(is_wide, code.add(a[0], scaled[1]), code.add(scaled[0], a[1]))
    imag = code.select(is_wide, code.sub(a[1], scaled[0]), code.sub(scaled[1], a[0]))
    return tuple(
        code.op("div", each, code.add(large, code.mul(small, ratio))) for each in (real, imag)
    )


def _complex_power(cx: Context, base: Parts, exponent: Scalar) -> Parts:
    count = integer_of(exponent.value) if exponent.dtype == INT else None
    if count is None or not 0 <= count <= _MOST_SQUARINGS:
        raise Fallback("a power of a Python complex number")
    total: Parts = literal(1, float64), literal(0, float64)
    for bit in range(count.bit_length()):
        base = _product(cx, base, base) if bit else base
        total = _product(cx, total, base) if count >> bit & 1 else total
    return total


def _mixed(cx: Context, ufunc: np.ufunc, a: Parts, b: Parts, is_first_complex: bool) -> Parts:
    code, z = cx.code, a if is_first_complex else b
    if ufunc is np.add:
        return code.add(a[0], b[0]), z[1]
    if ufunc is np.subtract:
        return code.sub(a[0], b[0]), z[1] if is_first_complex else code.op("neg", z[1])
    real = (b if is_first_complex else a)[0]
    if ufunc is np.divide:
        if not is_first_complex:
            raise Fallback("a real number over a Python complex one")
        cx.check(code.ne(real, 0))
    return tuple(code.op("mul" if ufunc is np.multiply else "div", each, real) for each in z)
