"""The shape of a network: its layers, and the size of each one's weights and output."""

from dataclasses import dataclass
from math import prod
from typing import Literal

from pydantic import Field

from models.errors import InputError
from models.shapes import Strict

Activation = Literal["relu", "sigmoid", "tanh", "linear"]
MOST_UNITS = 8_192


class Dense(Strict, frozen=True):
    type: Literal["dense"] = "dense"
    units: int = Field(ge=1, le=MOST_UNITS)
    activation: Activation | None = None
    """Default: `params.activation`."""


class Conv1d(Strict, frozen=True):
    """Slides filters along the number columns, in the order of `features`."""

    type: Literal["conv1d"]
    filters: int = Field(16, ge=1, le=1_024)
    kernel_size: int = Field(3, ge=1, le=1_024)
    strides: int = Field(1, ge=1, le=1_024)
    pool: int = Field(1, ge=1, le=20_000)
    """Keep the largest of every so many neighbouring outputs."""
    activation: Activation | None = None
    """Default: `params.activation`."""


@dataclass(frozen=True)
class Architecture:
    #: Convolutions first. The last is the output layer.
    layers: tuple[Dense | Conv1d, ...]
    #: How many numbers an encoded row has.
    width: int
    #: How many of those, from the first, the convolutions slide along.
    ordered: int

    def sizes(self) -> list[tuple[tuple[int, ...], int]]:
        """For each layer, its kernel's shape as Keras has it, and the numbers a row takes in it."""
        sizes: list[tuple[tuple[int, ...], int]] = []
        length, channels, width = self.ordered, 1, self.width
        for number, layer in enumerate(self.layers, 1):
            if isinstance(layer, Dense):
                sizes.append(((width, layer.units), width + layer.units))
                width = layer.units
                continue
            places = (length - layer.kernel_size) // layer.strides + 1
            if places < layer.pool:
                raise InputError(
                    "invalid_layers",
                    f"Layer {number} gets {length} ordered values, from {self.ordered} number "
                    "columns, which is too few. Lower its kernel_size, strides or pool.",
                )
            kernel = (layer.kernel_size, channels, layer.filters)
            sizes.append((kernel, places * (layer.kernel_size * channels + layer.filters)))
            length, channels = places // layer.pool, layer.filters
            width = length * channels + self.width - self.ordered
        return sizes

    def shapes(self) -> list[tuple[int, ...]]:
        """Each layer's kernel, then its bias."""
        return [shape for kernel, _ in self.sizes() for shape in (kernel, kernel[-1:])]

    def weight_count(self) -> int:
        return sum(map(prod, self.shapes()))

    def row_cells(self) -> int:
        return sum(cells for _, cells in self.sizes())
