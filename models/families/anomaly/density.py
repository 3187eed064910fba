"""Serve the anomaly score, -log p(x), and each input's part in it."""

from typing import TypedDict

import numpy as np

from models.arrays import Array
from models.features.extract import ExtractorState, FeatureExtractor, sum_by_source
from models.features.inputs import Inputs
from models.features.rows import Rows

#: Deviations are capped, so that their squares stay finite.
_LARGEST_DEVIATION = 1e50


class Modes(TypedDict):
    """A mixture of Gaussians over the standardized numbers. Each array has an entry per mode."""

    shares: Array
    means: Array
    deviations: Array
    #: Of the correlations, where the covariance is full.
    precisions: Array | None
    #: -log of the share, plus half the log determinant of the correlations.
    costs: Array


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
    #: New in format 2, where there are several.
    modes: Modes
    #: Each level's surprisal (-log share) minus the entropy, and where each feature's levels start.
    surprises: Array
    starts: Array
    #: The mean of -log p(x), which the inputs' centered parts are added to.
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


def centered_scores(z: Array, precision: Array | None) -> Array:
    """Each number's term of -log p(x) minus its mean, so that a missing value scores 0."""
    gaps = np.isnan(z)
    z = np.where(gaps, 0, z)
    weighted = z if precision is None else np.matvec(precision, z)
    return np.asarray((z * weighted - ~gaps) / 2)


def scores_by_mode(z: Array, modes: Modes) -> tuple[Array, Array]:
    """The centered scores, shaped (rows, modes, numbers), and each mode's score for each row."""
    logs = np.log(modes["deviations"])
    parts = centered_scores(
        (z[:, None] - modes["means"]) / modes["deviations"], modes["precisions"]
    )
    parts += ~np.isnan(z)[:, None] * (logs - modes["shares"] @ logs)
    return parts, parts.sum(axis=2) + modes["costs"]


class Density:
    def __init__(self, inputs: Inputs, weights: DensityWeights) -> None:
        self._state = weights
        self._extractor = FeatureExtractor(inputs, weights["derived"])
        used = [self._extractor.features[i] for i in (*weights["numbers"], *weights["codes"])]
        self._by_input = sum_by_source([spec.name for spec in inputs.specs], used)

    def __call__(self, rows: Rows) -> Array:
        state, values = self._state, self._extractor.values(rows)
        z = standardize(values.take(state["numbers"], axis=1), state)
        usual: Array | float = state["usual_score"]
        if "modes" in state:
            parts, scores = scores_by_mode(z, state["modes"])
            # The inputs' parts come from the likeliest mode.
            excess = parts[np.arange(len(z)), scores.argmin(axis=1)]
            usual = (usual - np.logaddexp.reduce(-scores, axis=1) - excess.sum(axis=1))[:, None]
        else:
            excess = centered_scores(z, state["precision"])
        if len(state["codes"]):
            codes = np.fmax(values.take(state["codes"], axis=1), -1).astype(int)
            excess = np.hstack([excess, state["surprises"][codes + state["starts"]]])
        parts = self._by_input(excess)
        return np.concatenate([parts.sum(axis=1, keepdims=True) + usual, parts], 1)
