"""Arrays of other libraries. None is imported until an operand comes from it."""
