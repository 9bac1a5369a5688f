"""Kernels that run on whole arrays, in tasks. Each takes the address of its record, and a task's number."""
