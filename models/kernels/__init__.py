"""Numba kernels, kept only where they measure faster than a library."""

from importlib import import_module

SERVING = ("trees", "lists", "events", "least_squares", "text")
#: These take many seconds to compile, and few requests or jobs need them.
LATER = ("grow", "shapley", "neighbours", "network", "softmax")


def warm_up(names: tuple[str, ...] = SERVING + LATER) -> None:
    """Compile kernels, or load them from Numba's cache."""
    for name in names:
        import_module(f"{__name__}.{name}").warm_up()
