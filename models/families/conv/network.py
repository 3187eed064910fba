"""A backbone as a Keras model, and its weights back."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from models.arrays import State
from models.networks.backbone import EPSILON, Backbone, conv_shape


class _FusedNormalization(layers.BatchNormalization):  # type: ignore[misc]
    """Trains with TensorFlow's one operation for it. Keras's many take a tenth of a step."""

    def call(self, inputs: Any, training: bool | None = None, mask: Any = None) -> Any:
        if not training:
            return super().call(inputs, training=False)
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs, self.gamma.value, self.beta.value, epsilon=self.epsilon
        )
        for moving, latest in ((self.moving_mean, mean), (self.moving_variance, variance)):
            moving.assign(self.momentum * moving + (1 - self.momentum) * latest)
        return outputs


def build_body(backbone: Backbone) -> Any:
    """From pixels between 0 and 1, or a sound's frames, to one vector for each."""
    image = keras.Input(
        (None if backbone.is_sound else backbone.size, backbone.size, len(backbone.mean))
    )
    mean, std = np.array([backbone.mean, backbone.std], np.float32)
    values = {"scaled": (image - mean) / std}
    for layer in backbone.layers:
        values[layer["name"]] = _apply(layer, *(values[name] for name in layer["inputs"]))
    body = keras.Model(image, values[backbone.last])
    for name, weights in backbone.weights.items():
        body.get_layer(name).set_weights(weights)
    return body


def with_weights_of(body: Any, backbone: Backbone) -> Backbone:
    return replace(backbone, weights={x.name: x.get_weights() for x in body.layers if x.weights})


def _apply(layer: State, x: Any, other: Any = None) -> Any:
    name = layer["name"]
    match layer["op"]:
        case "conv":
            kernel, stride, margin = conv_shape(layer)
            # With a stride, Keras's "same" pads one side more than the other.
            is_same = stride == [1, 1] and margin == [side // 2 for side in kernel]
            padded, padding = (x, "same") if is_same else (_pad(x, margin), "valid")
            shape = (layer["filters"], kernel, stride)
            return layers.Conv2D(*shape, padding=padding, use_bias=False, name=name)(padded)
        case "norm":
            return _FusedNormalization(momentum=0.9, epsilon=EPSILON, name=name)(x)
        case "relu":
            return layers.Activation("relu")(x)
        case "halve":
            return layers.MaxPooling2D(2, padding="same")(x)
        case "pool":
            # It follows a ReLU, so the padding's zeros change no maximum.
            return layers.MaxPooling2D(3, 2)(_pad(x, [1, 1]))
        case "narrow":
            return layers.MaxPooling2D((1, 4))(x)
        case "highest":
            return layers.GlobalMaxPooling2D()(x)
        case "add":
            return x + other
        case "average":
            return layers.GlobalAveragePooling2D()(x)
        case "flatten":
            return layers.Flatten()(x)
    raise ValueError(layer["op"])


def _pad(x: Any, margin: list[int]) -> Any:
    return layers.ZeroPadding2D(tuple(margin))(x) if any(margin) else x
