"""`jit`: a function of whole arrays, run so that its ops wait and are then done in a few passes.

`python` runs the function, and shows each step to `arrays`, which notes the ops that can wait. When
values are needed, `groups` cuts those into passes. `tape` writes down a pure call, to repeat it quickly.
"""
