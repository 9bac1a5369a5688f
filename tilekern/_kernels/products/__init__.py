"""The loops of products. All forms add in the order of `_ir.products`, and so give the same bits.

Here `x` is the factor that changes down a tile's rows, and `w` the one that changes along them.
"""
