"""From one dtype to another."""

from .._api.declare import conversion
from .._kernels.rules import CAST, SATURATING_CAST, Rules


@conversion
def astype(saturate: bool) -> Rules:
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
    return SATURATING_CAST if saturate else CAST
