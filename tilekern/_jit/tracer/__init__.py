"""Interprets a function from a site, without changing anything, and records one block of its program."""
