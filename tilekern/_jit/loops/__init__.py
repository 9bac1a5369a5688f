"""Translates a Python loop to a listing, and runs that as compiled code.

A compiled loop has the plain loop's bits: it inlines only what is exact, and calls NumPy's and the C
library's own functions for the rest. So Python can take over at any point, and does wherever a check fails.
"""
