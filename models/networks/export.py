"""A backbone as an ONNX graph from one image, or one sound's frames, to a vector or to logits.

tf2onnx gives a graph that serves no faster, and takes 16 times as long: 11 s for ResNet-18.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from models.arrays import Array
from models.networks.backbone import EPSILON, Backbone, conv_shape
from models.networks.graph import Graph

#: The layers that are one operator with fixed attributes.
_OPERATORS: dict[str, tuple[str, dict[str, Any]]] = {
    "norm": ("BatchNormalization", {"epsilon": EPSILON}),
    "relu": ("Relu", {}),
    "halve": ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
    "pool": ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
    "narrow": ("MaxPool", {"kernel_shape": [1, 4], "strides": [1, 4]}),
    "highest": ("GlobalMaxPool", {}),
    "add": ("Add", {}),
    "average": ("GlobalAveragePool", {}),
    # Keras flattens with the channels last.
    "flatten": ("Transpose", {"perm": [0, 2, 3, 1]}),
}


def to_onnx(backbone: Backbone, output_layer: Sequence[Array] = ()) -> Array:
    """`output_layer` has a kernel and a bias. Without it, the graph ends at the vector."""
    graph = Graph(opset=17)

    def add(op: str, name: str, inputs: list[str], weights: Sequence[Any], **options: Any) -> None:
        graph.add(op, *inputs, *(np.asarray(x, np.float32) for x in weights), name=name, **options)

    add("Sub", "centered", ["image"], [backbone.mean])
    add("Div", "divided", ["centered"], [backbone.std])
    add("Transpose", "scaled", ["divided"], [], perm=[0, 3, 1, 2])
    for layer in backbone.layers:
        name, inputs = layer["name"], layer["inputs"]
        weights = backbone.weights.get(name, [])
        if layer["op"] == "conv":
            _, stride, margin = conv_shape(layer)
            kernel = weights[0].transpose(3, 2, 0, 1)
            add("Conv", name, inputs, [kernel], strides=stride, pads=2 * margin)
        else:
            op, attributes = _OPERATORS[layer["op"]]
            add(op, name, inputs, weights, **attributes)
    add("Flatten", "vector", [backbone.last], [])
    height: int | str = "frames" if backbone.is_sound else backbone.size
    shape_in: list[int | str] = [1, height, backbone.size, len(backbone.mean)]
    if not output_layer:
        return graph.to_array({"image": (np.float32, shape_in)}, {"vector": (np.float32, [1, "n"])})
    add("Gemm", "logits", ["vector"], output_layer)
    logits: list[int | str] = [1, len(output_layer[1])]
    return graph.to_array({"image": (np.float32, shape_in)}, {"logits": (np.float32, logits)})
