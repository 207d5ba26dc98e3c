"""Building blocks that the Numba kernels share."""
