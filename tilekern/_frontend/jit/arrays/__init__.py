"""What NumPy's functions, operators and indexing do to arrays that are not computed yet."""
