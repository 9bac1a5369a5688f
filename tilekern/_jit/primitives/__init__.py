"""The closed set of array primitives. All else of NumPy that `jit` knows is written on them, in `library`.

Each has a lowering to a block's graph, in `numpy_rules`, and one to a loop's listing, in `loop_rules`.
A group has tilekern's bits and a loop has NumPy's, and that difference lives in those lowerings alone.
"""

from ..._ir.recipes import Step, op_of
from . import bounds, references
from .declaration import Primitive

MAP = Primitive(
    "map",
    ops="""
        absolute add angle arccos arccosh arcsin arcsinh arctan arctan2 arctanh around bitwise_and
        bitwise_count bitwise_or bitwise_xor cbrt ceil clip conjugate copysign cos cosh deg2rad
        degrees divide divmod equal exp exp2 expm1 fabs float_power floor floor_divide fmax fmin
        fmod frexp gcd greater greater_equal heaviside hypot invert isclose isfinite isinf isnan lcm
        ldexp left_shift less less_equal log log10 log1p log2 logaddexp logaddexp2 logical_and
        logical_not logical_or logical_xor maximum minimum modf multiply nan_to_num negative
        nextafter not_equal positive power rad2deg radians reciprocal remainder right_shift rint
        round sign signbit sin sinh spacing sqrt square subtract tan tanh trunc where
    """,
    steps="as_if multiply_add",
    takes_memmaps=True,
)
REDUCE = Primitive(
    "reduce",
    ops="""
        all amax amin any argmax argmin count_nonzero max mean min nanargmax nanargmin nanmax
        nanmean nanmin nanprod nanstd nansum nanvar prod std sum var
    """,
    reference=references.of_reduction,
    bound=bounds.of_reduction,
    takes_memmaps=True,
    takes_narrow=False,
)
SCAN = Primitive(
    "scan",
    ops="cumprod cumsum cumulative_prod cumulative_sum nancumprod nancumsum",
    takes_memmaps=True,
    takes_narrow=False,
)
CONTRACT = Primitive(
    "contract",
    steps="product",
    reference=references.of_product,
    bound=bounds.of_product,
    takes_narrow=False,
)
GATHER = Primitive(
    "gather",
    steps="look_up decode",
    reference=references.of_gather,
    bound=bounds.of_gather,
    takes_memmaps=True,
)
COMPACT = Primitive("compact", takes_memmaps=True)
SCATTER = Primitive("scatter", takes_memmaps=True)
SORT = Primitive("sort", takes_narrow=False)
FOREIGN = Primitive("foreign", takes_narrow=False)  # It runs another library's own loop.
VIEW = Primitive("view")
ALLOCATE = Primitive("allocate")
JOIN = Primitive("join")
# It asks for a shape or a dtype, and reads no data.
INSPECT = Primitive("inspect", takes_memmaps=True)

PRIMITIVES = (
    MAP,
    REDUCE,
    SCAN,
    CONTRACT,
    GATHER,
    COMPACT,
    SCATTER,
    SORT,
    FOREIGN,
    VIEW,
    ALLOCATE,
    JOIN,
    INSPECT,
)
_BY_STEP = {step: primitive for primitive in PRIMITIVES for step in primitive.steps.split()}


def primitive_of(step: Step) -> Primitive:
    op = op_of(step)
    return _BY_STEP.get(op.name) or (REDUCE if op.reduces else MAP)
