"""Writes `coefficients.py`: `python -m tilekern._kernels.math.fitting`, with mpmath installed."""
