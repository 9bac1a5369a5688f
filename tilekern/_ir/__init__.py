"""What is computed: dtypes, ops, their promotion, and the graph that every call becomes."""
