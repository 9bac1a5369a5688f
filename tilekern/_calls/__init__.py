"""The public functions: what is made from a declaration, and the way from a call to its program."""
