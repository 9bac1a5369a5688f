"""The public functions: what is made from a declaration, and those that inspect and control."""
