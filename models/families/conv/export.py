"""A trained backbone and its output layer as an ONNX graph from one image to its logits.

tf2onnx gives a graph that serves no faster, and takes 16 times as long: 11 s for ResNet-18.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from models.arrays import Array
from models.families.conv.backbone import EPSILON, Backbone

_OPSET, _IR_VERSION = 17, 8
#: The layers that are one operator with fixed attributes.
_OPERATORS: dict[str, tuple[str, dict[str, Any]]] = {
    "norm": ("BatchNormalization", {"epsilon": EPSILON}),
    "relu": ("Relu", {}),
    "halve": ("MaxPool", {"kernel_shape": [2, 2], "strides": [2, 2], "ceil_mode": 1}),
    "pool": ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
    "add": ("Add", {}),
    "average": ("GlobalAveragePool", {}),
    # Keras flattens with the channels last.
    "flatten": ("Transpose", {"perm": [0, 2, 3, 1]}),
}


def to_onnx(backbone: Backbone, kernel: Array, bias: Array) -> Array:
    nodes, constants = [], []

    def add(op: str, name: str, inputs: list[str], weights: list[Any], **attributes: Any) -> None:
        tensors = [
            numpy_helper.from_array(np.asarray(x, np.float32), f"{name}/{i}")
            for i, x in enumerate(weights)
        ]
        constants.extend(tensors)
        nodes.append(helper.make_node(op, inputs + [x.name for x in tensors], [name], **attributes))

    add("Sub", "centered", ["image"], [backbone.mean])
    add("Div", "divided", ["centered"], [backbone.std])
    add("Transpose", "scaled", ["divided"], [], perm=[0, 3, 1, 2])
    for layer in backbone.layers:
        name, inputs = layer["name"], layer["inputs"]
        weights = backbone.weights.get(name, [])
        if layer["op"] == "conv":
            shape = {"strides": [layer["stride"]] * 2, "pads": [layer["kernel"] // 2] * 4}
            add("Conv", name, inputs, [weights[0].transpose(3, 2, 0, 1)], **shape)
        else:
            op, attributes = _OPERATORS[layer["op"]]
            add(op, name, inputs, weights, **attributes)
    add("Flatten", "vector", [backbone.last], [])
    add("Gemm", "logits", ["vector"], [kernel, bias])

    image_shape = [1, backbone.size, backbone.size, len(backbone.mean)]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, image_shape)
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, len(bias)])
    model = helper.make_model(
        helper.make_graph(nodes, "conv", [image], [logits], constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    return np.frombuffer(model.SerializeToString(), np.uint8)
