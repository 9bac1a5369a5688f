"""Compiles a selection ahead of time: into the cache, or into a wheel that needs no compiler."""
