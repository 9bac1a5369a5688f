"""The declarations of the public ops, a family in each module."""
