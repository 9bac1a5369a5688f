"""The only way to a kernel: from memory, else from the disk cache, else from the compiler."""
