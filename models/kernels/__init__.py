"""Numba kernels, kept only where they measure faster than a library."""
