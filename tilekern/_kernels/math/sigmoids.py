"""`tanh` and `erf`: a polynomial near zero, and beyond it one minus a small tail."""

from ..._language.elements import Lanes
from ..._language.lanes import by_width, fma, polynomial, select, with_sign
from .coefficients import ERF_32, ERF_64, ERFC_32, ERFC_64, TANH_32, TANH_64
from .exponential import exp


def tanh(x: Lanes) -> Lanes:
    size, z = min(20.0, abs(x)), x * x
    near = fma(size * z, polynomial(z, by_width(x, TANH_32, TANH_64)), size)
    return with_sign(select(size < 0.625, near, 1 - 2 / (exp(2 * size) + 1)), x)


def erf(x: Lanes) -> Lanes:
    size = min(6.0, abs(x))
    z = size * size
    near = fma(size, polynomial(z, by_width(x, ERF_32, ERF_64)), size)
    far = fma(-exp(-z), polynomial((size - 2) / (size + 2), by_width(x, ERFC_32, ERFC_64)), 1)
    return with_sign(select(size < 1, near, far), x)
