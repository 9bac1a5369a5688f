"""From dtypes, shapes and strides to a program. Nothing here reads data or compiles."""
