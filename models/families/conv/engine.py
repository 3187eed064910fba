"""Serve a network with ONNX Runtime."""

from functools import partial
from typing import NotRequired, TypedDict

import numpy as np

from models.arrays import Array
from models.families.links import probabilities, sigmoid
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.networks.session import open_session
from models.tables.deep_images import Windows
from models.tables.images import depth_of, open_cell, open_plainly, pixels

_SEES_BLACK = (
    "This version sees some images as nearly black, as it takes whole numbers from 0 to 65,535 and "
    "floats from 0 to 255. Upload its images again and retrain it."
)
#: The brightest level of 12 bits in 16.
_NEARLY_BLACK = 15


class ConvWeights(TypedDict):
    #: The bytes of a graph from one image to its logits.
    onnx: Array
    size: int
    color: bool
    outputs: int
    multilabel: bool
    #: New in format 2: black and white for images whose values are not bytes.
    windows: NotRequired[Windows]


class ConvEngine:
    def __init__(self, inputs: Inputs, weights: ConvWeights) -> None:
        self._session = open_session(weights["onnx"])
        self._size, self._color = weights["size"], weights["color"]
        self._outputs, self._multilabel = weights["outputs"], weights["multilabel"]
        windows = weights.get("windows")
        self._show = open_plainly if windows is None else partial(open_cell, windows=windows)

    def __call__(self, rows: Rows) -> Array:
        logits = np.empty((len(rows), self._outputs))
        # One at a time: memory stays flat, and no answer depends on the rest of its batch.
        for row, cell in enumerate(rows.objects[0]):
            levels = pixels(cell, self._size, self._color, self._show)
            is_black = self._show is open_plainly and levels.max() <= _NEARLY_BLACK
            if is_black and _SEES_BLACK not in rows.warnings and depth_of(cell):
                rows.warnings.append(_SEES_BLACK)
            image = levels[None] / np.float32(255)
            logits[row] = self._session.run(None, {"image": image})[0][0]
        return sigmoid(logits) if self._multilabel else probabilities(logits)
