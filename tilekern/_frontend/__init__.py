"""The old home of `jit`."""
