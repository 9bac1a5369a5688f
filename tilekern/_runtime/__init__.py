"""Where kernels come from, and the threads and the entry that run them."""
