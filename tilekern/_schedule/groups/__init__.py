"""From a graph of whole arrays to kernel launches: `cutting`, then `lowering`, then `placing`.

Extents may be symbolic integers, so this code uses only integer arithmetic and comparisons on them.
"""
