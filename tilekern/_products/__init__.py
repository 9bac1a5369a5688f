"""Matrix products and `einsum`: what a call means, and how it runs on the kernels of `_kernels.products`."""
