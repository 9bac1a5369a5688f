"""From one dtype to another."""

from collections.abc import Callable, Sequence

from .._call import signatures
from .._call.declare import inputs, public
from .._call.options import ORDER, OUT, TARGET_DTYPE, flag
from .._ir.building import Builder, Value, own_dtype
from .._ir.dtypes.table import row_for
from .._ir.ops import Expansion, Options
from .._ir.promotion import check_out
from .._ir.rules import SATURATING_CAST, Loop

_conversion: Callable[[Expansion], signatures.Conversion] = public(
    (*inputs("x"), TARGET_DTYPE, OUT, flag("saturate"), ORDER),
    2,
    3,
    settings=({"saturate": False}, {"saturate": True}),
    keeps_byte_order=True,
)


@_conversion
def astype(graph: Builder, args: Sequence[Value], options: Options) -> list[Value]:
    """`x` in another dtype, as NumPy casts but always rounded once.

    To a float it rounds to nearest even (float8_e8m0fnu's ties go up). A float to an integer
    truncates, and is unspecified if it does not fit. Integers wrap. A real dtype takes a complex
    number's real part. `saturate=True` clamps to the finite range instead: NaN stays NaN, or becomes
    the integer 0.

    >>> tk.astype([464.0, 465.0], ml_dtypes.float8_e4m3fn).tolist()
    [448.0, nan]
    >>> tk.astype([-3.7, 300.0, np.nan], np.uint8, saturate=True)
    array([  0, 255,   0], dtype=uint8)
    """
    (x,), wanted = args, options.get("dtype")
    source = graph.held_as(x.ref) if x.ref else own_dtype("astype", x)
    to = source if wanted is None else row_for("astype", wanted)
    check_out("astype", to, options["out"][0], "same_kind")
    x = graph.read(x, source)
    if options["saturate"]:
        return graph.apply(SATURATING_CAST, Loop((source,), (to,)), [x])
    return [graph.read(x, to)]
