"""From the ops that wait to calls of kernels."""
