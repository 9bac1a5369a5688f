"""`fuse`: from a scalar Python function to a graph of ops, and from that to an op."""
