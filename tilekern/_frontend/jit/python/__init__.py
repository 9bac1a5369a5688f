"""Runs Python functions with every step in view."""
