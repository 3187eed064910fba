"""Figures for a numeric target."""

import numpy as np

from models.arrays import Array
from models.metrics import Metrics, finite

#: A deviance has no value for a prediction of 0 or less, so such a one counts as this.
_SMALLEST_MEAN = 1e-12


def regression_metrics(y: Array, predicted: Array, weights: Array | None = None) -> Metrics:
    errors = predicted - y
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        mse = float(np.average(errors**2, weights=weights))
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        r2 = float(1 - mse / variance) if y.max() > y.min() else None
    mae = float(np.average(np.abs(errors), weights=weights))
    return finite({"rmse": mse**0.5, "mse": mse, "mae": mae, "r2": r2})


def deviances(y: Array, predicted: Array, power: float) -> Array:
    """Tweedie's unit deviance, for a power from 1, which is Poisson's, to under 2."""
    mean = np.maximum(predicted, _SMALLEST_MEAN)
    if power == 1:
        return np.asarray(2 * (y * np.log(np.where(y > 0, y, 1) / mean) - y + mean))
    one, two = 1 - power, 2 - power
    return np.asarray(2 * (y**two / (one * two) - y * mean**one / one + mean**two / two))


def quantiles(values: Array, shares: Array | float, weights: Array | None = None) -> Array:
    """Each value stands at the middle of its weight."""
    order = np.argsort(values)
    sizes = np.ones(len(values)) if weights is None else weights[order]
    return np.asarray(np.interp(shares, (sizes.cumsum() - sizes / 2) / sizes.sum(), values[order]))
