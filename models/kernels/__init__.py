"""Numba kernels, kept only where they measure faster than a library."""

from importlib import import_module


def warm_up() -> None:
    """Compile every kernel, or load it from Numba's cache."""
    for name in ("trees", "lists", "least_squares"):
        import_module(f"{__name__}.{name}").warm_up()
