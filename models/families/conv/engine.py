"""Serve a network with ONNX Runtime."""

import os
from typing import TypedDict

import numpy as np

from models.arrays import Array
from models.families.links import probabilities, sigmoid
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.tables.images import pixels


class ConvWeights(TypedDict):
    #: The bytes of a graph from one image to its logits.
    onnx: Array
    size: int
    color: bool
    outputs: int
    multilabel: bool


class ConvEngine:
    def __init__(self, inputs: Inputs, weights: ConvWeights) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime  # Imported on first need.

        options = onnxruntime.SessionOptions()
        # Requests already run side by side, in threads and processes.
        options.intra_op_num_threads = 1
        graph, providers = weights["onnx"].tobytes(), ["CPUExecutionProvider"]
        self._session = onnxruntime.InferenceSession(graph, options, providers=providers)
        self._size, self._color = weights["size"], weights["color"]
        self._outputs, self._multilabel = weights["outputs"], weights["multilabel"]

    def __call__(self, rows: Rows) -> Array:
        logits = np.empty((len(rows), self._outputs))
        # One at a time: memory stays flat, and no answer depends on the rest of its batch.
        for row, cell in enumerate(rows.objects[0]):
            image = pixels(cell, self._size, self._color)[None] / np.float32(255)
            logits[row] = self._session.run(None, {"image": image})[0][0]
        return sigmoid(logits) if self._multilabel else probabilities(logits)
