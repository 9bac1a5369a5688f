"""Products and sums with one rounding."""

from .._call.declare import ternary
from .._ir.dtypes.table import COMPLEX, REALS
from .._ir.promotion import product_sum, scaled_sum
from .._kernels.math.complex import product_plus
from .._language.elements import Lanes
from .._language.lanes import fma as fused_multiply_add


@ternary(
    REALS,
    {COMPLEX: product_plus},
    promote=scaled_sum,
    scalars=(0,),
    constant_sets=((), (0,), (0, 1)),
)
def axpy(alpha: Lanes, x: Lanes, y: Lanes) -> Lanes:
    """`alpha*x + y` as one fused multiply-add, in the dtype of `add(x, y)`.

    `alpha` is a scalar, and not of a higher kind than that dtype. For a narrow float it is held in
    float32, where the sum is rounded before the store. At 0 it still passes on NaN and inf.

    >>> y = np.float32([1, 1])
    >>> tk.axpy(0.5, np.float16([2, 4]), y, out=y)
    array([2., 3.], dtype=float32)
    """
    return fused_multiply_add(alpha, x, y)


@ternary(
    REALS, {COMPLEX: product_plus}, promote=product_sum, constant_sets=((), (0,), (1,), (1, 2))
)
def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """`a*b + c` as one fused multiply-add, in the dtype of `add(multiply(a, b), c)`.

    >>> tk.fma([0.1, 2.0], 10, -1)
    array([5.55111512e-17, 1.90000000e+01])
    """
    return fused_multiply_add(a, b, c)
