"""The kernels, imported on first use, so that a process that needs none starts without Numba."""

from functools import cached_property
from importlib import import_module
from typing import Any


class _Kernels:
    @cached_property
    def lists(self) -> Any:
        return import_module("models.kernels.lists")

    @cached_property
    def events(self) -> Any:
        return import_module("models.kernels.events")

    @cached_property
    def network(self) -> Any:
        return import_module("models.kernels.network")

    @cached_property
    def text(self) -> Any:
        return import_module("models.kernels.text")


kernels = _Kernels()
