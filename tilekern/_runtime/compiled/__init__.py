"""The part of the runtime that is written in the kernel language, and does what depends on extents.

A call goes through `entry` and then `fast_path`, or else `calling`: `space`, `overlap`, `layout`, `tiling`,
`sweep`, `pool` and `walker`.
"""
