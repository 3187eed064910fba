"""A trained network's forward pass, in NumPy."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.arrays import Array, State, row_by_row
from models.families.links import sigmoid

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda values: np.maximum(values, 0.0, out=values),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "linear": lambda values: values,
}


def _all_at_once(matrix: Array, rows: Array) -> Array:
    return np.asarray(rows @ matrix.T)


class NetworkWeights(TypedDict):
    #: As an `Architecture` has them.
    ordered: int
    layers: list[State]
    #: Each layer's kernel and bias, in Keras's order and shapes.
    weights: list[Array]


class Network:
    def __init__(self, state: NetworkWeights, batch_invariant: bool = True) -> None:
        self._ordered = state["ordered"]
        self._multiply = row_by_row if batch_invariant else _all_at_once
        kernels, biases = state["weights"][::2], state["weights"][1::2]
        layers = [
            (spec, np.ascontiguousarray(kernel.reshape(-1, len(bias)).T, float), bias.astype(float))
            for spec, kernel, bias in zip(state["layers"], kernels, biases, strict=True)
        ]
        self._convolutions = [layer for layer in layers if layer[0]["type"] == "conv1d"]
        self._dense = layers[len(self._convolutions) :]

    def __call__(self, values: Array) -> Array:
        if self._convolutions:
            ordered, rest = values[:, : self._ordered], values[:, self._ordered :]
            values = np.hstack([self._convolve(ordered), rest])
        for layer in self._dense:
            values = self._apply(values, *layer)
        return values

    def _apply(self, values: Array, spec: State, matrix: Array, bias: Array) -> Array:
        sums = self._multiply(matrix, values)
        sums += bias
        return _ACTIVATIONS[spec["activation"]](sums)

    def _convolve(self, ordered: Array) -> Array:
        count, signal = len(ordered), ordered[:, :, None]
        for spec, matrix, bias in self._convolutions:
            windows = sliding_window_view(signal, spec["kernel_size"], axis=1)
            pool = spec["pool"]
            windows = windows[:, :: spec["strides"]].swapaxes(2, 3)
            length = windows.shape[1] // pool
            patches = windows[:, : length * pool].reshape(-1, matrix.shape[1])
            outputs = self._apply(patches, spec, matrix, bias)
            signal = outputs.reshape(count, length, pool, len(bias)).max(axis=2)
        return signal.reshape(count, signal.shape[1] * signal.shape[2])
