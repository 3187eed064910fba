"""Serve the anomaly score, -log p(x), and each input's part in it."""

from typing import TypedDict

import numpy as np

from models.arrays import Array
from models.features.extract import ExtractorState, FeatureExtractor, sum_by_source
from models.features.inputs import Inputs
from models.features.rows import Rows

#: Deviations are capped, so that their squares stay finite.
_LARGEST_DEVIATION = 1e50


class DensityWeights(TypedDict, total=False):
    derived: ExtractorState
    #: The positions of the features that get a Gaussian, and of those that get frequencies.
    numbers: Array
    codes: Array
    mean: Array
    deviation: Array
    #: Of the Yeo-Johnson transform, and the moments after it.
    powers: Array | None
    bent_mean: Array
    bent_deviation: Array
    precision: Array | None
    #: Each level's -log share less its mean, and where each feature's levels start.
    surprises: Array
    starts: Array
    usual_score: float


def yeo_johnson(z: Array, powers: Array) -> Array:
    """Yeo and Johnson's transform, with a power per column."""
    power = np.where(z >= 0, powers, 2 - powers)
    size = np.expm1(np.minimum(power * np.log1p(np.abs(z)), 100)) / power
    return np.asarray(np.copysign(size, z))


def standardize(numbers: Array, state: DensityWeights) -> Array:
    z: Array = (numbers - state["mean"]) / state["deviation"]
    z = np.clip(z, -_LARGEST_DEVIATION, _LARGEST_DEVIATION)
    if state["powers"] is None:
        return z
    transformed = yeo_johnson(z, state["powers"])
    return np.asarray((transformed - state["bent_mean"]) / state["bent_deviation"])


class Density:
    def __init__(self, inputs: Inputs, weights: DensityWeights) -> None:
        self._state = weights
        self._extractor = FeatureExtractor(inputs, weights["derived"])
        used = [self._extractor.features[i] for i in (*weights["numbers"], *weights["codes"])]
        self._by_input = sum_by_source([spec.name for spec in inputs.specs], used)

    def __call__(self, rows: Rows) -> Array:
        state, values = self._state, self._extractor.values(rows)
        z = standardize(values.take(state["numbers"], axis=1), state)
        gaps = np.isnan(z)
        z[gaps] = 0
        pull = z if state["precision"] is None else np.matvec(state["precision"], z)
        # Each part less its usual size, so that a missing number is neither odd nor reassuring.
        excess = (z * pull - ~gaps) / 2
        if len(state["codes"]):
            codes = np.fmax(values.take(state["codes"], axis=1), -1).astype(int)
            excess = np.hstack([excess, state["surprises"][codes + state["starts"]]])
        parts = self._by_input(excess)
        return np.concatenate([parts.sum(axis=1, keepdims=True) + state["usual_score"], parts], 1)
