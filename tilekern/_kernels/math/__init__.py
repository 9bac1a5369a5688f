"""Mathematical functions on lanes, for the heavy ops' rules.

They are branch-free but for `if any_lane(...)` around rare cases, whose results are selected lane by
lane: so no element depends on its neighbours. Most serve float32 and float64 alike. A *pair* is a
value with its rounding error, `(high, low)`.
"""
