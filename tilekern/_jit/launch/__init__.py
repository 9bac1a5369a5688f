"""What runs a `Launch`: the group's kernels, or NumPy where those are not built or are being checked."""
