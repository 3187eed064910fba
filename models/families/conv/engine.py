"""Serve a network with ONNX Runtime."""

from functools import partial
from typing import NotRequired, TypedDict

import numpy as np

from models.arrays import Array
from models.families.conv.sounds import frames_of
from models.families.links import probabilities, sigmoid
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.networks.session import open_session
from models.tables.deep_images import Windows
from models.tables.images import depth_of, open_cell, open_plainly, pixels
from models.tables.sounds import describe_sound, samples_of

_NEARLY_BLACK_WARNING = (
    "This version sees some images as nearly black, as it takes whole numbers from 0 to 65,535 and "
    "floats from 0 to 255. Upload its images again and retrain it."
)
#: The brightest level of 12 bits in 16.
_NEARLY_BLACK = 15


class SoundShape(TypedDict):
    rate: int
    #: The samples to which a shorter sound is padded.
    length: int


class ConvWeights(TypedDict):
    #: The bytes of a graph from one image to its logits.
    onnx: Array
    size: int
    color: bool
    outputs: int
    multilabel: bool
    #: New in format 2: black and white for images whose values are not bytes.
    windows: NotRequired[Windows]
    sound: NotRequired[SoundShape]


class ConvEngine:
    def __init__(self, inputs: Inputs, weights: ConvWeights) -> None:
        self._session = open_session(weights["onnx"])
        self._size, self._color = weights["size"], weights["color"]
        self._outputs, self._multilabel = weights["outputs"], weights["multilabel"]
        self._sound, windows = weights.get("sound"), weights.get("windows")
        self._show = open_plainly if windows is None else partial(open_cell, windows=windows)

    def __call__(self, rows: Rows) -> Array:
        logits = np.empty((len(rows), self._outputs))
        # One at a time: memory stays flat, and no answer depends on the rest of its batch.
        for row, cell in enumerate(rows.objects[0]):
            if self._sound:
                values, warning = _sound_input(cell, self._sound)
            else:
                values, warning = self._image_input(cell)
            if warning and warning not in rows.warnings:
                rows.warnings.append(warning)
            logits[row] = self._session.run(None, {"image": values})[0][0]
        return sigmoid(logits) if self._multilabel else probabilities(logits)

    def _image_input(self, cell: bytes) -> tuple[Array, str | None]:
        levels = pixels(cell, self._size, self._color, self._show)
        is_black = self._show is open_plainly and levels.max() <= _NEARLY_BLACK and depth_of(cell)
        return levels[None] / np.float32(255), _NEARLY_BLACK_WARNING if is_black else None


def _sound_input(cell: bytes, shape: SoundShape) -> tuple[Array, str | None]:
    samples, warning = samples_of(cell, rate := shape["rate"]), None
    if describe_sound(cell)[0] < 0.9 * rate:
        warning = f"Some sounds lack high pitches that this version learned from, at {rate:,} Hz."
    return frames_of([samples], rate, max(len(samples), shape["length"])), warning
