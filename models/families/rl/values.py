"""Serve Q-values: from a table, or as a sum of Gaussian basis functions."""

from typing import Literal, TypedDict

import numpy as np

from models.arrays import Array
from models.features.inputs import Inputs
from models.features.rows import Rows
from models.features.scaled import ScaledEncoder, ScaledState


class ExactWeights(TypedDict):
    method: Literal["exact"]
    #: Shaped (states, inputs) and (states, actions).
    states: Array
    values: Array


class FittedWeights(TypedDict):
    method: Literal["fitted"]
    encoder: ScaledState
    centers: Array
    #: A radial basis function is exp(-sharpness × squared distance).
    sharpness: float
    #: Shaped (actions, centers) and (centers, actions).
    heights: Array
    supported: Array
    offset: float
    #: The squared distance from a center past which a value is a guess.
    reach: float


type RlWeights = ExactWeights | FittedWeights


def state_keys(states: Array) -> Array:
    """One sortable value per row, with one bit pattern for every NaN and for both zeros."""
    plain = np.ascontiguousarray(np.fmin(states + 0.0, np.inf))
    return plain.view(f"V{8 * states.shape[1]}")[:, 0]


def find_states(keys: Array, states: Array) -> Array:
    """Each state's place among the sorted keys, or the place after the last."""
    wanted = state_keys(states)
    places = keys.searchsorted(wanted)
    return np.where(keys.take(places, mode="clip") == wanted, places, len(keys))


class QTable:
    def __init__(self, weights: ExactWeights) -> None:
        self._keys, values = state_keys(weights["states"]), weights["values"]
        self._values = np.vstack([values, np.full(values.shape[1], np.nan)])

    def __call__(self, rows: Rows) -> Array:
        return self._values.take(find_states(self._keys, rows.values), axis=0)


class Centers:
    """Products use einsum, not BLAS, so that a row's answer does not depend on its batch."""

    def __init__(self, points: Array) -> None:
        self._cross = np.ascontiguousarray(-2 * points.T)
        self._norms = np.einsum("md,md->m", points, points)

    def squared_distances(self, x: Array) -> Array:
        distances: Array = np.einsum("nd,dm->nm", x, self._cross)
        distances += self._norms
        distances += np.einsum("nd,nd->n", x, x)[:, None]
        return distances


def encode(encoder: ScaledEncoder, rows: Rows) -> Array:
    """Bounded, so that the squares of an absurd state stay finite."""
    return np.asarray(np.fmin(np.fmax(encoder.encode(rows), -1e6), 1e6))


class FittedQ:
    """A weighted sum of radial basis functions. The nearest center says which actions have data."""

    def __init__(self, inputs: Inputs, weights: FittedWeights) -> None:
        self._encoder = ScaledEncoder.load(inputs, weights["encoder"])
        self._centers = Centers(weights["centers"])
        self._weights = weights
        self._offsets = np.where(weights["supported"], weights["offset"], np.nan)

    def __call__(self, rows: Rows) -> Array:
        return rows.apply(self._values, self._weights["heights"].shape[1])

    def _values(self, rows: Rows) -> Array:
        weights = self._weights
        distances = self._centers.squared_distances(encode(self._encoder, rows))
        far = "Some states are far from any in the log, so their values are guesses."
        nearest = distances.argmin(axis=1)
        farthest = distances[np.arange(len(nearest)), nearest].max(initial=0)
        if farthest > weights["reach"] and far not in rows.warnings:
            rows.warnings.append(far)
        distances *= -weights["sharpness"]
        values: Array = np.einsum("nm,am->na", np.exp(distances, distances), weights["heights"])
        values += self._offsets.take(nearest, axis=0)
        # Not clipped to the possible returns, which would tie actions that differ.
        return values
