"""A network up to its output layer, as plain data from which Keras and ONNX both build it."""

from dataclasses import dataclass, field
from typing import Any

from models.arrays import Array, State

#: What batch normalization adds to a variance. Pretrained weights assume this value.
EPSILON = 1e-5


@dataclass
class Backbone:
    #: An image's side, or the bands of a sound, whose frames are as many as it is long.
    size: int
    #: Per channel, for pixels from 0 to 1.
    mean: list[float]
    std: list[float]
    #: In order. Each has a `name`, an `op` and the names of its `inputs`.
    layers: list[State] = field(default_factory=list)
    #: By layer, in Keras's order and shapes. Empty before training.
    weights: dict[str, list[Array]] = field(default_factory=dict)
    is_sound: bool = False

    @property
    def color(self) -> bool:
        return len(self.mean) == 3

    @property
    def last(self) -> str:
        return str(self.layers[-1]["name"]) if self.layers else "scaled"

    def add(self, op: str, *inputs: str, **options: Any) -> str:
        """Append a layer, which by default follows the last, and return its name."""
        name = f"{op}_{len(self.layers)}"
        self.layers.append({"name": name, "op": op, "inputs": [*inputs] or [self.last], **options})
        return name


def conv_shape(layer: State) -> tuple[list[int], list[int], list[int]]:
    """The kernel, the stride and the margin of zeros, each down and across."""
    if "margin" in layer:
        return layer["kernel"], layer["stride"], layer["margin"]
    return [layer["kernel"]] * 2, [layer["stride"]] * 2, [layer["kernel"] // 2] * 2


def usual_filters(size: int) -> list[int]:
    """Enough stages to bring the side down to 4 or less."""
    stages = max(2, (size - 1).bit_length() - 2)
    return [min(24 * 2**stage, 192) for stage in range(stages)]


def plain_backbone(size: int, color: bool, filters: list[int]) -> Backbone:
    channels = 3 if color else 1
    backbone = Backbone(size, [0.0] * channels, [1.0] * channels)
    for stage, width in enumerate(filters):
        # The first stage has one convolution: at full size a second costs most and adds least.
        if stage:
            backbone.add("conv", filters=width, kernel=3, stride=1)
            backbone.add("norm")
            backbone.add("relu")
        backbone.add("conv", filters=width, kernel=3, stride=1)
        # Pooling first leaves a quarter of the numbers to normalize.
        backbone.add("halve")
        backbone.add("norm")
        backbone.add("relu")
    backbone.add("flatten")
    return backbone
