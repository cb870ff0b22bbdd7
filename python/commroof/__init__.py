"""commroof's Python package. `commroof.torch` has the all-reduce kernels for PyTorch."""
