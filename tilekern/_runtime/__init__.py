"""Runs plans: the compiled entry, the tile walker and the thread pool."""
