"""Kernels whose accesses follow the data. Each takes the address of its record, and a task's number."""
